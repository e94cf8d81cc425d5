/* Makes a product's operands. A quantised one keeps its parts, so that a solver can decode it as it reads:
 * the views between it and the product move onto those parts. */
#include <math.h>

#include "ir/quantised.h"

static bool is_dequantised(const tw_expr *expr) { return expr->origin == TW_EXPR_DEQUANT; }

tw_status tw_type_factors(tw_binder *b, const char *name, tw_factor_form forms[2], tw_type *result) {
    tw_type types[2];
    for (int side = 0; side < 2; side++) {
        const tw_type other = tw_arg(b, !side)->type;
        const bool adopts = is_dequantised(b->expr->args[side]) && !is_dequantised(b->expr->args[!side]) &&
                            tw_is_float(other);
        forms[side].type = types[side] = adopts ? other : tw_arg(b, side)->type;
    }
    if (tw_is_int8(types[0]) && tw_is_int8(types[1]))
        *result = TW_I32;
    else if (tw_is_fp8(types[0]) && tw_is_fp8(types[1]))
        *result = TW_BF16;
    else if (types[0] == types[1] && types[0] != TW_BOOL)
        *result = types[0];
    else
        return TW_BIND_ERROR(
            TW_BAD_TYPE, b,
            "'%s' needs operands of one numeric type, but is given %s and %s: cast them, as in f32(...)",
            name, tw_name_arg(b, 0).text, tw_name_arg(b, 1).text);
    return TW_OK;
}

/* Goes to what the expression is a view of, and extends `view` to give its coordinates. */
static const tw_expr *look_through(const tw_binder *b, const tw_expr *expr, tw_view *view) {
    for (; b->views[expr->id]; expr = expr->args[0])
        *view = tw_view_compose(b->views[expr->id], view);
    return expr;
}

/* The parts of a decoded operand, in the order of its term's arguments. */
typedef struct {
    const tw_term *args[TW_ZERO_ARG + 1];
    tw_coding coding;
} parts;

/* Leaves `found` alone unless the operand reads each packed element's nibbles in order, from the first. */
static tw_status view_packed(tw_binder *b, const tw_factor_form *form, const tw_term *packed, tw_view view,
                             parts *found) {
    const int count = tw_nibbles_in(packed->type);
    tw_coordinate *at = &view.at[packed->shape.rank - 1];
    const int64_t axis = at->step ? at->axis : form->line_axis;
    const bool is_in_order = at->step == 1 || form->shape.sizes[axis] == 1;
    if (!is_in_order || at->start % count != 0 || (axis != form->depth_axis && axis != form->line_axis))
        return TW_OK;
    tw_shape shape = form->shape;
    shape.sizes[axis] = tw_ceil_div(shape.sizes[axis], count);
    *at = tw_along(axis, shape.sizes[axis], 1, at->start / count);
    found->coding.nibble_axis = axis == form->depth_axis ? TW_ALONG_DEPTH : TW_ALONG_LINES;
    TW_TRY(tw_make_cast(b->bound, packed, packed->type, &packed));
    return tw_make_view(b->bound, packed, &shape, &view, &found->args[TW_STORED_ARG]);
}

/* Nibbles in any other order, such as AWQ's, are packed again along the depth. */
static tw_status find_stored(tw_binder *b, const tw_factor_form *form, const tw_expr *expr, tw_view view,
                             parts *found) {
    const tw_term **stored = &found->args[TW_STORED_ARG];
    TW_TRY(tw_make_view(b->bound, b->terms[expr->id], &form->shape, &view, stored));
    if (!tw_is_unpack(expr->origin) || form->has_taps)
        return TW_OK;
    found->coding.are_signed = expr->origin == TW_EXPR_UNPACK_I4;
    expr = look_through(b, expr, &view);
    if (expr->kind == expr->origin)
        TW_TRY(view_packed(b, form, b->terms[expr->args[0]->id], view, found));
    if (found->coding.nibble_axis != TW_NO_NIBBLES || form->shape.sizes[form->depth_axis] % 2 != 0)
        return TW_OK;
    found->coding.nibble_axis = TW_ALONG_DEPTH;
    return tw_pack_nibbles(b->bound, *stored, form->depth_axis, found->coding.are_signed, stored);
}

