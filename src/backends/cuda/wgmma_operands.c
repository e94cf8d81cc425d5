/* The operands that cuda.wgmma takes, and the copies that they need first. */
#include "backends/cuda/wgmma.h"

enum { STEP_TERMS = TW_TMA_LINE_BYTES, MOST_NIBBLE_TERMS = INT32_MAX / (128 * 240) };

static tw_type stored_type(const tw_problem *p, const tw_operand *operand) {
    return p->tensors[operand->tensor].type;
}

tw_wgmma_form tw_wgmma_form_of(const tw_problem *p) {
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    if (a->decode == TW_UNPACKED)
        return (tw_wgmma_form){ TW_FED_NIBBLES, 1 };
    if (a->decode == TW_DEQUANTISED && b->decode == TW_DEQUANTISED)
        return (tw_wgmma_form){ TW_FED_SCALED, 1, .promotes = true };
    if (a->decode == TW_DEQUANTISED || b->decode == TW_DEQUANTISED)
        return (tw_wgmma_form){ TW_FED_PACKED, 2, .packs_b = b->decode == TW_DEQUANTISED,
                                .packing = tw_packing_of(p, b->decode == TW_DEQUANTISED ? b : a) };
    const tw_type type = stored_type(p, a);
    return (tw_wgmma_form){ TW_FED_AS_STORED, tw_type_size(type),
                            .promotes = tw_is_fp8(type) && p->math != TW_MATH_FAST };
}

tw_wgmma_side tw_wgmma_side_of(const tw_wgmma_design *d, int side) {
    const tw_problem *p = d->problem;
    tw_wgmma_side of = { { &p->products[0].a }, 1, p->rank - 2 };
    if (side != d->config.swap)
        of = (tw_wgmma_side){ { &p->products[0].b, &p->products[1].b }, p->product_count, p->rank - 1 };
    of.lines = p->extents[of.axis];
    of.is_transposed =
        tw_is_stored_matrix(of.operands[0]) && tw_order_of(p, of.operands[0], of.axis) == TW_LINES_ADJACENT;
    return of;
}

bool tw_wgmma_scales_columns(const tw_wgmma_design *d) {
    const tw_wgmma_side b = tw_wgmma_side_of(d, TW_SIDE_B);
    const tw_blockwise *scale = &b.operands[0]->scale;
    const bool starts_anywhere = tw_is_grouped(d->problem) && d->config.swap;
    return d->form.feed == TW_FED_SCALED && scale->tensor >= 0 &&
           d->problem->tensors[scale->tensor].strides[b.axis] != 0 &&
           (starts_anywhere || scale->lines % d->config.tile_n != 0);
}

/* What it takes */

static bool takes_as_stored(const tw_problem *p, tw_offers *offers) {
    const tw_type type = stored_type(p, &p->products[0].a);
    if (type == TW_F32 && p->math == TW_MATH_EXACT)
        return tw_object(offers, "multiplies f32 as tf32, which needs math=tf32");
    if (tw_is_fp8(type) && p->math != TW_MATH_FAST && p->depth < TW_LEAST_PROMOTED_TERMS)
        return tw_object(offers, "would round a sum of fp8 this short to 14 bits, which needs math=fast");
    if (tw_type_size(type) > 2 && type != TW_F32)
        return tw_object(offers, "has no instruction for %s", tw_type_name(type));
    return true;
}

static bool takes_nibbles(const tw_problem *p, const tw_operand *operand, int axis, tw_offers *offers) {
    if (operand->decode != TW_UNPACKED)
        return tw_object(offers, "multiplies 4-bit integers only by others");
    if (operand->nibbles.axis != TW_ALONG_DEPTH || tw_type_size(stored_type(p, operand)) != 1 ||
        p->depth % 2 || tw_order_of(p, operand, axis) != TW_K_ADJACENT)
        return tw_object(offers, "needs nibbles in aligned rows of whole bytes along k");
    return p->depth <= MOST_NIBBLE_TERMS ||
           tw_object(offers, "sums up to %d pairs of nibbles", MOST_NIBBLE_TERMS);
}

