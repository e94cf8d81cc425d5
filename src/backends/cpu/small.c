/* cpu.small: f32 and f64 products, or batches of them, so small that cpu.packed's loops would outlast the
 * arithmetic. It sums in the same order, and so gives the same bits. */
#include "backends/cpu/small.h"

#include <math.h>
#include <stdlib.h>

#include "backends/cpu/convert.h"
#include "backends/cpu/share.h"
#include "backends/cpu/target.h"
#include "base/machine.h"
#include "solver/gemm.h"

#define CALL_SECONDS 1e-8
#define CYCLES_PER_TILE 25.0
#define CYCLES_PER_TRANSPOSED 0.5
#define CYCLES_PER_FAR_LINE 8.0 /* of a transposed A beyond L2, which has a new one for each term */

enum { THREADS };
enum { TASKS_PER_THREAD = 8 };
enum { A, B, C, D, MATRIX_COUNT };

typedef struct {
    tw_kernel kernel;
    tw_small shape;
    const tw_isa *isa;
    struct {
        int tensor, buffer;
        int64_t offset; /* in bytes */
    } matrices[MATRIX_COUNT];
    tw_gemm_form form;
    tw_team team;
    tw_problem *problem;
} small_kernel;

void tw_multiply_small_columns(const tw_isa *isa, const tw_small *s, const char *a, const char *b,
                               const char *c, char *d) {
    _Alignas(TW_CACHE_LINE) char rows[TW_SMALL_B_BYTES];
    const tw_type type = s->is_f64 ? TW_F64 : TW_F32;
    const int64_t columns = s->is_f64 ? s->row_bytes / 8 : s->row_bytes / 4;
    tw_convert(isa->loops, (tw_elements){ { (char *)b, s->b_depth_stride, s->b_column_stride }, type },
               tw_dense_elements(rows, type, s->depth, columns, false), s->depth, columns);
    tw_small dense = *s;
    dense.b_depth_stride = s->row_bytes;
    tw_multiply_small_rows(isa, &dense, a, rows, c, d);
}

static char *address(const small_kernel *self, int matrix, const tw_value *buffers) {
    return (char *)buffers[self->matrices[matrix].buffer].address + self->matrices[matrix].offset;
}

static void multiply_batches(const small_kernel *self, const tw_value *buffers, int64_t first, int64_t end) {
    tw_small shape = self->shape;
    shape.alpha = tw_scale_value(self->form.alpha, buffers);
    shape.beta = tw_scale_value(self->form.beta, buffers);
    for (int64_t batch = first; batch < end; batch++) {
        char *at[MATRIX_COUNT];
        for (int i = 0; i < MATRIX_COUNT; i++)
            at[i] = address(self, i, buffers) +
                    tw_batch_offset(self->problem, self->matrices[i].tensor, batch) * (shape.is_f64 ? 8 : 4);
        tw_multiply_small(self->isa, &shape, at[A], at[B], at[C], at[D]);
    }
}

static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const small_kernel *self = (const small_kernel *)kernel;
    const int64_t batches = tw_batches(self->problem), per_task = tw_ceil_div(batches, self->team.tasks);
    for (int64_t task; tw_take_task(share, &task);)
        multiply_batches(self, buffers, task * per_task, tw_min(batches, (task + 1) * per_task));
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const small_kernel *self = (const small_kernel *)kernel;
    if (self->team.threads > 1)
        tw_team_run(&self->team, kernel, buffers, context);
    else
        multiply_batches(self, buffers, 0, tw_batches(self->problem));
    return TW_OK;
}

/* One product, with no numbers to fetch. */
static tw_status run_one(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const small_kernel *self = (const small_kernel *)kernel;
    tw_multiply_small(self->isa, &self->shape, address(self, A, buffers), address(self, B, buffers),
                      address(self, C, buffers), address(self, D, buffers));
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((small_kernel *)kernel)->problem);
    free(kernel);
}

static tw_team team_for(const tw_problem *p, int threads) {
    return (tw_team){ work, threads, tw_min(tw_batches(p), (int64_t)threads * TASKS_PER_THREAD) };
}

static tw_small shape_of(const tw_problem *p, const tw_gemm_form *form) {
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    const int64_t size = tw_type_size(tw_sum_type(p));
    return (tw_small){
        .rows = tw_rows(p),
        .row_bytes = tw_columns(p) * size,
        .depth = p->depth,
        .a_row_stride = tw_row_stride(p, a->tensor) * size,
        .a_depth_stride = a->depth_stride * size,
        .b_depth_stride = b->depth_stride * size,
        .b_column_stride = tw_columns(p) == 1 ? size : tw_column_stride(p, b->tensor) * size,
        .c_row_stride = form->c == TW_NONE ? 0 : tw_row_stride(p, form->c) * size,
        .d_row_stride = tw_row_stride(p, form->d) * size,
        .alpha = form->alpha.literal,
        .beta = form->beta.literal,
        .is_f64 = size == sizeof(double),
        .is_scaled = form->c != TW_NONE || form->alpha.literal != 1,
        .adds_c = form->c != TW_NONE,
    };
}

