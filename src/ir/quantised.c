/* Checks unpack and dequant, and writes them out in views and elementwise operations. */
#include "ir/quantised.h"

#include <inttypes.h>

/* Nibbles */

static tw_status apply_integer(tw_bound *bound, tw_op op, const tw_term *left, int64_t right,
                               const tw_term **result) {
    const tw_term *literal;
    TW_TRY(tw_make_term(bound, (tw_term){ TW_OP_LITERAL, TW_I32, .value.integer = right }, &literal));
    return tw_make_binary(bound, op, op == TW_OP_LT ? TW_BOOL : TW_I32, left, literal, result);
}

/* Adds `weight` to `sum` where `value` is negative. A NULL sum is zero. */
static tw_status add_where_negative(tw_bound *bound, const tw_term *value, int64_t weight,
                                    const tw_term **sum) {
    const tw_term *earlier = *sum;
    TW_TRY(apply_integer(bound, TW_OP_LT, value, 0, sum));
    TW_TRY(apply_integer(bound, TW_OP_MUL, *sum, weight, sum));
    return earlier ? tw_make_binary(bound, TW_OP_ADD, TW_I32, earlier, *sum, sum) : TW_OK;
}

/* Devices need have no shifts: a multiplication that wraps carries any bit to the sign. */
static tw_status take_nibble(tw_bound *bound, const tw_term *packed, int nibble, bool is_signed,
                             const tw_term **result) {
    const tw_term *sum = NULL, *raised;
    for (int bit = 0; bit < 4; bit++) {
        const int32_t lift = (int32_t)(UINT32_C(1) << (31 - 4 * nibble - bit));
        TW_TRY(apply_integer(bound, TW_OP_MUL, packed, lift, &raised));
        TW_TRY(add_where_negative(bound, raised, is_signed && bit == 3 ? -8 : 1 << bit, &sum));
    }
    return tw_make_cast(bound, sum, TW_I8, result);
}

tw_status tw_bind_unpack(tw_binder *b, const tw_term **result) {
    const tw_term *packed = tw_arg(b, 0), *nibbles[8];
    if (!tw_is_int8(packed->type) && packed->type != TW_I32)
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "only u8, i8 and i32 hold nibbles to unpack, but this is %s",
                             tw_name_arg(b, 0).text);
    if (packed->shape.rank == 0)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "%s has no axis to unpack along", tw_name_arg(b, 0).text);
    const int count = tw_nibbles_in(packed->type);
    tw_shape shape = packed->shape, column = shape;
    shape.sizes[shape.rank - 1] *= count;
    if (column.rank == TW_MAX_RANK)
        column = (tw_shape){ 1, { tw_shape_elements(&column) } };
    column.sizes[column.rank++] = 1;

    TW_TRY(tw_make_cast(b->bound, packed, packed->type, &packed));
    TW_TRY(tw_make_reshape(b->bound, packed, &column, &packed));
    for (int i = 0; i < count; i++)
        TW_TRY(take_nibble(b->bound, packed, i, b->expr->kind == TW_EXPR_UNPACK_I4, &nibbles[i]));
    tw_term cat = { TW_OP_CAT, TW_I8, column, count, nibbles, .value.integer = column.rank - 1 };
    cat.shape.sizes[column.rank - 1] = count;
    TW_TRY(tw_make_term(b->bound, cat, result));
    return tw_make_reshape(b->bound, *result, &shape, result);
}

tw_status tw_pack_nibbles(tw_bound *bound, const tw_term *nibbles, int64_t axis, bool are_signed,
                          const tw_term **result) {
    const int64_t bytes = nibbles->shape.sizes[axis] / 2;
    const tw_term *low, *high;
    TW_TRY(tw_make_slice(bound, nibbles, (tw_coordinate){ axis, 2, 0 }, bytes, &low));
    TW_TRY(tw_make_slice(bound, nibbles, (tw_coordinate){ axis, 2, 1 }, bytes, &high));
    if (are_signed)
        TW_TRY(add_where_negative(bound, low, 16, &low));
    TW_TRY(apply_integer(bound, TW_OP_MUL, high, 16, &high));
    TW_TRY(tw_make_binary(bound, TW_OP_ADD, TW_I32, low, high, result));
    return tw_make_cast(bound, *result, are_signed ? TW_I8 : TW_U8, result);
}

