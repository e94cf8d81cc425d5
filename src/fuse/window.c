/* Turns the axes of a convolution's result, N, O and the spatial ones, into those of a problem. */
#include "fuse/cutter.h"

enum { IMAGES, PIXELS, GROUPS, COLUMNS, FOLDED_RANK };

static tw_shape folded_shape(const tw_shape *shape, int64_t groups) {
    const int64_t images = shape->sizes[0], channels = shape->sizes[1];
    return (tw_shape){
        FOLDED_RANK, { images, tw_shape_elements(shape) / (images * channels), groups, channels / groups }
    };
}

static bool fold(const tw_shape *shape, int64_t groups, const int64_t *strides, tw_layout *folded) {
    const tw_shape to = folded_shape(shape, groups);
    tw_shape from = { shape->rank };
    tw_layout layout = { 0 };
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t place = axis == 0 ? 0 : axis == 1 ? shape->rank - 1 : axis - 1;
        from.sizes[place] = shape->sizes[axis];
        layout.strides[place] = strides[axis];
    }
    return tw_layout_reshape(&layout, &from, &to, folded);
}

bool tw_pixels_fold(const tw_shape *shape, const int64_t *strides) {
    return fold(shape, 1, strides, &(tw_layout){ 0 });
}

/* With one tap that is never in the padding, the input is a matrix if its pixels are evenly spaced. */
static bool fold_as_matrix(const tw_window *window, const tw_shape *shape, tw_layout *input) {
    int64_t strides[TW_MAX_RANK] = { input->strides[IMAGES] };
    for (int axis = 0; axis < window->rank; axis++) {
        const tw_window_axis *at = &window->axes[TW_WINDOW_AXES - window->rank + axis];
        if (at->taps > 1 || at->padding > 0 || (at->output - 1) * at->stride >= at->input)
            return false;
        strides[2 + axis] = at->output > 1 ? at->stride * at->input_stride : 0;
    }
    return fold(shape, window->groups, strides, input);
}

/* Keeps these of the folded axes, in this order. */
static void arrange(tw_problem *p, tw_tensor_info *tensors, const tw_shape *shape, const tw_layout *layouts,
                    const int *axes, int count) {
    p->rank = count;
    for (int axis = 0; axis < TW_MAX_RANK; axis++) {
        p->extents[axis] = axis < count ? shape->sizes[axes[axis]] : 0;
        for (int t = 0; t < p->tensor_count; t++)
            tensors[t].strides[axis] = axis < count ? layouts[t].strides[axes[axis]] : 0;
    }
}

/* The window finds the input's images, so only the other tensors must run on from one image to the next. */
static bool try_folding_images(tw_problem *p, tw_shape *shape, tw_layout *layouts) {
    const int input = p->products[0].a.tensor;
    const int64_t pixels = shape->sizes[PIXELS];
    for (int t = 0; t < p->tensor_count && pixels > 1 && shape->sizes[IMAGES] > 1; t++)
        if (t != input && layouts[t].strides[IMAGES] != pixels * layouts[t].strides[PIXELS])
            return false;
    for (int t = 0; t < p->tensor_count && pixels == 1; t++)
        layouts[t].strides[PIXELS] = t == input ? 0 : layouts[t].strides[IMAGES];
    p->window.image_stride = layouts[input].strides[IMAGES];
    shape->sizes[PIXELS] *= shape->sizes[IMAGES];
    return true;
}

static void arrange_windowed(tw_problem *p, tw_tensor_info *tensors, tw_shape shape, tw_layout *layouts) {
    int axes[FOLDED_RANK], count = 0;
    if (!try_folding_images(p, &shape, layouts))
        axes[count++] = IMAGES;
    if (p->window.groups > 1)
        axes[count++] = GROUPS;
    axes[count++] = PIXELS;
    axes[count++] = COLUMNS;
    arrange(p, tensors, &shape, layouts, axes, count);
    p->products[0].a.fetch = TW_WINDOWED;
}

bool tw_fold_window(tw_problem *p, tw_tensor_info *tensors, const tw_shape *shape) {
    const tw_window window = p->window;
    const tw_shape folded = folded_shape(shape, window.groups);
    tw_layout layouts[TW_MAX_TENSORS];
    for (int t = 0; t < p->tensor_count; t++)
        if (!fold(shape, window.groups, tensors[t].strides, &layouts[t]))
            return false;
    tw_operand *a = &p->products[0].a;
    /* Being a matrix depends on strides, and brings other solvers, with other orders of summation. */
    const bool is_matrix = !p->invariant && fold_as_matrix(&window, shape, &layouts[a->tensor]);
    layouts[a->tensor].strides[GROUPS] = window.groups > 1 ? window.channels * a->depth_stride : 0;
    a->depth_stride = window.channels > 1 ? a->depth_stride : 0;
    if (!is_matrix) {
        arrange_windowed(p, tensors, folded, layouts);
        return true;
    }
    p->window = (tw_window){ 0 };
    arrange(p, tensors, &folded, layouts, (const int[]){ GROUPS, IMAGES, PIXELS, COLUMNS }, FOLDED_RANK);
    tw_simplify_axes(p, tensors);
    return true;
}
