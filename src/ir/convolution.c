/* Checks a convolution's geometry, and binds it as a product that reads through a window. */
#include <inttypes.h>

#include "ir/quantised.h"

enum { X, W, BIAS, STRIDE, PADDING, DILATION, GROUPS };
enum { FIRST_SPATIAL = 2 }; /* after N and C, or a filter's output and input channels */

static const char *name_of(const tw_window *window) {
    static const char *const names[TW_WINDOW_AXES] = { "conv1d", "conv2d", "conv3d" };
    return names[window->rank - 1];
}

static tw_status read_number(tw_binder *b, const tw_expr *expr, const char *name, int64_t least,
                             int64_t *value) {
    TW_TRY(tw_integer_of(b, expr, value));
    if (*value < least || *value > INT32_MAX)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "%s must be from %" PRId64 " to 2^31 - 1, but is %" PRId64,
                             name, least, *value);
    return TW_OK;
}

/* What an argument that is one for all axes, or a tuple with one for each, says of this axis. */
static tw_status item_for(tw_binder *b, int arg, const char *name, int axis, const tw_expr **item) {
    const tw_expr *expr = b->expr->args[arg];
    const int64_t rank = tw_arg(b, X)->shape.rank - FIRST_SPATIAL;
    const bool is_lone_pair = arg == PADDING && rank == 1 && tw_item_count(expr) == 2;
    if (expr->kind == TW_EXPR_TUPLE && expr->arg_count != rank && !is_lone_pair)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "%s has %d items, but there are %" PRId64 " spatial axes", name,
                             expr->arg_count, rank);
    *item = is_lone_pair ? expr : tw_item(expr, axis);
    return TW_OK;
}

static tw_status read_step(tw_binder *b, int arg, const char *name, int axis, int64_t *step) {
    const tw_expr *item;
    TW_TRY(item_for(b, arg, name, axis, &item));
    return read_number(b, item, name, 1, step);
}

/* `span` is how far the filter reaches. */
static tw_status read_padding(tw_binder *b, int axis, int64_t span, tw_window_axis *at, int64_t *after) {
    const tw_expr *item;
    TW_TRY(item_for(b, PADDING, "padding", axis, &item));
    if (item->kind == TW_EXPR_SAME) {
        const int64_t both =
            tw_max(0, (tw_ceil_div(at->input, at->stride) - 1) * at->stride + span - at->input);
        at->padding = both / 2;
        *after = both - at->padding;
        return TW_OK;
    }
    if (item->kind == TW_EXPR_TUPLE && item->arg_count != 2)
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "an axis's padding is a number or (before, after), but has %d items",
                             item->arg_count);
    TW_TRY(read_number(b, tw_item(item, 0), "padding", 0, &at->padding));
    return read_number(b, tw_item(item, 1), "padding", 0, after);
}

static tw_status read_axis(tw_binder *b, int axis, tw_window_axis *at) {
    at->input = tw_arg(b, X)->shape.sizes[FIRST_SPATIAL + axis];
    at->taps = tw_arg(b, W)->shape.sizes[FIRST_SPATIAL + axis];
    TW_TRY(read_step(b, STRIDE, "stride", axis, &at->stride));
    TW_TRY(read_step(b, DILATION, "dilation", axis, &at->dilation));
    if (at->taps < 1 || at->taps > INT32_MAX)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "the filter, %s, needs from 1 to 2^31 - 1 taps along axis %d",
                             tw_name_arg(b, W).text, FIRST_SPATIAL + axis);
    const int64_t span = (at->taps - 1) * at->dilation + 1;
    int64_t after;
    TW_TRY(read_padding(b, axis, span, at, &after));
    const int64_t padded = at->padding + at->input + after;
    if (span > padded)
        return TW_BIND_ERROR(
            TW_BAD_VALUE, b,
            "along axis %d, the filter %s spans %" PRId64 ", but %s has only %" PRId64 " with its padding",
            FIRST_SPATIAL + axis, tw_name_arg(b, W).text, span, tw_name_arg(b, X).text, padded);
    at->output = (padded - span) / at->stride + 1;
    return TW_OK;
}