/* The arguments of dequant */

enum { Q, SCALE, ZERO, BLOCK };

/* Leaves zeros if no block is given. */
static tw_status read_block(tw_binder *b, tw_shape *block) {
    const tw_expr *expr = b->expr->args[BLOCK];
    if (expr->kind == TW_EXPR_NONE)
        return TW_OK;
    block->rank = tw_arg(b, Q)->shape.rank;
    if (tw_item_count(expr) != block->rank)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "block needs a size for each axis of %s, but has %d",
                             tw_name_arg(b, Q).text, tw_item_count(expr));
    for (int axis = 0; axis < block->rank; axis++) {
        TW_TRY(tw_integer_of(b, tw_item(expr, axis), &block->sizes[axis]));
        if (block->sizes[axis] < 1)
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "a block's sizes must be at least 1, but one is %" PRId64,
                                 block->sizes[axis]);
    }
    return TW_OK;
}

static tw_status match_block(tw_binder *b, int arg, const char *name, const tw_shape *block,
                             tw_per_block *p) {
    tw_shape needed = tw_arg(b, Q)->shape;
    for (int axis = 0; axis < block->rank; axis++) {
        p->block[axis] = block->sizes[axis];
        needed.sizes[axis] = tw_ceil_div(needed.sizes[axis], block->sizes[axis]);
    }
    if (tw_shape_equal(&needed, &p->values->shape))
        return TW_OK;
    return TW_BIND_ERROR(TW_BAD_VALUE, b, "in blocks of %s, %s needs a %s of shape %s, but is given %s",
                         tw_name_shape(block).text, tw_name_arg(b, Q).text, name, tw_name_shape(&needed).text,
                         tw_name_arg(b, arg).text);
}

static tw_status infer_block(tw_binder *b, int arg, const char *name, tw_per_block *p) {
    const tw_shape *shape = &tw_arg(b, Q)->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->sizes[axis], count = p->values->shape.sizes[axis];
        if (count ? size % count != 0 : size != 0)
            return TW_BIND_ERROR(TW_BAD_VALUE, b,
                                 "the %s, %s, does not fit %s: along axis %d, %" PRId64
                                 " does not divide %" PRId64 ". If the last block is short, give block=",
                                 name, tw_name_arg(b, arg).text, tw_name_arg(b, Q).text, axis, count, size);
        p->block[axis] = size ? size / count : 1;
    }
    return TW_OK;
}

static tw_status read_per_block(tw_binder *b, int arg, const tw_shape *block, tw_type type, tw_per_block *p) {
    const char *name = arg == SCALE ? "scale" : "zero";
    const tw_shape *shape = &tw_arg(b, Q)->shape;
    *p = (tw_per_block){ tw_arg(b, arg) };
    if (p->values->is_number)
        return tw_make_cast(b->bound, p->values, tw_wide(type), &p->values);
    if (tw_shape_elements(&p->values->shape) == 1) {
        tw_shape ones = { shape->rank };
        for (int axis = 0; axis < ones.rank; axis++)
            ones.sizes[axis] = 1;
        return tw_make_reshape(b->bound, p->values, &ones, &p->values);
    }
    if (p->values->shape.rank != shape->rank)
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "the %s must have one element, or the %" PRId64 " axes of %s, but is %s", name,
                             shape->rank, tw_name_arg(b, Q).text, tw_name_arg(b, arg).text);
    return block->rank ? match_block(b, arg, name, block, p) : infer_block(b, arg, name, p);
}

tw_status tw_read_dequant(tw_binder *b, tw_dequant *d) {
    const tw_term *scale = tw_arg(b, SCALE);
    if (!scale->is_weak && !tw_is_float(scale->type))
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "the scale must be a float, but is %s",
                             tw_name_arg(b, SCALE).text);
    d->q = tw_arg(b, Q);
    d->type = scale->is_weak ? TW_F32 : tw_promote(scale->type, scale->type);
    tw_shape block = { 0 };
    TW_TRY(read_block(b, &block));
    TW_TRY(read_per_block(b, SCALE, &block, d->type, &d->scale));
    return read_per_block(b, ZERO, &block, d->type, &d->zero);
}

