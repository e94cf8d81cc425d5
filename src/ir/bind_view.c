/* Binds what only rearranges elements, and the arithmetic on sizes that describes it. */
#include <inttypes.h>

#include "ir/binder.h"

static tw_status exact_integer_of(tw_binder *b, const tw_expr *expr, int64_t *value) {
    const tw_term *term = b->terms[expr->id];
    if (!term || term->op != TW_OP_LITERAL || term->type != TW_I64)
        return TW_BIND_ERROR(
            TW_BAD_TYPE, b,
            "axes, indices and sizes are integers made of literals and x.shape[i], with + - * //");
    *value = term->value.integer;
    return TW_OK;
}

tw_status tw_integer_of(tw_binder *b, const tw_expr *expr, int64_t *value) {
    TW_TRY(exact_integer_of(b, expr, value));
    *value = tw_max(-4 * TW_MAX_ELEMENTS, tw_min(*value, 4 * TW_MAX_ELEMENTS));
    return TW_OK;
}

tw_status tw_axis_of(tw_binder *b, const tw_expr *expr, int of, int64_t *axis) {
    const int64_t rank = tw_arg(b, of)->shape.rank;
    TW_TRY(tw_integer_of(b, expr, axis));
    if (*axis < -rank || *axis >= rank)
        return TW_BIND_ERROR(TW_BAD_INDEX, b, "%s has no axis %" PRId64, tw_name_arg(b, of).text, *axis);
    *axis += *axis < 0 ? rank : 0;
    return TW_OK;
}

static tw_status push_size(tw_binder *b, tw_shape *shape, int64_t size) {
    if (shape->rank == TW_MAX_RANK)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "this value has more than %d axes", TW_MAX_RANK);
    shape->sizes[shape->rank++] = size;
    return TW_OK;
}

static tw_status make_size(tw_binder *b, int64_t value, bool is_size, const tw_term **result) {
    const tw_term size = { TW_OP_LITERAL, TW_I64, .value.integer = value, .is_weak = true,
                           .is_size = is_size };
    return tw_make_term(b->bound, size, result);
}

static tw_status bind_size(tw_binder *b, const tw_term **result) {
    int64_t axis;
    TW_TRY(tw_axis_of(b, b->expr->args[1], 0, &axis));
    return make_size(b, tw_arg(b, 0)->shape.sizes[axis], true, result);
}

static tw_status bind_floor_div(tw_binder *b, const tw_term **result) {
    int64_t dividend, divisor;
    TW_TRY(exact_integer_of(b, b->expr->args[0], &dividend));
    TW_TRY(exact_integer_of(b, b->expr->args[1], &divisor));
    if (divisor == 0 || (divisor == -1 && dividend == INT64_MIN))
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "'//' %s", divisor ? "overflows 64 bits" : "divides by zero");
    const int64_t floor = dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0));
    return make_size(b, floor, tw_arg(b, 0)->is_size || tw_arg(b, 1)->is_size, result);
}

static tw_status make_view(tw_binder *b, const tw_shape *shape, const tw_view *view, const tw_term **result) {
    if (!(b->views[b->expr->id] = tw_arena_copy(b->bound->arena, view, sizeof *view)))
        return TW_OUT_OF_MEMORY();
    return tw_make_view(b->bound, tw_arg(b, 0), shape, view, result);
}

static tw_status make_permutation(tw_binder *b, const int64_t *axes, const tw_term **result) {
    const tw_term *value = tw_arg(b, 0);
    tw_shape shape = { .rank = value->shape.rank };
    tw_view view = { 0 };
    for (int i = 0; i < shape.rank; i++) {
        shape.sizes[i] = value->shape.sizes[axes[i]];
        view.at[axes[i]] = tw_along(i, shape.sizes[i], 1, 0);
    }
    return make_view(b, &shape, &view, result);
}

