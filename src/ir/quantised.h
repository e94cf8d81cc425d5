/* Quantised values. quantised.c writes them out, as terms that any device computes. factor.c also keeps
 * their parts, where they feed a product. */
#pragma once
#include "ir/binder.h"

/* A scale or a zero point. */
typedef struct {
    const tw_term *values; /* a number, or one for each block, in a tensor of q's rank */
    int64_t block[TW_MAX_RANK];
} tw_per_block;

typedef struct {
    const tw_term *q;
    tw_per_block scale, zero;
    tw_type type;
} tw_dequant;

static inline bool tw_varies_along(const tw_per_block *p, int64_t axis) {
    return p->values->shape.sizes[axis] > 1;
}

tw_status tw_bind_unpack(tw_binder *binder, const tw_term **result);
tw_status tw_bind_dequant(tw_binder *binder, const tw_term **result);

/* Checks the arguments of the dequant that is being bound. */
tw_status tw_read_dequant(tw_binder *binder, tw_dequant *dequant);
/* Its values, rounded to `type`. */
tw_status tw_write_out(tw_bound *bound, const tw_dequant *dequant, tw_type type, const tw_term **result);
/* Repeats the values along an axis of `size` elements, so that its blocks are single elements. */
tw_status tw_spread(tw_bound *bound, tw_per_block *p, int64_t axis, int64_t size);
/* The inverse of an unpack into bytes, along an axis of even size. */
tw_status tw_pack_nibbles(tw_bound *bound, const tw_term *nibbles, int64_t axis, bool are_signed,
                          const tw_term **result);

/* An operand, ready for its product. */
typedef struct {
    const tw_term *whole;
    /* If it is 8-bit elements, less any zero in i32, times a scale, and those two are the same along the
     * depth, these. Otherwise NULL. */
    const tw_term *elements, *zero, *scale;
} tw_factor;

/* How a product sees its argument. */
typedef struct {
    int arg;
    tw_type type;
    tw_shape shape;
    tw_view view; /* the argument's coordinates, from those of `shape` */
    int64_t line_axis, depth_axis;
    bool has_taps; /* it is a convolution's, so the axes after those two are depth as well */
} tw_factor_form;

/* Sets the types in which the first two arguments enter a product, and gives the type of the result. */
tw_status tw_type_factors(tw_binder *binder, const char *name, tw_factor_form forms[2], tw_type *result);
tw_status tw_make_factor(tw_binder *binder, const tw_factor_form *form, tw_factor *factor);
/* `product` lacks only its arguments. Each factor's scale must broadcast to its shape. */
tw_status tw_multiply_factors(tw_bound *bound, tw_term product, const tw_factor factors[2], int64_t depth,
                              const tw_term **result);