/* Moves `p` from the axes of q to the operand's. Clears `fits` if the operand cuts across its blocks. */
static tw_status view_blocks(tw_bound *bound, const tw_factor_form *form, const tw_shape *q, tw_view view,
                             tw_per_block *p, bool *fits) {
    tw_shape shape = { form->shape.rank };
    tw_per_block viewed = { 0 };
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = viewed.block[axis] = 1;
    for (int axis = 0; axis < p->values->shape.rank; axis++) {
        const tw_coordinate at = view.at[axis];
        if (at.step && at.axis != form->line_axis && at.axis != form->depth_axis)
            TW_TRY(tw_spread(bound, p, axis, q->sizes[axis]));
        const int64_t block = tw_varies_along(p, axis) ? p->block[axis] : q->sizes[axis];
        const int64_t size = form->shape.sizes[at.axis], first = at.start / block;
        view.at[axis] = (tw_coordinate){ .start = first };
        if ((at.start + at.step * (size - 1)) / block == first)
            continue;
        *fits &= block == 1 || (at.step == 1 && at.start % block == 0);
        view.at[axis] = (tw_coordinate){ at.axis, at.step, first };
        shape.sizes[at.axis] = tw_ceil_div(size, block);
        viewed.block[at.axis] = block;
    }
    viewed.values = p->values;
    *p = viewed;
    return *fits && !p->values->is_number ? tw_make_view(bound, p->values, &shape, &view, &p->values) : TW_OK;
}

/* Through a window, a solver reads one value for each line. */
static tw_status fit_window(tw_bound *bound, const tw_factor_form *form, tw_per_block *p, bool *fits) {
    for (int64_t axis = form->depth_axis; axis < form->shape.rank; axis++)
        *fits &= !tw_varies_along(p, axis);
    return *fits ? tw_spread(bound, p, form->line_axis, form->shape.sizes[form->line_axis]) : TW_OK;
}

static tw_block_shape block_of(const tw_factor_form *form, const tw_per_block *p) {
    const int64_t axis = form->depth_axis;
    return (tw_block_shape){ p->block[form->line_axis],
                             tw_varies_along(p, axis) ? p->block[axis] : form->shape.sizes[axis] };
}

/* `count` is the number of its arguments. */
static tw_status make_decoded(tw_bound *bound, const tw_factor_form *form, parts *found, int count,
                              const tw_term **result) {
    const tw_term *written = found->args[TW_WRITTEN_ARG];
    const tw_term term = { TW_OP_DECODE, written->type, form->shape,
                           count,        found->args,   .coding = &found->coding };
    return tw_make_term(bound, term, result);
}

/* The argument's elements, as nibbles if they are. */
static tw_status make_unpacked(tw_bound *bound, const tw_factor_form *form, const tw_term *elements,
                               const parts *found, const tw_term **result) {
    *result = elements;
    if (found->coding.nibble_axis == TW_NO_NIBBLES)
        return TW_OK;
    parts nibbles = { { elements, found->args[TW_STORED_ARG] },
                      { found->coding.nibble_axis, found->coding.are_signed } };
    return make_decoded(bound, form, &nibbles, TW_STORED_ARG + 1, result);
}

/* An integer of 8 bits for each line, which can be taken from the sums exactly. A window's padding has none.
 */
static bool is_whole_zero(const tw_factor_form *form, const tw_dequant *d) {
    const tw_term *zero = d->zero.values;
    if (!tw_is_int8(d->q->type) || form->has_taps || tw_varies_along(&d->zero, form->depth_axis))
        return false;
    if (zero->op != TW_OP_LITERAL || zero->is_size)
        return tw_is_int8(zero->type) && zero->is_exact;
    return zero->value.real == rint(zero->value.real) && fabs(zero->value.real) <= UINT8_MAX;
}

