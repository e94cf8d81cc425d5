/* What cuda.cublas takes, and a roofline for it. The library is not asked, so that planning needs none. */
#include <math.h>

#include "backends/cuda/cublas.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/tma.h"

enum { FULL_ALIGNMENT = 16, MAX_BATCHES = 65535 };
enum { SMALL_TILE = 64, LARGE_TILE = 128, LEAST_SPLIT_DEPTH = 1024 };

/* Shares of the peak. They lean low, so that a tie goes to a kernel whose epilogue is free. */
#define EFFICIENCY 0.55
#define UNALIGNED_EFFICIENCY 0.12 /* of 16-bit types, which fall back on older kernels with narrow loads */
#define UNHIDDEN_SHARE 0.3        /* of the shorter of math and memory */
#define START_S 2e-6              /* a kernel's own, beyond the launch */

static tw_type type_of(const tw_problem *p, int tensor) { return p->tensors[tensor].type; }
static tw_type operand_type(const tw_problem *p) { return type_of(p, p->products[0].a.tensor); }
static bool has_8_bit_operands(const tw_problem *p) { return tw_type_size(operand_type(p)) == 1; }

int tw_cublas_alignment(const tw_problem *p, tw_blas_matrix matrix) {
    const tw_tensor_info *tensor = &p->tensors[matrix.tensor];
    const int64_t strides = matrix.leading | tw_cublas_batch_stride(p, matrix.tensor);
    const int64_t bits = strides * tw_type_size(tensor->type) | tensor->alignment;
    return (int)(bits & -bits);
}

static bool is_aligned(const tw_problem *p, tw_blas_matrix matrix) {
    return tw_cublas_alignment(p, matrix) >= FULL_ALIGNMENT;
}

/* What it takes */

static bool takes_operands(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    const tw_type a = operand_type(p), b = type_of(p, p->products[0].b.tensor);
    if (tw_is_float(a) ? a == TW_F8E5M2 && b == TW_F8E5M2 : a != TW_I8 || b != TW_I8)
        return tw_object(offers, "has no kernel for %s times %s", tw_type_name(a), tw_type_name(b));
    const int oldest = tw_is_fp8(a) ? 89 : a == TW_BF16 ? 80 : 0;
    if (target->architecture < oldest)
        return tw_object(offers, "needs sm_%d for %s", oldest, tw_type_name(a));
    if (tw_is_fp8(a) && p->math != TW_MATH_FAST)
        return tw_object(offers, "sums fp8 in a short accumulator, which only math=fast allows");
    if (a == TW_I8 && p->depth > INT32_MAX / (INT8_MIN * INT8_MIN))
        return tw_object(offers, "may saturate a sum of this many terms, which must wrap");
    return true;
}

static bool takes_output(const tw_problem *p, const tw_gemm_form *form, tw_offers *offers) {
    const tw_type a = operand_type(p), d = type_of(p, form->d);
    if (d != tw_sum_type(p) && (tw_is_fp8(a) ? d != TW_BF16 && d != TW_F16 : d != a || a == TW_I8))
        return tw_object(offers, "cannot store a product of %s as %s", tw_type_name(a), tw_type_name(d));
    if (!has_8_bit_operands(p))
        return true;
    const int granule = tw_is_fp8(a) ? 16 : 4;
    if (p->depth % granule || tw_columns(p) % granule || !is_aligned(p, tw_matrix_of(p, form->d)) ||
        (form->c != TW_NONE && !is_aligned(p, tw_matrix_of(p, form->c))))
        return tw_object(offers, "needs N and K in multiples of %d for %s, and an aligned output", granule,
                         tw_type_name(a));
    return true;
}

static bool takes_epilogue(const tw_problem *p, const tw_gemm_form *form, tw_offers *offers) {
    const tw_type d = type_of(p, form->d);
    if ((form->bias != TW_NONE || form->has_gelu_tanh) && d != operand_type(p))
        return tw_object(offers, "has a bias or an activation only for an output of the operands' type");
    if (form->bias != TW_NONE && p->tensors[form->bias].alignment < FULL_ALIGNMENT)
        return tw_object(offers, "needs a bias that is aligned to %d bytes", FULL_ALIGNMENT);
    if (form->has_gelu_tanh && tw_type_size(d) != 2)
        return tw_object(offers, "its gelu_tanh is accurate enough only for 16-bit outputs");
    return true;
}

/* Some of its kernels index with 32 bits. */
static bool is_in_reach(const tw_problem *p, tw_blas_matrix matrix) {
    const int64_t batch_stride = tw_cublas_batch_stride(p, matrix.tensor);
    return batch_stride >= 0 && matrix.leading > 0 && matrix.leading <= INT32_MAX / matrix.lines;
}