/* The values of dequant */

tw_status tw_spread(tw_bound *bound, tw_per_block *p, int64_t axis, int64_t size) {
    if (!tw_varies_along(p, axis) || p->block[axis] == 1)
        return TW_OK;
    tw_shape shape = p->values->shape, around = { 4, { 1, shape.sizes[axis], 1, 1 } };
    for (int other = 0; other < shape.rank; other++)
        if (other != axis)
            around.sizes[other < axis ? 0 : 3] *= shape.sizes[other];
    TW_TRY(tw_make_reshape(bound, p->values, &around, &p->values));
    around.sizes[2] = p->block[axis];
    TW_TRY(tw_make_broadcast(bound, p->values, &around, &p->values));
    shape.sizes[axis] *= p->block[axis];
    p->block[axis] = 1;
    TW_TRY(tw_make_reshape(bound, p->values, &shape, &p->values));
    return tw_make_slice(bound, p->values, (tw_coordinate){ axis, 1, 0 }, size, &p->values);
}

/* An axis that the scale's blocks divide is split in two, so that the scale need only be broadcast. */
static void choose_splits(const tw_dequant *d, int64_t *splits) {
    const tw_shape *shape = &d->q->shape;
    for (int64_t axis = 0, rank = shape->rank; axis < shape->rank; axis++) {
        const int64_t block = tw_varies_along(&d->scale, axis) ? d->scale.block[axis] : 1;
        splits[axis] = block > 1 && shape->sizes[axis] % block == 0 && rank < TW_MAX_RANK ? block : 1;
        rank += splits[axis] > 1;
    }
}

static tw_status split(tw_bound *bound, tw_per_block p, const tw_shape *whole, const int64_t *splits,
                       tw_type type, const tw_term **result) {
    tw_shape shape = { 0 };
    for (int axis = 0; axis < p.values->shape.rank; axis++) {
        if (p.block[axis] != splits[axis])
            TW_TRY(tw_spread(bound, &p, axis, whole->sizes[axis]));
        const int64_t size = p.values->shape.sizes[axis];
        const int64_t inner = splits[axis] > 1 && size == whole->sizes[axis] ? splits[axis] : 1;
        shape.sizes[shape.rank++] = size / inner;
        if (splits[axis] > 1)
            shape.sizes[shape.rank++] = inner;
    }
    TW_TRY(tw_make_reshape(bound, p.values, &shape, result));
    return tw_widen(bound, *result, type, result);
}

/* In `type`'s wide form, and with its axes split. */
static tw_status compute(tw_bound *bound, const tw_dequant *d, tw_type type, const tw_term **result) {
    const tw_shape *shape = &d->q->shape;
    int64_t splits[TW_MAX_RANK] = { 0 };
    choose_splits(d, splits);
    const tw_term *scale, *zero;
    TW_TRY(split(bound, (tw_per_block){ d->q, { 1, 1, 1, 1, 1, 1, 1, 1 } }, shape, splits, type, result));
    TW_TRY(split(bound, d->scale, shape, splits, type, &scale));
    TW_TRY(split(bound, d->zero, shape, splits, type, &zero));
    if (!tw_is_literal(zero, 0))
        TW_TRY(tw_make_binary(bound, TW_OP_SUB, type, *result, zero, result));
    return tw_make_binary(bound, TW_OP_MUL, type, *result, scale, result);
}

tw_status tw_write_out(tw_bound *bound, const tw_dequant *d, tw_type type, const tw_term **result) {
    TW_TRY(compute(bound, d, type == TW_F64 ? TW_F64 : d->type, result));
    TW_TRY(tw_make_cast(bound, *result, type, result));
    return tw_make_reshape(bound, *result, &d->q->shape, result);
}

tw_status tw_bind_dequant(tw_binder *b, const tw_term **result) {
    tw_dequant d;
    TW_TRY(tw_read_dequant(b, &d));
    if (tw_shape_elements(&d.q->shape) == 0)
        return tw_make_zeros(b->bound, d.type, &d.q->shape, result);
    TW_TRY(compute(b->bound, &d, d.type, result));
    return tw_make_reshape(b->bound, *result, &d.q->shape, result);
}
