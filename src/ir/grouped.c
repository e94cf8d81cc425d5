/* Binds grouped_matmul: a product with a third argument, which says where each group's rows end. */
#include <inttypes.h>

#include "ir/quantised.h"

enum { X, W, OFFSETS };

static tw_status check_arguments(tw_binder *b) {
    const tw_shape *x = &tw_arg(b, X)->shape, *w = &tw_arg(b, W)->shape;
    const tw_term *offsets = tw_arg(b, OFFSETS);
    if (x->rank != 2 || w->rank != 3)
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "grouped_matmul multiplies M x K by G x K x N, but is given %s and %s",
                             tw_name_arg(b, X).text, tw_name_arg(b, W).text);
    if (x->sizes[1] != w->sizes[1])
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "cannot multiply %s by %s: the inner sizes, %" PRId64 " and %" PRId64 ", differ",
                             tw_name_arg(b, X).text, tw_name_arg(b, W).text, x->sizes[1], w->sizes[1]);
    if (offsets->type != TW_I32 && offsets->type != TW_I64)
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "grouped_matmul's offsets are i32 or i64, but it is given %s",
                             tw_name_arg(b, OFFSETS).text);
    if (offsets->shape.rank != 1 || offsets->shape.sizes[0] != w->sizes[0])
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "grouped_matmul needs an offset for each of the %" PRId64
                             " groups of %s, but is given %s",
                             w->sizes[0], tw_name_arg(b, W).text, tw_name_arg(b, OFFSETS).text);
    return TW_OK;
}

/* A scale never waits for the epilogue, where a row's group is no longer known. */
tw_status tw_bind_grouped(tw_binder *b, const tw_term **result) {
    TW_TRY(check_arguments(b));
    const tw_shape *x = &tw_arg(b, X)->shape, *w = &tw_arg(b, W)->shape;
    tw_factor_form forms[] = {
        { X, .shape = *x, .view = tw_view_identity(x), .line_axis = 0, .depth_axis = 1 },
        { W, .shape = *w, .view = tw_view_identity(w), .line_axis = 2, .depth_axis = 1 },
    };
    const tw_term *args[] = { [TW_OFFSETS_ARG] = tw_arg(b, OFFSETS) };
    tw_term product = { TW_OP_PRODUCT, .shape = { 2, { x->sizes[0], w->sizes[2] } }, TW_COUNT(args), args };
    TW_TRY(tw_type_factors(b, "grouped_matmul", forms, &product.type));
    if (tw_shape_elements(w) == 0)
        return tw_make_zeros(b->bound, product.type, &product.shape, result);
    for (int side = 0; side < 2; side++) {
        tw_factor factor;
        TW_TRY(tw_make_factor(b, &forms[side], &factor));
        args[side] = factor.whole;
    }
    return tw_make_term(b->bound, product, result);
}
