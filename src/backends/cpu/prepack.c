#include "backends/cpu/prepack.h"

#include <stdlib.h>

#include "backends/cpu/share.h"
#include "backends/cpu/target.h"
#include "solver/repack.h"

enum { THREADS };
enum { FORM, WIDTH, GROUP_TERMS, HAS_ZEROS }; /* the layout's numbers */

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_problem *problem;
    const tw_loops *loops;
} pack_kernel;

/* A task is one group of columns of one batch. */
static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const pack_kernel *self = (const pack_kernel *)kernel;
    const tw_problem *p = self->problem;
    const tw_panels panels = { (tw_form)tw_layout_number(p, FORM), tw_layout_number(p, WIDTH),
                               tw_layout_number(p, GROUP_TERMS), tw_layout_number(p, HAS_ZEROS) };
    const int64_t groups = tw_ceil_div(tw_columns(p), TW_GROUP_COLUMNS);
    for (int64_t task; tw_take_task(share, &task);) {
        const tw_range lines =
            tw_range_from(task % groups * TW_GROUP_COLUMNS, TW_GROUP_COLUMNS, tw_columns(p));
        tw_source source;
        tw_open_source(&source, p, &p->products[0].b, p->rank - 1, buffers, task / groups);
        char *matrix = tw_address(&p->tensors[TW_REPACKED_TENSOR], buffers) +
                       tw_batch_offset(p, TW_REPACKED_TENSOR, task / groups);
        tw_pack_panels(self->loops, &source, (tw_region){ lines, { 0, tw_rows(p) } }, &panels,
                       matrix + lines.first / panels.width * tw_panel_bytes(&panels, tw_rows(p)));
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    tw_team_run(&((const pack_kernel *)kernel)->team, kernel, buffers, context);
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((pack_kernel *)kernel)->problem);
    free(kernel);
}

static tw_team team_for(const tw_problem *p, int threads) {
    return (tw_team){ work, threads, tw_batches(p) * tw_ceil_div(tw_columns(p), TW_GROUP_COLUMNS) };
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double bytes = tw_problem_bytes(p);
    const int threads = tw_worthwhile_threads(bytes / tw_bytes_per_second(target, 1, bytes), target);
    const tw_team team = team_for(p, threads);
    const tw_cost cost = { tw_launch_seconds(threads),
                           .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) };
    tw_offer(offers, &(tw_candidate){ p,
                                      { [THREADS] = threads },
                                      .workspace_bytes = tw_team_workspace_bytes(&team),
                                      .cost = cost });
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    pack_kernel *self = malloc(sizeof *self);
    tw_problem *problem = tw_problem_clone(candidate->problem);
    if (!self || !problem) {
        free(self);
        free(problem);
        return TW_OUT_OF_MEMORY();
    }
    const tw_team team = team_for(problem, candidate->knobs[THREADS]);
    *self = (pack_kernel){ { run, free_kernel }, team, problem, tw_isa_of(target)->loops };
    *kernel = &self->kernel;
    return TW_OK;
}

static const tw_solver pack_solver = {
    .name = "cpu.pack",
    .file = "src/backends/cpu/prepack.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads" },
    .propose = propose,
    .bind = bind,
};

/* The child */

static bool is_constant(const tw_problem *p, int tensor) {
    return tensor < 0 || p->tensors[tensor].role == TW_CONSTANT;
}

bool tw_is_prepacked(const tw_problem *p, const tw_operand *b, tw_form form) {
    const tw_lanes lanes = tw_forms[form].lanes;
    const bool is_broadcast = !tw_filter_run(p, b).stride || !tw_column_stride(p, b->tensor);
    if (!is_constant(p, b->tensor) || is_broadcast || lanes == TW_DOTS)
        return false;
    return b->decode != TW_DEQUANTISED ||
           (lanes == TW_QUANTISED && is_constant(p, b->scale.tensor) && is_constant(p, b->zero.tensor));
}

tw_child tw_prepack(const tw_problem *p, const tw_operand *b, const tw_panels *panels, tw_offers *offers,
                    tw_tensor_info *packed) {
    const tw_private_layout layout = { tw_ceil_div(tw_columns(p), panels->width) *
                                           tw_panel_bytes(panels, p->depth),
                                       { [FORM] = panels->form,
                                         [WIDTH] = panels->width,
                                         [GROUP_TERMS] = panels->group_terms,
                                         [HAS_ZEROS] = panels->has_zeros } };
    return (tw_child){ tw_repack(p, b, p->rank - 1, layout, offers, packed), &pack_solver };
}
