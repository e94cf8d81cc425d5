#include "backends/cuda/packing.h"

#include <math.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"
#include "solver/repack.h"

enum { THREADS = 128, LEAST_GROUP = 16, MOST_BLOCKS = 1 << 30, EXACT_IN_BF16 = 256 };

/* Clocks of one core for each term: it reads them one at a time. */
#define CLOCKS_PER_TERM 0.25

static int group_of(const tw_problem *p, const tw_blockwise *values) {
    return values->terms >= p->depth ? TW_PACKED_TERMS
                                     : (int)tw_min(values->terms & -values->terms, TW_PACKED_TERMS);
}

static int64_t block_count(int64_t lines, int64_t depth) {
    return tw_round_up(tw_ceil_div(lines, TW_PACKED_LINES), 2) * tw_ceil_div(depth, TW_PACKED_TERMS);
}

bool tw_can_pack(const tw_problem *p, const tw_operand *operand, tw_offers *offers) {
    const tw_type stored = p->tensors[operand->tensor].type;
    if (operand->type != TW_F16 && operand->type != TW_BF16)
        return tw_object(offers, "dequantises to f16 and bf16, and not to %s", tw_type_name(operand->type));
    if (operand->nibbles.axis == TW_NO_NIBBLES && !tw_is_int8(stored) && !tw_is_fp8(stored))
        return tw_object(offers, "dequantises 4 and 8 bits, and not %s", tw_type_name(stored));
    if (tw_min(group_of(p, &operand->scale), group_of(p, &operand->zero)) < LEAST_GROUP)
        return tw_object(offers, "needs scales and zeros for multiples of %d terms", LEAST_GROUP);
    if (block_count(tw_max(tw_rows(p), tw_columns(p)), p->depth) > MOST_BLOCKS / tw_batches(p))
        return tw_object(offers, "packs up to 2^30 blocks");
    return true;
}

/* In halves, a nibble is placed in the low bits of 128 (bf16) or 1024 (f16), at most. Taking that and the
 * zero from it again must be exact. */
static bool has_exact_zeros(const tw_problem *p, const tw_operand *operand) {
    const tw_blockwise *zero = &operand->zero;
    if (zero->tensor < 0)
        return zero->literal == rint(zero->literal) && fabs(zero->literal) < EXACT_IN_BF16 / 4.0;
    const tw_type type = p->tensors[zero->tensor].type;
    return operand->type == TW_F16 ? tw_is_int8(type) : type == TW_I8 && !operand->nibbles.are_signed;
}

tw_packing tw_packing_of(const tw_problem *p, const tw_operand *operand) {
    const bool has_nibbles = operand->nibbles.axis != TW_NO_NIBBLES;
    const tw_type stored = p->tensors[operand->tensor].type;
    tw_packing packing = {
        has_nibbles ? TW_U8 : stored,
        operand->type,
        has_nibbles ? 4 : 8,
        (int)tw_min(group_of(p, &operand->scale), group_of(p, &operand->zero)),
        .is_signed = has_nibbles ? operand->nibbles.are_signed : stored == TW_I8,
        .has_zeros = operand->zero.tensor >= 0 || operand->zero.literal != 0,
        .in_halves = has_nibbles && operand->scale.tensor >= 0 &&
                     p->tensors[operand->scale.tensor].type == operand->type && has_exact_zeros(p, operand),
    };
    const int coefficients = TW_PACKED_TERMS / packing.group * (1 + packing.has_zeros);
    packing.block_bytes =
        TW_PACKED_LINES * (TW_PACKED_TERMS * packing.bits / 8 + coefficients * (packing.in_halves ? 2 : 4));
    return packing;
}

void tw_render_packing(tw_text *source, const tw_packing *packing) {
    tw_text_printf(source, "#define PACKED_ELEMENT %s\n#define DECODED_TYPE %s\n",
                   tw_cuda_type(packing->element), tw_cuda_type(packing->type));
    tw_define_integer(source, "PACKED_BITS", packing->bits);
    tw_define_integer(source, "PACKED_GROUP", packing->group);
    tw_define_integer(source, "PACKED_IS_SIGNED", packing->is_signed);
    tw_define_integer(source, "PACKED_HAS_ZEROS", packing->has_zeros);
    tw_define_integer(source, "PACKED_IN_HALVES", packing->in_halves);
    tw_define_integer(source, "PACKED_BLOCK_BYTES", packing->block_bytes);
}

/* The child's solver */

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double terms = (double)tw_result_elements(p);
    const tw_cost cost = { TW_CUDA_LAUNCH_S, terms * CLOCKS_PER_TERM / (target->cores * target->clock_hz) };
    tw_offer(offers, &(tw_candidate){ p, .cost = cost });
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    const tw_operand *b = &p->products[0].b;
    const tw_packing packing = tw_packing_of(p, b);
    tw_render_head(source, "tw_pack", p, target);
    tw_render_packing(source, &packing);
    tw_text_printf(source, "#define STORED_TYPE %s\n#define SCALE_TYPE %s\n#define ZERO_TYPE %s\n",
                   tw_cuda_type(p->tensors[b->tensor].type), tw_blockwise_type(p, &b->scale),
                   tw_blockwise_type(p, &b->zero));
    tw_define_integer(source, "NIBBLES_ALONG_LINES", b->nibbles.axis == TW_ALONG_LINES);
    tw_text_put(source, "#include \"pack.cuh\"\n");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_operand *b = &p->products[0].b;
    const tw_coefficients_argument coefficients = { tw_blockwise_of(p, &b->scale),
                                                    tw_blockwise_of(p, &b->zero) };
    const int64_t blocks = tw_batches(p) * block_count(tw_columns(p), p->depth);
    const tw_strided_launch launch = {
        "tw_pack", { .blocks = (unsigned)blocks, .threads = THREADS }, &coefficients, sizeof coefficients
    };
    return tw_bind_strided(p, launch, binary, device, kernel);
}

static const tw_solver pack_solver = {
    .name = "cuda.pack",
    .file = "src/backends/cuda/packing.c",
    .device = TW_CUDA,
    .propose = propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};

void tw_pack_operand(tw_candidate *candidate, tw_tensor_info *tensor, const tw_operand *operand, int axis,
                     tw_offers *offers) {
    const tw_problem *p = candidate->problem;
    const tw_packing packing = tw_packing_of(p, operand);
    const tw_private_layout layout = { block_count(p->extents[axis], p->depth) * packing.block_bytes,
                                       { packing.type } };
    tw_tensor_info packed;
    candidate->children[candidate->child_count++] =
        (tw_child){ tw_repack(p, operand, axis, layout, offers, &packed), &pack_solver };
    for (int batch_axis = 0; batch_axis < p->rank - 2; batch_axis++)
        packed.strides[batch_axis] *= tw_type_size(packed.type);
    packed.type = packing.element;
    packed.alignment = 16;
    *tensor = packed;
}