static bool can_scale_sums(const tw_factor_form *form, const tw_dequant *d) {
    return (tw_is_int8(d->q->type) || tw_is_fp8(d->q->type)) && d->q->is_exact &&
           (tw_is_literal(d->zero.values, 0) || is_whole_zero(form, d)) &&
           !tw_varies_along(&d->scale, form->depth_axis);
}

/* `b` is at the dequant, and `view` gives its coordinates. */
static tw_status make_dequantised(tw_binder *b, const tw_factor_form *form, const tw_view *view,
                                  tw_factor *factor) {
    tw_dequant d;
    bool fits = true;
    TW_TRY(tw_read_dequant(b, &d));
    TW_TRY(tw_write_out(b->bound, &d, form->type, &factor->whole));
    TW_TRY(tw_make_view(b->bound, factor->whole, &form->shape, view, &factor->whole));
    TW_TRY(view_blocks(b->bound, form, &d.q->shape, *view, &d.scale, &fits));
    TW_TRY(view_blocks(b->bound, form, &d.q->shape, *view, &d.zero, &fits));
    if (form->has_taps) {
        TW_TRY(fit_window(b->bound, form, &d.scale, &fits));
        TW_TRY(fit_window(b->bound, form, &d.zero, &fits));
    }
    if (!fits)
        return TW_OK;
    parts found = { { factor->whole, [TW_SCALE_ARG] = d.scale.values, d.zero.values },
                    { .scale = block_of(form, &d.scale), .zero = block_of(form, &d.zero) } };
    TW_TRY(find_stored(b, form, b->expr->args[0], *view, &found));
    if (!form->has_taps || form->arg == 1) /* an image's padding is zero only once it is decoded */
        TW_TRY(make_decoded(b->bound, form, &found, TW_ZERO_ARG + 1, &factor->whole));
    if (!can_scale_sums(form, &d))
        return TW_OK;
    TW_TRY(tw_spread(b->bound, &d.scale, form->line_axis, form->shape.sizes[form->line_axis]));
    factor->scale = d.scale.values;
    if (!tw_is_literal(d.zero.values, 0)) {
        TW_TRY(tw_spread(b->bound, &d.zero, form->line_axis, form->shape.sizes[form->line_axis]));
        TW_TRY(tw_make_cast(b->bound, d.zero.values, TW_I32, &factor->zero));
    }
    TW_TRY(tw_make_view(b->bound, d.q, &form->shape, view, &factor->elements));
    return make_unpacked(b->bound, form, factor->elements, &found, &factor->elements);
}

tw_status tw_make_factor(tw_binder *b, const tw_factor_form *form, tw_factor *factor) {
    const tw_expr *expr = b->expr->args[form->arg];
    const bool is_empty = tw_shape_elements(&form->shape) == 0;
    tw_binder at_source = *b;
    tw_view view = form->view;
    at_source.expr = look_through(b, expr, &view);
    *factor = (tw_factor){ 0 };
    if (at_source.expr->kind == TW_EXPR_DEQUANT && !is_empty)
        return make_dequantised(&at_source, form, &view, factor);
    TW_TRY(tw_make_cast(b->bound, tw_arg(b, form->arg), form->type, &factor->whole));
    TW_TRY(tw_make_view(b->bound, factor->whole, &form->shape, &form->view, &factor->whole));
    parts found = { 0 };
    if (tw_is_unpack(expr->origin) && !is_empty)
        TW_TRY(find_stored(b, form, expr, form->view, &found));
    return make_unpacked(b->bound, form, factor->whole, &found, &factor->whole);
}

static int64_t largest_magnitude(const tw_factor *factor) {
    const tw_term *elements = factor->elements;
    return (elements->op == TW_OP_DECODE ? 15
            : elements->type == TW_I8    ? -INT8_MIN
                                         : UINT8_MAX) +
           (factor->zero ? UINT8_MAX : 0);
}

