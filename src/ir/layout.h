/* Shapes, strides, and views: the maps from one index space to another. */
#pragma once
#include "base/common.h"
#include "tilewright.h"

/* Keeps every byte count and offset far from overflow. */
#define TW_MAX_ELEMENTS (INT64_C(1) << 48)

/* Sizes past the rank are zero, so that equal shapes have equal bytes. */
typedef struct {
    int64_t rank, sizes[TW_MAX_RANK];
} tw_shape;

/* start + step * (the viewer's coordinate along `axis`). A fixed coordinate has step 0 and axis 0. */
typedef struct {
    int64_t axis, step, start;
} tw_coordinate;

/* For each axis of the thing viewed, its coordinate as a function of the viewer's. */
typedef struct {
    tw_coordinate at[TW_MAX_RANK];
} tw_view;

/* Where elements are, counted in elements. */
typedef struct {
    int64_t offset, strides[TW_MAX_RANK];
} tw_layout;

typedef struct {
    char text[TW_MAX_RANK * 21];
} tw_shape_name;

tw_shape tw_shape_of(const tw_tensor *tensor);
bool tw_shape_equal(const tw_shape *a, const tw_shape *b);
/* False if its sizes, zeros aside, multiply to more than TW_MAX_ELEMENTS. */
bool tw_shape_fits(const tw_shape *shape);
int64_t tw_shape_elements(const tw_shape *shape);
/* NumPy's rule. False if the shapes do not go together. */
bool tw_shape_broadcast(const tw_shape *a, const tw_shape *b, tw_shape *result);
/* Such as "128x768", or "scalar". */
tw_shape_name tw_name_shape(const tw_shape *shape);

/* A coordinate that runs along a viewer's axis of `size` elements. */
tw_coordinate tw_along(int64_t axis, int64_t size, int64_t step, int64_t start);
tw_view tw_view_identity(const tw_shape *shape);
/* Views `from` as NumPy broadcasts it to `rank` axes. */
tw_view tw_view_broadcast(const tw_shape *from, int64_t rank);
/* Looks through `near`, and then through `far`. */
tw_view tw_view_compose(const tw_view *far, const tw_view *near);
bool tw_view_equal(const tw_view *a, const tw_view *b);
/* True if the view only reorders axes, or adds and drops axes of size one. Then it has an inverse. */
bool tw_view_invert(const tw_view *view, const tw_shape *viewed, const tw_shape *viewer, tw_view *inverse);

/* Row-major. In every layout, an axis of size one has stride zero. */
tw_layout tw_layout_dense(const tw_shape *shape);
/* Axis 1 goes after the others. */
tw_layout tw_layout_channels_last(const tw_shape *shape);
/* Whether the axis with adjacent elements is C, of N, C, ..., and that differs from row-major. */
bool tw_is_channels_last(const tw_shape *shape, int inner_axis);
tw_layout tw_layout_of(const tw_tensor *tensor);
tw_layout tw_layout_view(const tw_layout *layout, const tw_view *view);
/* The same memory under another shape, in row-major order. False if that needs a copy. */
bool tw_layout_reshape(const tw_layout *layout, const tw_shape *from, const tw_shape *to, tw_layout *result);