/* A bias alone is a `c` whose rows are all the same. */
static tw_gemm_form form_of(const tw_problem *p) {
    tw_gemm_form form = tw_gemm_form_of(p);
    if (form.c == TW_NONE && form.bias != TW_NONE)
        form = (tw_gemm_form){ form.alpha, { TW_NONE, 1 }, form.bias, TW_NONE, form.d, form.has_gelu_tanh };
    return form;
}

static bool applies(const tw_problem *p, tw_offers *offers) {
    if (!tw_match_gemm(p, offers))
        return false;
    const tw_gemm_form form = form_of(p);
    const tw_type type = tw_sum_type(p);
    if (!tw_is_float(type) || tw_operand_type(p, &p->products[0].a) != type ||
        p->tensors[form.d].type != type)
        return tw_object(offers, "takes f32 and f64, with an output of the same type");
    if (form.has_gelu_tanh || form.bias != TW_NONE)
        return tw_object(offers, "adds one tensor to the product, and has no activations");
    if ((double)p->depth * (double)tw_columns(p) * tw_type_size(type) > TW_SMALL_B_BYTES)
        return tw_object(offers, "takes a right operand of at most %d KiB", TW_SMALL_B_BYTES >> 10);
    return true;
}

static double cycles_per_batch(const tw_small *s, const tw_isa *isa, bool is_far) {
    const double vectors = (double)tw_ceil_div(s->row_bytes, isa->lanes * (int64_t)4), rows = (double)s->rows;
    const double tiles =
        ceil(vectors / isa->panel_vectors) * ceil(rows / (vectors > 1 ? TW_TILE_ROWS : TW_SMALL_ROWS));
    const bool transposes = s->b_column_stride != (s->is_f64 ? 8 : 4);
    const bool waits_for_a = is_far && s->a_depth_stride >= TW_CACHE_LINE;
    const double per_term = fmax(rows * vectors * isa->cycles_per_pair / 2, 4 * tiles) +
                            (waits_for_a ? CYCLES_PER_FAR_LINE * ceil(rows / TW_SMALL_ROWS) : 0) +
                            (transposes ? CYCLES_PER_TRANSPOSED * (double)s->row_bytes / 4 : 0);
    return (double)s->depth * per_term + tiles * CYCLES_PER_TILE;
}

static tw_candidate candidate_for(const tw_problem *p, const tw_target *target, int threads) {
    const tw_gemm_form form = form_of(p);
    const tw_small shape = shape_of(p, &form);
    const tw_team team = team_for(p, threads);
    const double bytes = tw_problem_bytes(p), batches = (double)tw_ceil_div(tw_batches(p), threads);
    const bool is_far = bytes > (double)(threads * target->l2_bytes);
    return (tw_candidate){
        p,
        { [THREADS] = threads },
        .workspace_bytes = threads > 1 ? tw_team_workspace_bytes(&team) : 0,
        .cost = { .launch_s = threads > 1 ? tw_launch_seconds(threads) : CALL_SECONDS,
                  .math_s = batches * cycles_per_batch(&shape, tw_isa_of(target), is_far) / target->clock_hz,
                  .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) },
    };
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, offers))
        return;
    const tw_candidate alone = candidate_for(p, target, 1);
    tw_offer(offers, &alone);
    const int threads =
        (int)tw_min(tw_worthwhile_threads(tw_cost_seconds(&alone.cost), target), tw_batches(p));
    if (threads > 1) {
        const tw_candidate together = candidate_for(p, target, threads);
        tw_offer(offers, &together);
    }
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    small_kernel *self = malloc(sizeof *self);
    tw_problem *p = tw_problem_clone(candidate->problem);
    if (!self || !p) {
        free(self);
        free(p);
        return TW_OUT_OF_MEMORY();
    }
    const tw_gemm_form form = form_of(p);
    const bool is_one = tw_batches(p) == 1 && form.alpha.buffer == TW_NONE && form.beta.buffer == TW_NONE;
    *self = (small_kernel){
        { is_one ? run_one : run, free_kernel },        shape_of(p, &form), tw_isa_of(target), .form = form,
        .team = team_for(p, candidate->knobs[THREADS]), .problem = p
    };
    const int tensors[] = { p->products[0].a.tensor, p->products[0].b.tensor,
                            form.c == TW_NONE ? form.d : form.c, form.d };
    for (int i = 0; i < MATRIX_COUNT; i++) {
        const tw_tensor_info *tensor = &p->tensors[tensors[i]];
        self->matrices[i].tensor = tensors[i];
        self->matrices[i].buffer = tensor->buffer;
        self->matrices[i].offset = tensor->offset * tw_type_size(tensor->type);
    }
    *kernel = &self->kernel;
    return TW_OK;
}

const tw_solver tw_cpu_small_solver = {
    .name = "cpu.small",
    .file = "src/backends/cpu/small.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads" },
    .propose = propose,
    .bind = bind,
};