static bool takes_sizes(const tw_problem *p, const tw_gemm_form *form, tw_offers *offers) {
    if (p->rank > 3 || tw_batches(p) > MAX_BATCHES)
        return tw_object(offers, "takes one batch axis, of up to %d matrices", MAX_BATCHES);
    if (!is_in_reach(p, tw_matrix_a(p)) || !is_in_reach(p, tw_matrix_b(p)) ||
        !is_in_reach(p, tw_matrix_of(p, form->d)) ||
        (form->c != TW_NONE && !is_in_reach(p, tw_matrix_of(p, form->c))))
        return tw_object(offers, "takes matrices that span under 2^31 elements, in ascending order");
    return true;
}

/* Its 8-bit kernels need aligned lines along k. The others need only lines. */
static bool needs_copy(const tw_problem *p, tw_blas_matrix matrix, bool lines_are_along_k) {
    return !matrix.leading || (has_8_bit_operands(p) && !(lines_are_along_k && is_aligned(p, matrix)));
}

static void copy_awkward_operands(tw_candidate *candidate, tw_offers *offers) {
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(candidate, offers, &tensors);
    if (!p)
        return;
    const tw_blas_matrix a = tw_matrix_a(p), b = tw_matrix_b(p);
    if (needs_copy(p, a, !a.is_transposed))
        tw_copy_operand(candidate, &tensors[a.tensor], &p->products[0].a, p->rank - 2, TW_K_ADJACENT, offers);
    if (needs_copy(p, b, b.is_transposed))
        tw_copy_operand(candidate, &tensors[b.tensor], &p->products[0].b, p->rank - 1, TW_K_ADJACENT, offers);
}

/* The estimate */

static int64_t tile_count(const tw_problem *p, int tile) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), tile) * tw_ceil_div(tw_columns(p), tile);
}

/* Where the output has too few tiles for the cores, the library splits long sums among them. */
static int64_t split_count(const tw_problem *p, const tw_target *target) {
    return tw_max(1, tw_min(target->cores / tile_count(p, LARGE_TILE), p->depth / LEAST_SPLIT_DEPTH));
}

static double peak_flops(const tw_problem *p, const tw_target *target) {
    const bool is_tf32 = operand_type(p) == TW_F32 && p->math != TW_MATH_EXACT && target->architecture >= 80;
    return is_tf32 ? target->peak_flops[TW_F16] / 2 : target->peak_flops[operand_type(p)];
}

static double flops_per_s(const tw_problem *p, const tw_target *target) {
    const tw_type type = operand_type(p);
    const bool is_fast =
        tw_type_size(type) != 2 || (is_aligned(p, tw_matrix_a(p)) && is_aligned(p, tw_matrix_b(p)) &&
                                    is_aligned(p, tw_matrix_of(p, tw_gemm_form_of(p).d)));
    return (is_fast ? EFFICIENCY : UNALIGNED_EFFICIENCY) * peak_flops(p, target);
}

static tw_cost estimate(const tw_problem *p, const tw_target *target) {
    const int64_t tiles = tile_count(p, SMALL_TILE), splits = split_count(p, target);
    const double busy = fmin(1, (double)(tiles * splits) / target->cores);
    const double padded_flops = 2.0 * SMALL_TILE * SMALL_TILE * (double)tiles * (double)p->depth;
    const double math_s = padded_flops / (busy * flops_per_s(p, target));
    const double memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s);
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, memory_s);
    return (tw_cost){ .launch_s = (splits > 1 ? 2 : 1) * TW_CUDA_LAUNCH_S + START_S,
                      .math_s = math_s + unhidden_s,
                      .memory_s = memory_s + unhidden_s };
}

/* The choices share one estimate, so the first wins until tuning has measured the others. */
void tw_cublas_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers) {
    if (!tw_match_gemm(p, offers))
        return;
    const tw_gemm_form form = tw_gemm_form_of(p);
    if (!takes_operands(p, target, offers) || !takes_output(p, &form, offers) ||
        !takes_epilogue(p, &form, offers))
        return;
    tw_candidate candidate = { p,
                               .workspace_bytes = TW_CUBLAS_WORKSPACE_BYTES + TW_CUBLAS_WORKSPACE_ALIGNMENT };
    copy_awkward_operands(&candidate, offers);
    if (!takes_sizes(candidate.problem, &form, offers))
        return;
    if (tw_is_measured(target))
        candidate.cost = estimate(candidate.problem, target);
    else
        tw_give_benefit_of_doubt(&candidate, target, peak_flops(candidate.problem, target));
    for (; candidate.knobs[TW_CUBLAS_CHOICE] < TW_CUBLAS_CHOICES; candidate.knobs[TW_CUBLAS_CHOICE]++)
        tw_offer(offers, &candidate);
}
