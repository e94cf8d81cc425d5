#include "ir/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

tw_shape tw_shape_of(const tw_tensor *tensor) {
    tw_shape shape = { .rank = tensor->rank };
    for (int i = 0; i < tensor->rank; i++)
        shape.sizes[i] = tensor->sizes[i];
    return shape;
}

bool tw_shape_equal(const tw_shape *a, const tw_shape *b) { return memcmp(a, b, sizeof *a) == 0; }

bool tw_shape_fits(const tw_shape *shape) {
    double elements = 1;
    for (int i = 0; i < shape->rank; i++)
        elements *= (double)tw_max(shape->sizes[i], 1);
    return elements <= (double)TW_MAX_ELEMENTS;
}

int64_t tw_shape_elements(const tw_shape *shape) {
    int64_t elements = 1;
    for (int i = 0; i < shape->rank; i++)
        elements *= shape->sizes[i];
    return elements;
}

static int64_t size_from_end(const tw_shape *shape, int64_t back) {
    return back <= shape->rank ? shape->sizes[shape->rank - back] : 1;
}

bool tw_shape_broadcast(const tw_shape *a, const tw_shape *b, tw_shape *result) {
    tw_shape both = { .rank = tw_max(a->rank, b->rank) };
    for (int64_t back = 1; back <= both.rank; back++) {
        const int64_t x = size_from_end(a, back), y = size_from_end(b, back);
        if (x != y && x != 1 && y != 1)
            return false;
        both.sizes[both.rank - back] = x == 1 ? y : x;
    }
    *result = both;
    return true;
}

tw_shape_name tw_name_shape(const tw_shape *shape) {
    tw_shape_name name = { "scalar" };
    size_t used = 0;
    for (int i = 0; i < shape->rank; i++)
        used += (size_t)snprintf(name.text + used, sizeof name.text - used, "%s%" PRId64, i ? "x" : "",
                                 shape->sizes[i]);
    return name;
}

tw_coordinate tw_along(int64_t axis, int64_t size, int64_t step, int64_t start) {
    return size == 1 ? (tw_coordinate){ .start = start } : (tw_coordinate){ axis, step, start };
}

tw_view tw_view_identity(const tw_shape *shape) { return tw_view_broadcast(shape, shape->rank); }

tw_view tw_view_broadcast(const tw_shape *from, int64_t rank) {
    tw_view view = { 0 };
    for (int i = 0; i < from->rank; i++)
        view.at[i] = tw_along(rank - from->rank + i, from->sizes[i], 1, 0);
    return view;
}

tw_view tw_view_compose(const tw_view *far, const tw_view *near) {
    tw_view view;
    for (int i = 0; i < TW_MAX_RANK; i++) {
        const tw_coordinate outer = far->at[i], inner = near->at[outer.axis];
        const int64_t step = outer.step * inner.step;
        view.at[i] = (tw_coordinate){ step ? inner.axis : 0, step, outer.start + outer.step * inner.start };
    }
    return view;
}

bool tw_view_equal(const tw_view *a, const tw_view *b) { return memcmp(a, b, sizeof *a) == 0; }

bool tw_view_invert(const tw_view *view, const tw_shape *viewed, const tw_shape *viewer, tw_view *inverse) {
    *inverse = (tw_view){ 0 };
    for (int i = 0; i < viewed->rank; i++) {
        const tw_coordinate at = view->at[i];
        if (viewed->sizes[i] == 1)
            continue;
        if (at.step != 1 || viewer->sizes[at.axis] != viewed->sizes[i])
            return false;
        inverse->at[at.axis] = (tw_coordinate){ .axis = i, .step = 1 };
    }
    return tw_shape_elements(viewed) == tw_shape_elements(viewer);
}

tw_layout tw_layout_dense(const tw_shape *shape) {
    tw_layout layout = { 0 };
    for (int64_t i = shape->rank - 1, stride = 1; i >= 0; stride *= shape->sizes[i--])
        layout.strides[i] = shape->sizes[i] > 1 ? stride : 0;
    return layout;
}

tw_layout tw_layout_channels_last(const tw_shape *shape) {
    tw_layout layout = tw_layout_dense(shape);
    for (int axis = 2; axis < shape->rank; axis++)
        layout.strides[axis] *= shape->sizes[1];
    layout.strides[1] = shape->sizes[1] > 1;
    return layout;
}

bool tw_is_channels_last(const tw_shape *shape, int inner_axis) {
    for (int axis = 2; axis < shape->rank && inner_axis == 1; axis++)
        if (shape->sizes[axis] > 1)
            return true;
    return false;
}

tw_layout tw_layout_of(const tw_tensor *tensor) {
    tw_layout layout = { 0 };
    for (int i = 0; i < tensor->rank; i++)
        layout.strides[i] = tensor->sizes[i] > 1 ? tensor->strides[i] : 0;
    return layout;
}

tw_layout tw_layout_view(const tw_layout *layout, const tw_view *view) {
    tw_layout result = { .offset = layout->offset };
    for (int i = 0; i < TW_MAX_RANK; i++) {
        result.offset += view->at[i].start * layout->strides[i];
        result.strides[view->at[i].axis] += view->at[i].step * layout->strides[i];
    }
    return result;
}

/* From the last axis back, old axes join into an evenly spaced run, and new axes are cut from it. */
bool tw_layout_reshape(const tw_layout *layout, const tw_shape *from, const tw_shape *to, tw_layout *result) {
    tw_layout reshaped = { .offset = layout->offset };
    int64_t old = from->rank - 1, run = 1, stride = 0;
    for (int64_t i = to->rank - 1; i >= 0; i--) {
        const int64_t size = to->sizes[i];
        if (size <= 1)
            continue;
        for (; run % size != 0 && old >= 0; old--) {
            if (run == 1)
                stride = layout->strides[old];
            else if (from->sizes[old] > 1 && layout->strides[old] != stride * run)
                return false;
            run *= from->sizes[old];
        }
        reshaped.strides[i] = stride;
        stride *= size;
        run /= size;
    }
    *result = reshaped;
    return true;
}