static tw_status bind_transpose(tw_binder *b, const tw_term **result) {
    const int64_t rank = tw_arg(b, 0)->shape.rank;
    if (b->expr->kind == TW_EXPR_T && rank > 2)
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             ".T takes at most two axes, but is given %s: use .mT or .permute",
                             tw_name_arg(b, 0).text);
    if (b->expr->kind == TW_EXPR_MT && rank < 2)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, ".mT needs two axes, but is given %s", tw_name_arg(b, 0).text);
    int64_t axes[TW_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
    if (rank >= 2) {
        axes[rank - 2] = rank - 1;
        axes[rank - 1] = rank - 2;
    }
    return make_permutation(b, axes, result);
}

static tw_status bind_permute(tw_binder *b, const tw_term **result) {
    const int64_t rank = tw_arg(b, 0)->shape.rank;
    int64_t axes[TW_MAX_RANK] = { 0 };
    bool names_each_once = b->expr->arg_count == rank + 1;
    for (int i = 0; i < rank && names_each_once; i++) {
        TW_TRY(tw_axis_of(b, b->expr->args[i + 1], 0, &axes[i]));
        for (int earlier = 0; earlier < i; earlier++)
            names_each_once &= axes[earlier] != axes[i];
    }
    if (!names_each_once)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "permute must name each axis of %s once",
                             tw_name_arg(b, 0).text);
    return make_permutation(b, axes, result);
}

/* Python's rule: a negative bound counts from the end, and one out of range is clipped. */
static tw_status slice_bound(tw_binder *b, const tw_expr *expr, int64_t size, int64_t step, int64_t *bound) {
    if (expr->kind == TW_EXPR_NONE)
        return TW_OK;
    TW_TRY(tw_integer_of(b, expr, bound));
    const int64_t lowest = step < 0 ? -1 : 0;
    *bound = tw_max(lowest, tw_min(*bound < 0 ? *bound + size : *bound, size + lowest));
    return TW_OK;
}

static tw_status slice_axis(tw_binder *b, const tw_expr *slice, int64_t size, tw_shape *shape,
                            tw_coordinate *at) {
    int64_t step = 1;
    if (slice->args[2]->kind != TW_EXPR_NONE)
        TW_TRY(tw_integer_of(b, slice->args[2], &step));
    if (step == 0)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "a slice's step cannot be zero");
    int64_t start = step > 0 ? 0 : size - 1, stop = step > 0 ? size : -1;
    TW_TRY(slice_bound(b, slice->args[0], size, step, &start));
    TW_TRY(slice_bound(b, slice->args[1], size, step, &stop));
    const int64_t count = tw_ceil_div(tw_max(0, step > 0 ? stop - start : start - stop), tw_abs(step));
    *at = count ? tw_along(shape->rank, count, step, start) : (tw_coordinate){ 0 };
    return push_size(b, shape, count);
}

static tw_status pick_from_axis(tw_binder *b, const tw_expr *item, int axis, tw_coordinate *at) {
    const int64_t size = tw_arg(b, 0)->shape.sizes[axis];
    int64_t index;
    TW_TRY(tw_integer_of(b, item, &index));
    if (index < -size || index >= size)
        return TW_BIND_ERROR(TW_BAD_INDEX, b, "index %" PRId64 " is out of range for axis %d of %s", index,
                             axis, tw_name_arg(b, 0).text);
    at->start = index < 0 ? index + size : index;
    return TW_OK;
}

static tw_status keep_axes(tw_binder *b, int count, int *axis, tw_shape *shape, tw_view *view) {
    for (; count > 0; count--, ++*axis) {
        const int64_t size = tw_arg(b, 0)->shape.sizes[*axis];
        view->at[*axis] = tw_along(shape->rank, size, 1, 0);
        TW_TRY(push_size(b, shape, size));
    }
    return TW_OK;
}