static bool takes_scaled(const tw_problem *p, const tw_operand *operand, int axis, tw_offers *offers) {
    const tw_type type = stored_type(p, operand);
    const tw_blockwise *scale = &operand->scale;
    if (operand->nibbles.axis != TW_NO_NIBBLES || !(tw_is_fp8(type) || tw_is_int8(type)) ||
        tw_is_fp8(type) != tw_is_fp8(stored_type(p, &p->products[0].a)))
        return tw_object(offers, "two dequantised operands must both be fp8, or both 8-bit integers");
    if (operand->zero.tensor >= 0 || operand->zero.literal != 0 || tw_sum_type(p) != TW_F32 ||
        p->product_count > 1)
        return tw_object(offers, "two dequantised operands must have no zeros, and make one product in f32");
    if (scale->terms < p->depth && (scale->terms < STEP_TERMS || scale->terms & (scale->terms - 1)))
        return tw_object(offers, "scales blocks of %d terms, or a higher power of two", STEP_TERMS);
    if (scale->tensor < 0)
        return true;
    const tw_tensor_info *values = &p->tensors[scale->tensor];
    const int64_t reach = p->extents[axis] / scale->lines * tw_abs(values->strides[axis]) +
                          p->depth / scale->terms * tw_abs(scale->depth_stride);
    return reach <= INT32_MAX || tw_object(offers, "takes scales that span under 2^31 elements");
}

/* Two Bs go through one instruction, so they must be decoded alike. */
static bool takes_packed(const tw_problem *p, tw_offers *offers) {
    const tw_operand *first = &p->products[0].b, *last = &p->products[p->product_count - 1].b;
    if (first->decode != TW_DEQUANTISED)
        return tw_can_pack(p, &p->products[0].a, offers);
    if (!tw_can_pack(p, first, offers) || !tw_can_pack(p, last, offers))
        return false;
    const tw_packing one = tw_packing_of(p, first), other = tw_packing_of(p, last);
    return (one.group == other.group && one.has_zeros == other.has_zeros &&
            one.in_halves == other.in_halves) ||
           tw_object(offers, "two products need weights that are quantised alike");
}

bool tw_wgmma_takes_operands(const tw_problem *p, tw_offers *offers) {
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b,
                     *last_b = &p->products[p->product_count - 1].b;
    const int rows = p->rank - 2, columns = p->rank - 1;
    if (tw_is_grouped(p) && tw_batches(p) > TW_WGMMA_MAX_GROUPS)
        return tw_object(offers, "takes up to %d groups", TW_WGMMA_MAX_GROUPS);
    if (tw_is_windowed(p))
        return takes_as_stored(p, offers) && tw_can_fetch_windows(p, offers);
    if (a->decode == TW_UNPACKED || b->decode == TW_UNPACKED)
        return takes_nibbles(p, a, rows, offers) && takes_nibbles(p, b, columns, offers) &&
               takes_nibbles(p, last_b, columns, offers);
    if (a->decode == TW_DEQUANTISED && b->decode == TW_DEQUANTISED)
        return takes_scaled(p, a, rows, offers) && takes_scaled(p, b, columns, offers);
    return tw_is_plain(a) && tw_is_stored_matrix(b) ? takes_as_stored(p, offers) : takes_packed(p, offers);
}

/* The copies */

/* A narrow B cannot be transposed, so the activations' k is made adjacent. */
static void pack_weights(tw_candidate *candidate, tw_offers *offers) {
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(candidate, offers, &tensors);
    for (int i = -1; p && i < p->product_count; i++) {
        tw_operand *operand = i < 0 ? &p->products[0].a : &p->products[i].b;
        const int axis = p->rank - (i < 0 ? 2 : 1);
        if (tw_is_stored_matrix(operand))
            tw_realign_operand(candidate, &tensors[operand->tensor], operand, axis, true, offers);
        else
            tw_pack_operand(candidate, &tensors[operand->tensor], operand, axis, offers);
    }
    if (p && p->product_count > 1)
        p->products[1].a = p->products[0].a;
}

void tw_wgmma_prepare_operands(tw_candidate *candidate, tw_offers *offers) {
    const tw_wgmma_form form = tw_wgmma_form_of(candidate->problem);
    if (tw_is_windowed(candidate->problem))
        tw_prepare_windows(candidate, TW_TMA_LINE_BYTES, offers);
    else if (form.feed == TW_FED_PACKED)
        pack_weights(candidate, offers);
    else if (form.element_bytes == 2)
        tw_realign_operands(candidate, offers);
    else
        tw_realign_along_k(candidate, offers);
}