/* Whether the 8-bit elements can be multiplied as they are, in sums that lose nothing more. */
static bool can_scale_afterwards(const tw_factor factors[2], tw_type type, int64_t depth) {
    const tw_term *a = factors[0].elements, *b = factors[1].elements;
    if (!a || !b || tw_is_float(a->type) != tw_is_float(b->type))
        return false;
    return tw_is_float(a->type)
               ? type != TW_F64
               : depth <= INT32_MAX / (largest_magnitude(&factors[0]) * largest_magnitude(&factors[1]));
}

/* The sum of each of one operand's lines, as its product with ones. */
static tw_status sum_lines(tw_bound *bound, const tw_term *elements, int side, int64_t depth,
                           const tw_term **result) {
    const tw_term *operands[2], *one;
    tw_shape ones = { 2, { 1, 1 } };
    ones.sizes[side] = depth;
    tw_term sums = { TW_OP_PRODUCT, TW_I32, elements->shape, 2, operands };
    sums.shape.sizes[sums.shape.rank - 1 - side] = 1;
    operands[side] = elements;
    TW_TRY(tw_make_literal(bound, TW_I32, (tw_value){ .integer = 1 }, &one));
    TW_TRY(tw_make_view(bound, one, &ones, &(tw_view){ 0 }, &one));
    TW_TRY(tw_make_cast(bound, one, TW_I8, &operands[!side]));
    return tw_make_term(bound, sums, result);
}

/* The sum of (a - za)(b - zb) is that of ab, less za times that of b - zb, less zb times that of a. This
 * gives one side's part of that, or NULL. */
static tw_status correction(tw_bound *bound, const tw_factor factors[2], int side, int64_t depth,
                            const tw_term **result) {
    const tw_term count = { TW_OP_LITERAL, TW_I32, .value.integer = depth, .is_weak = true, .is_size = true },
                  *zeros;
    *result = NULL;
    if (!factors[side].zero)
        return TW_OK;
    TW_TRY(sum_lines(bound, factors[!side].elements, !side, depth, result));
    if (side == 0 && factors[1].zero) {
        TW_TRY(tw_make_term(bound, count, &zeros));
        TW_TRY(tw_make_binary(bound, TW_OP_MUL, TW_I32, factors[1].zero, zeros, &zeros));
        TW_TRY(tw_make_binary(bound, TW_OP_SUB, TW_I32, *result, zeros, result));
    }
    return tw_make_binary(bound, TW_OP_MUL, TW_I32, factors[side].zero, *result, result);
}

tw_status tw_multiply_factors(tw_bound *bound, tw_term product, const tw_factor factors[2], int64_t depth,
                              const tw_term **result) {
    const tw_type type = product.type;
    if (depth == 0)
        return tw_make_zeros(bound, type, &product.shape, result);
    const tw_term *operands[] = { factors[0].whole, factors[1].whole };
    product.arg_count = 2;
    product.args = operands;
    if (!can_scale_afterwards(factors, type, depth))
        return tw_make_term(bound, product, result);
    const tw_term *corrections[2]; /* made first, so that the main product gets the epilogue */
    for (int side = 0; side < 2; side++) {
        TW_TRY(correction(bound, factors, side, depth, &corrections[side]));
        operands[side] = factors[side].elements;
    }
    product.type = tw_is_float(operands[0]->type) ? TW_F32 : TW_I32;
    TW_TRY(tw_make_term(bound, product, result));
    for (int side = 0; side < 2; side++)
        if (corrections[side])
            TW_TRY(tw_make_binary(bound, TW_OP_SUB, TW_I32, *result, corrections[side], result));
    TW_TRY(tw_widen(bound, *result, type, result));
    for (int side = 0; side < 2; side++)
        TW_TRY(tw_make_binary(bound, TW_OP_MUL, type, *result, factors[side].scale, result));
    return TW_OK;
}