static tw_status bind_index(tw_binder *b, const tw_term **result) {
    const tw_term *value = tw_arg(b, 0);
    int unnamed = (int)value->shape.rank, ellipses = 0, axis = 0;
    for (int i = 1; i < b->expr->arg_count; i++) {
        ellipses += b->expr->args[i]->kind == TW_EXPR_ELLIPSIS;
        unnamed -= b->expr->args[i]->kind < TW_EXPR_NONE;
    }
    if (unnamed < 0 || ellipses > 1)
        return TW_BIND_ERROR(TW_BAD_INDEX, b, "too many %s for %s", unnamed < 0 ? "indices" : "'...'",
                             tw_name_arg(b, 0).text);
    tw_shape shape = { 0 };
    tw_view view = { 0 };
    for (int i = 1; i < b->expr->arg_count; i++) {
        const tw_expr *item = b->expr->args[i];
        if (item->kind == TW_EXPR_NONE)
            TW_TRY(push_size(b, &shape, 1));
        else if (item->kind == TW_EXPR_ELLIPSIS)
            TW_TRY(keep_axes(b, unnamed, &axis, &shape, &view));
        else if (item->kind == TW_EXPR_SLICE)
            TW_TRY(slice_axis(b, item, value->shape.sizes[axis], &shape, &view.at[axis]));
        else
            TW_TRY(pick_from_axis(b, item, axis, &view.at[axis]));
        axis += item->kind < TW_EXPR_NONE;
    }
    TW_TRY(keep_axes(b, (int)value->shape.rank - axis, &axis, &shape, &view));
    return make_view(b, &shape, &view, result);
}

static tw_status bind_reshape(tw_binder *b, const tw_term **result) {
    const int64_t elements = tw_shape_elements(&tw_arg(b, 0)->shape);
    tw_shape asked = { 0 }, shape = { 0 };
    int open_axis = TW_NONE;
    for (int i = 1; i < b->expr->arg_count; i++) {
        int64_t size;
        TW_TRY(tw_integer_of(b, b->expr->args[i], &size));
        if (size < -1 || (size == -1 && open_axis != TW_NONE))
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "reshape's sizes cannot be negative, but for a single -1");
        open_axis = size == -1 ? i - 1 : open_axis;
        TW_TRY(push_size(b, &asked, size));
        TW_TRY(push_size(b, &shape, tw_abs(size)));
    }
    const int64_t named = tw_shape_fits(&shape) ? tw_shape_elements(&shape) : -1;
    if (open_axis == TW_NONE ? named != elements : named <= 0 || elements % named != 0)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "cannot reshape %s to %s", tw_name_arg(b, 0).text,
                             tw_name_shape(&asked).text);
    if (open_axis != TW_NONE)
        shape.sizes[open_axis] = elements / named;
    return tw_make_reshape(b->bound, tw_arg(b, 0), &shape, result);
}

static tw_status bind_cat(tw_binder *b, const tw_term **result) {
    tw_term cat = { TW_OP_CAT, tw_arg(b, 1)->type, tw_arg(b, 1)->shape, b->expr->arg_count - 1 };
    TW_TRY(tw_axis_of(b, b->expr->args[0], 1, &cat.value.integer));
    const int64_t axis = cat.value.integer;
    for (int i = 2; i <= cat.arg_count; i++) {
        const tw_term *piece = tw_arg(b, i);
        tw_shape expected = cat.shape;
        expected.sizes[axis] = piece->shape.sizes[axis];
        if (!tw_shape_equal(&expected, &piece->shape))
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "cannot join %s and %s along axis %" PRId64,
                                 tw_name_arg(b, 1).text, tw_name_arg(b, i).text, axis);
        cat.shape.sizes[axis] += piece->shape.sizes[axis];
        cat.type = cat.type == piece->type ? cat.type : tw_promote(cat.type, piece->type);
    }
    TW_TRY(TW_NEW(b->bound->arena, cat.args, cat.arg_count));
    for (int i = 0; i < cat.arg_count; i++)
        TW_TRY(tw_widen(b->bound, tw_arg(b, i + 1), cat.type, &cat.args[i]));
    return tw_make_term(b->bound, cat, result);
}

tw_status tw_bind_view(tw_binder *b, const tw_term **result) {
    switch (b->expr->kind) {
    case TW_EXPR_SIZE: return bind_size(b, result);
    case TW_EXPR_FLOOR_DIV: return bind_floor_div(b, result);
    case TW_EXPR_INDEX: return bind_index(b, result);
    case TW_EXPR_PERMUTE: return bind_permute(b, result);
    case TW_EXPR_RESHAPE: return bind_reshape(b, result);
    case TW_EXPR_CAT: return bind_cat(b, result);
    default: return bind_transpose(b, result);
    }
}
