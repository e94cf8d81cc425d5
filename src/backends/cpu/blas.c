/* cpu.blas: the system's sgemm and dgemm, one call for each batch. They run on that library's threads. */
#include "backends/cpu/blas.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/blocking.h"
#include "backends/cpu/cblas.h"
#include "backends/cpu/estimate.h"
#include "backends/cpu/share.h"
#include "backends/cpu/target.h"
#include "backends/reference/reference.h"
#include "base/stats.h"
#include "solver/gemm.h"

/* Which library will be found is not known while planning, and some are far from the peak. */
#define UNKNOWN_LIBRARY_SLOWDOWN 1.5
#define CALL_S 2e-7

typedef struct {
    tw_kernel kernel;
    tw_kernel *understudy;
    tw_problem *problem;
    tw_gemm_form form;
    tw_cblas_shape shape;
} blas_kernel;

static tw_cblas_shape shape_of(const tw_problem *p, const tw_gemm_form *form) {
    const tw_blas_matrix a = tw_matrix_a(p), b = tw_matrix_b(p);
    return (tw_cblas_shape){ .type = p->tensors[a.tensor].type,
                             .transposes_a = a.is_transposed,
                             .transposes_b = b.is_transposed,
                             .m = tw_rows(p),
                             .n = tw_columns(p),
                             .k = p->depth,
                             .lda = a.leading,
                             .ldb = b.leading,
                             .ldc = tw_matrix_of(p, form->d).leading };
}

static bool applies(const tw_problem *p, tw_offers *offers) {
    if (!tw_match_gemm(p, offers))
        return false;
    const tw_gemm_form form = tw_gemm_form_of(p);
    const tw_cblas_shape s = shape_of(p, &form);
    if ((s.type != TW_F32 && s.type != TW_F64) || p->tensors[form.d].type != s.type)
        return tw_object(offers, "takes f32 and f64, with an output of the same type");
    if (form.has_gelu_tanh || (form.bias != TW_NONE && form.c != TW_NONE))
        return tw_object(offers, "adds one tensor to the product, and has no activations");
    if (!s.lda || !s.ldb)
        return tw_object(offers, "needs operands whose rows or columns are adjacent elements, in order");
    if ((s.m | s.n | s.k | s.lda | s.ldb | s.ldc) > INT32_MAX)
        return tw_object(offers, "takes sizes and strides under 2^31");
    return true;
}

/* A BLAS does what cpu.packed does, but packs both operands on every call. */
static tw_cost estimate_on(int threads, const tw_problem *p, const tw_target *target) {
    const tw_form form = tw_sum_type(p) == TW_F64 ? TW_FORM_F64 : TW_FORM_F32;
    const tw_blocking wanted = { tw_panels_for(p, tw_isa_of(target), form), threads, .a = TW_PACKED_PER_CALL,
                                 .b = { TW_PACKED_PER_CALL } };
    const tw_blocking blocking = tw_choose_blocks(p, target, wanted);
    tw_cost cost = tw_estimate_product(p, target, &blocking);
    cost.launch_s += CALL_S * (double)tw_batches(p);
    cost.math_s *= UNKNOWN_LIBRARY_SLOWDOWN;
    cost.memory_s *= UNKNOWN_LIBRARY_SLOWDOWN;
    return cost;
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, offers))
        return;
    const tw_cost alone = estimate_on(1, p, target);
    const int threads = tw_worthwhile_threads(tw_cost_seconds(&alone) / UNKNOWN_LIBRARY_SLOWDOWN, target);
    tw_offer(offers, &(tw_candidate){ p, .cost = estimate_on(threads, p, target) });
}

static char *batch_address(const tw_problem *p, int tensor, int64_t batch, const tw_value *buffers) {
    const tw_tensor_info *info = &p->tensors[tensor];
    return tw_address(info, buffers) + tw_batch_offset(p, tensor, batch) * tw_type_size(info->type);
}

/* BLAS updates its output in place, so what is added must be there first. */
static void copy_addend(const blas_kernel *self, const char *addend, char *output) {
    const tw_cblas_shape *s = &self->shape;
    const int64_t size = tw_type_size(s->type), row_stride = tw_row_stride(self->problem, self->form.c);
    for (int64_t row = 0; addend != output && row < s->m; row++)
        memcpy(output + row * s->ldc * size, addend + row * row_stride * size, (size_t)(s->n * size));
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const blas_kernel *self = (const blas_kernel *)kernel;
    const tw_problem *p = self->problem;
    const tw_gemm_form *form = &self->form;
    if (tw_supplies_zero(form, buffers)) {
        tw_count(TW_FALLBACKS);
        return self->understudy->run(self->understudy, buffers, context);
    }
    for (int64_t batch = 0; batch < tw_batches(p); batch++) {
        char *output = batch_address(p, form->d, batch, buffers);
        if (form->c != TW_NONE)
            copy_addend(self, batch_address(p, form->c, batch, buffers), output);
        tw_cblas_gemm(&self->shape, tw_scale_value(form->alpha, buffers),
                      batch_address(p, p->products[0].a.tensor, batch, buffers),
                      batch_address(p, p->products[0].b.tensor, batch, buffers),
                      tw_scale_value(form->beta, buffers), output);
    }
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    blas_kernel *self = (blas_kernel *)kernel;
    if (self->understudy)
        self->understudy->free(self->understudy);
    free(self->problem);
    free(self);
}

static tw_status set_up(blas_kernel *self, const tw_problem *p, const tw_target *target, tw_device *device) {
    *self = (blas_kernel){ { run, free_kernel }, .problem = tw_problem_clone(p), .form = tw_gemm_form_of(p) };
    self->shape = shape_of(p, &self->form);
    if (self->form.bias != TW_NONE) { /* it is a c whose rows are all the same */
        self->form.c = self->form.bias;
        self->form.beta.literal = 1;
    }
    const tw_candidate understudy = tw_understudy(&tw_reference_solver, p, target);
    if (!self->problem || !understudy.problem)
        return TW_OUT_OF_MEMORY();
    if (!tw_needs_understudy(&self->form))
        return TW_OK;
    return tw_reference_solver.bind(&understudy, target, NULL, device, &self->understudy);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    TW_TRY(tw_load_cblas(&(const char *){ NULL }));
    blas_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    const tw_status status = set_up(self, candidate->problem, target, device);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}

const tw_solver tw_cpu_blas_solver = {
    .name = "cpu.blas",
    .file = "src/backends/cpu/blas.c",
    .device = TW_CPU,
    .kind = TW_VENDOR,
    .propose = propose,
    .bind = bind,
};
