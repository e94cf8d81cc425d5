/* The operands that cuda.mma takes, and the children that bring them within reach of its copies. */
#include "backends/cuda/mma.h"

static bool is_nibbles_along_depth(const tw_operand *operand) {
    return operand->decode == TW_UNPACKED && operand->nibbles.axis == TW_ALONG_DEPTH;
}

static bool are_packed_alike(tw_packing a, tw_packing b) {
    return a.element == b.element && a.bits == b.bits && a.group == b.group && a.is_signed == b.is_signed &&
           a.has_zeros == b.has_zeros && a.in_halves == b.in_halves;
}

static bool takes_weights(const tw_problem *p, tw_offers *offers) {
    const tw_operand *first = &p->products[0].b, *last = &p->products[p->product_count - 1].b;
    if (!tw_can_pack(p, first, offers) || !tw_can_pack(p, last, offers))
        return false;
    return are_packed_alike(tw_packing_of(p, first), tw_packing_of(p, last)) ||
           tw_object(offers, "takes two weights only if they are quantised alike");
}

bool tw_mma_takes_operands(const tw_problem *p, tw_offers *offers) {
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    if (tw_is_windowed(p) && tw_is_plain(b))
        return true;
    if (is_nibbles_along_depth(a) && is_nibbles_along_depth(b))
        return p->depth % 2 == 0 || tw_object(offers, "takes nibbles only in whole bytes");
    if (tw_is_plain(a) && b->decode == TW_DEQUANTISED)
        return takes_weights(p, offers);
    return tw_require_matrices(p, offers);
}

/* An operand of one element along the depth has no stride there. */
static bool has_adjacent_terms(const tw_problem *p, const tw_operand *operand) {
    const int per_element = tw_mma_has_nibbles(p) ? tw_nibbles_in(p->tensors[operand->tensor].type) : 1;
    return operand->depth_stride == 1 || p->depth <= per_element;
}

/* Without tensor cores, adjacent terms are copied one by one, and so need no alignment. */
bool tw_mma_is_along_k(const tw_problem *p, const tw_mma_method *method, const tw_operand *operand) {
    const tw_tensor_info *tensor = &p->tensors[operand->tensor];
    bool is_aligned = tensor->alignment >= 16;
    for (int i = 0; i < p->rank; i++)
        is_aligned &= tensor->strides[i] * tw_type_size(tensor->type) % 16 == 0;
    return operand->fetch == TW_WINDOWED ||
           (has_adjacent_terms(p, operand) && (is_aligned || method->unit == TW_MMA_SIMT));
}

int64_t tw_mma_pitch(const tw_problem *p, const tw_mma_method *method, const tw_operand *operand, int axis) {
    const tw_tensor_info *tensor = &p->tensors[operand->tensor];
    if (operand->decode == TW_DEQUANTISED)
        return tw_ceil_div(p->depth, TW_PACKED_TERMS) * method->block_bytes;
    return (tw_mma_is_along_k(p, method, operand) ? tensor->strides[axis] : operand->depth_stride) *
           tw_type_size(tensor->type);
}

static bool has_short_pitch(const tw_problem *p, const tw_mma_method *method, const tw_operand *operand,
                            int axis) {
    return tw_abs(tw_mma_pitch(p, method, operand, axis)) <= INT32_MAX;
}

static tw_operand_order order_of(const tw_problem *p, const tw_mma_method *method, const tw_operand *operand,
                                 int axis) {
    if (!has_short_pitch(p, method, operand, axis))
        return TW_OUT_OF_REACH;
    if (tw_mma_is_along_k(p, method, operand))
        return TW_K_ADJACENT;
    return tw_mma_has_nibbles(p) ? TW_OUT_OF_REACH : tw_order_of(p, operand, axis);
}

/* A candidate while its problem is rewritten. */
typedef struct {
    tw_candidate *candidate;
    tw_problem *problem;
    tw_tensor_info *tensors;
    const tw_mma_method *method;
    tw_offers *offers;
} draft;

/* The order that the operand has, or else the one that is cheapest to copy it into. */
static tw_operand_order natural_order(const draft *d, const tw_operand *operand, int axis) {
    const tw_operand_order order = order_of(d->problem, d->method, operand, axis);
    if (order != TW_OUT_OF_REACH)
        return order;
    const bool has_adjacent_lines =
        d->tensors[operand->tensor].strides[axis] == 1 && tw_may_run_along(d->problem, axis);
    return has_adjacent_lines && !tw_mma_has_nibbles(d->problem) ? TW_LINES_ADJACENT : TW_K_ADJACENT;
}

/* Nibbles are copied as the elements that hold them. */
static void put_in_order(const draft *d, tw_operand *operand, int axis, tw_operand_order order) {
    tw_problem *p = d->problem;
    tw_tensor_info *tensor = &d->tensors[operand->tensor];
    const int64_t depth = p->depth;
    if (order_of(p, d->method, operand, axis) == order)
        return;
    p->depth = tw_mma_has_nibbles(p) ? tw_ceil_div(depth, tw_nibbles_in(tensor->type)) : depth;
    tw_copy_operand(d->candidate, tensor, operand, axis, order, d->offers);
    p->depth = depth;
}

bool tw_mma_prepare_operands(tw_candidate *candidate, const tw_mma_method *method, tw_offers *offers) {
    if (tw_is_windowed(candidate->problem) && !tw_mma_prepare_windows(candidate, method, offers))
        return false;
    draft d = { candidate, .method = method, .offers = offers };
    tw_problem *p = d.problem = tw_edit_problem(candidate, offers, &d.tensors);
    if (!p)
        return false;
    const int rows = p->rank - 2, columns = p->rank - 1;
    tw_operand *a = &p->products[0].a;
    put_in_order(&d, a, rows, natural_order(&d, a, rows));
    bool is_in_reach = has_short_pitch(p, method, a, rows);
    const tw_operand_order order = natural_order(&d, &p->products[0].b, columns);
    for (tw_product *product = p->products; product < p->products + p->product_count; product++) {
        product->a = *a;
        if (method->unit == TW_MMA_PACKED)
            tw_pack_operand(candidate, &d.tensors[product->b.tensor], &product->b, columns, offers);
        else
            put_in_order(&d, &product->b, columns, order);
        is_in_reach &= has_short_pitch(p, method, &product->b, columns);
    }
    return is_in_reach || tw_object(offers, "takes lines of under 2 GiB");
}
