/* Binds sum, mean and amax. A reduction's term keeps its axes, with sizes of one, and always has several
 * values to combine: fewer are a conversion or a literal. */
#include <inttypes.h>
#include <math.h>

#include "ir/binder.h"

enum { X, AXIS, KEEPDIMS };

/* A bit for each axis that is named. None names them all. */
static tw_status read_axes(tw_binder *b, uint32_t *axes) {
    const tw_expr *named = b->expr->args[AXIS];
    *axes = named->kind == TW_EXPR_NONE ? (1U << tw_arg(b, X)->shape.rank) - 1 : 0;
    if (tw_item_count(named) == 0)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "the tuple of axes is empty: None stands for all of them");
    for (int i = 0; i < tw_item_count(named) && named->kind != TW_EXPR_NONE; i++) {
        int64_t axis;
        TW_TRY(tw_axis_of(b, tw_item(named, i), X, &axis));
        if (*axes >> axis & 1)
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "axis %" PRId64 " of %s is named twice", axis,
                                 tw_name_arg(b, X).text);
        *axes |= 1U << axis;
    }
    return TW_OK;
}

static tw_status read_keepdims(tw_binder *b, bool *keepdims) {
    const tw_term *term = tw_arg(b, KEEPDIMS);
    if (!term || term->op != TW_OP_LITERAL || term->type != TW_BOOL)
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "keepdims is True or False");
    *keepdims = term->value.integer;
    return TW_OK;
}

/* As in PyTorch, integers and bools are summed as i64. Their mean is an f32, as their quotient is. */
static tw_type type_of_result(tw_op op, tw_type type) {
    if (op == TW_OP_AMAX)
        return type;
    return tw_is_float(type) ? tw_promote(type, type) : op == TW_OP_SUM ? TW_I64 : TW_F32;
}

static tw_status make_reduction(tw_bound *bound, tw_op op, const tw_term *value, uint32_t axes,
                                const tw_term **result) {
    tw_term term = { op, value->type, value->shape, 1, &value };
    for (int axis = 0; axis < term.shape.rank; axis++)
        if (axes >> axis & 1 && term.shape.sizes[axis] > 1) {
            term.shape.sizes[axis] = 1;
            term.value.integer |= INT64_C(1) << axis;
        }
    *result = value;
    if (term.value.integer == (1 << TW_MAX_RANK) - 1) { /* a problem has one axis that is not reduced */
        TW_TRY(make_reduction(bound, op, value, axes - 1, result));
        return make_reduction(bound, op, *result, 1, result);
    }
    return term.value.integer ? tw_make_term(bound, term, result) : TW_OK;
}

/* The sum of nothing is zero, and its mean is NaN. */
static tw_status reduce_nothing(tw_binder *b, tw_type type, const tw_shape *shape, const tw_term **result) {
    tw_term literal = { TW_OP_LITERAL, type };
    if (b->expr->op == TW_OP_MEAN)
        literal.value.real = NAN;
    TW_TRY(tw_make_term(b->bound, literal, result));
    return tw_make_view(b->bound, *result, shape, &(tw_view){ 0 }, result);
}

tw_status tw_bind_reduction(tw_binder *b, const tw_term **result) {
    const tw_term *value = tw_arg(b, X);
    const tw_type type = type_of_result(b->expr->op, value->type);
    uint32_t axes;
    bool keepdims;
    TW_TRY(read_axes(b, &axes));
    TW_TRY(read_keepdims(b, &keepdims));
    tw_shape shape = { 0 };
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const bool is_reduced = axes >> axis & 1;
        if (is_reduced && value->shape.sizes[axis] == 0 && b->expr->op == TW_OP_AMAX && !b->expr->is_implied)
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "amax has nothing to choose from: axis %d of %s is empty",
                                 axis, tw_name_arg(b, X).text);
        if (!is_reduced || keepdims)
            shape.sizes[shape.rank++] = is_reduced ? 1 : value->shape.sizes[axis];
    }
    if (tw_shape_elements(&value->shape) == 0)
        return reduce_nothing(b, type, &shape, result);
    if (type != value->type)
        TW_TRY(tw_make_cast(b->bound, value, type, &value));
    TW_TRY(make_reduction(b->bound, b->expr->op, value, axes, result));
    return tw_make_reshape(b->bound, *result, &shape, result);
}
