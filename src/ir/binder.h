/* What the rules for each kind of expression share. */
#pragma once
#include "ir/term.h"

typedef struct {
    tw_bound *bound;
    const tw_expr *expr;   /* the one being bound */
    const tw_term **terms; /* of the expressions before it, by id */
    const tw_view **views; /* by id, of those that only view their first argument */
} tw_binder;

typedef struct {
    char text[320];
} tw_arg_name;

#define TW_BIND_ERROR(status, binder, ...) \
    TW_FAIL_AT(status, (binder)->bound->graph, (binder)->expr->position, __VA_ARGS__)

static inline const tw_term *tw_arg(const tw_binder *binder, int index) {
    return binder->terms[binder->expr->args[index]->id];
}

/* An argument as messages quote it: "w.T (f32 768x3072)". */
tw_arg_name tw_name_arg(const tw_binder *binder, int index);

/* An axis, index or size. One that is clipped is still out of range, and is refused without overflowing. */
tw_status tw_integer_of(tw_binder *binder, const tw_expr *expr, int64_t *value);
/* An axis of the tensor that is argument `of`. Negative ones count from the end. */
tw_status tw_axis_of(tw_binder *binder, const tw_expr *expr, int of, int64_t *axis);

tw_status tw_bind_convolution(tw_binder *binder, const tw_term **result);
tw_status tw_bind_grouped(tw_binder *binder, const tw_term **result);
tw_status tw_bind_lookup(tw_binder *binder, const tw_term **result);
tw_status tw_bind_reduction(tw_binder *binder, const tw_term **result);

/* Binds a size, a floor division, a transpose, an index, a permute, a reshape or a cat. */
tw_status tw_bind_view(tw_binder *binder, const tw_term **result);