static tw_status read_groups(tw_binder *b, tw_window *window) {
    const int64_t counts[] = { [X] = tw_arg(b, X)->shape.sizes[1], [W] = tw_arg(b, W)->shape.sizes[0] };
    TW_TRY(read_number(b, b->expr->args[GROUPS], "groups", 1, &window->groups));
    for (int arg = X; arg <= W; arg++)
        if (counts[arg] % window->groups != 0)
            return TW_BIND_ERROR(
                TW_BAD_VALUE, b, "%" PRId64 " groups do not divide the %" PRId64 " %schannels of %s",
                window->groups, counts[arg], arg == W ? "output " : "", tw_name_arg(b, arg).text);
    window->channels = counts[X] / window->groups;
    if (window->channels != tw_arg(b, W)->shape.sizes[1])
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "with groups=%" PRId64 ", %s has %" PRId64
                             " channels in a group, but the filter %s "
                             "takes %" PRId64,
                             window->groups, tw_name_arg(b, X).text, window->channels, tw_name_arg(b, W).text,
                             tw_arg(b, W)->shape.sizes[1]);
    return TW_OK;
}

/* `shape` is the result's. */
static tw_status read_window(tw_binder *b, tw_window *window, tw_shape *shape) {
    *window = (tw_window){ .rank = b->expr->kind - TW_EXPR_CONV1D + 1 };
    for (int arg = X; arg <= W; arg++)
        if (tw_arg(b, arg)->shape.rank != FIRST_SPATIAL + window->rank)
            return TW_BIND_ERROR(TW_BAD_VALUE, b, "%s needs %s and %" PRId64 " more axes, but is given %s",
                                 name_of(window), arg == X ? "an input with N, C" : "a filter with O, C",
                                 window->rank, tw_name_arg(b, arg).text);
    TW_TRY(read_groups(b, window));
    *shape = (tw_shape){ FIRST_SPATIAL, { tw_arg(b, X)->shape.sizes[0], tw_arg(b, W)->shape.sizes[0] } };
    for (int i = 0; i < TW_WINDOW_AXES; i++) {
        const int axis = i - (TW_WINDOW_AXES - (int)window->rank);
        window->axes[i] = (tw_window_axis){ .input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1 };
        if (axis < 0)
            continue;
        TW_TRY(read_axis(b, axis, &window->axes[i]));
        shape->sizes[shape->rank++] = window->axes[i].output;
    }
    return TW_OK;
}

/* Lays a value for each output channel, or one for all, along the result's channels. */
static tw_status along_channels(tw_bound *bound, const tw_shape *result, const tw_term **values) {
    tw_shape shape = { result->rank };
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = axis == 1 ? tw_shape_elements(&(*values)->shape) : 1;
    return (*values)->is_number ? TW_OK : tw_make_reshape(bound, *values, &shape, values);
}

static tw_status add_bias(tw_binder *b, const tw_term **result) {
    const tw_term *bias = tw_arg(b, BIAS);
    const int64_t channels = (*result)->shape.sizes[1];
    if (!bias)
        return TW_OK;
    if (!tw_shape_equal(&bias->shape, &(tw_shape){ 1, { channels } }))
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "the bias must be a vector of %" PRId64 ", but is %s", channels,
                             tw_name_arg(b, BIAS).text);
    const tw_type type = tw_promote((*result)->type, bias->type);
    TW_TRY(tw_widen(b->bound, *result, type, result));
    TW_TRY(tw_widen(b->bound, bias, type, &bias));
    TW_TRY(along_channels(b->bound, &(*result)->shape, &bias));
    return tw_make_binary(b->bound, TW_OP_ADD, type, *result, bias, result);
}

tw_status tw_bind_convolution(tw_binder *b, const tw_term **result) {
    tw_window window;
    tw_term product = { TW_OP_PRODUCT, .window = &window };
    TW_TRY(read_window(b, &window, &product.shape));
    tw_factor_form forms[2];
    for (int arg = X; arg <= W; arg++) {
        const tw_shape *shape = &tw_arg(b, arg)->shape;
        forms[arg] = (tw_factor_form){ arg, .shape = *shape, .view = tw_view_identity(shape), .depth_axis = 1,
                                       .has_taps = true };
    }
    TW_TRY(tw_type_factors(b, name_of(&window), forms, &product.type));
    tw_factor factors[2];
    for (int arg = X; arg <= W; arg++)
        TW_TRY(tw_make_factor(b, &forms[arg], &factors[arg]));
    if (factors[W].scale)
        TW_TRY(along_channels(b->bound, &product.shape, &factors[W].scale));
    const bool has_terms = tw_shape_elements(&forms[X].shape) > 0;
    TW_TRY(tw_multiply_factors(b->bound, product, factors, has_terms ? tw_window_depth(&window) : 0, result));
    return add_bias(b, result);
}
