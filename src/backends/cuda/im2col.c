#include "backends/cuda/im2col.h"

#include <string.h>

#include "backends/cuda/driver.h"

enum { WIDTH = TW_WINDOW_AXES - 1, MOST_STRIDE = 8, LEAST_GROUP_BYTES = 64 };

static tw_type type_of(const tw_problem *p) { return p->tensors[p->products[0].a.tensor].type; }
static int64_t element_bytes(const tw_problem *p) { return tw_type_size(type_of(p)); }
static int64_t line_of(const tw_problem *p) { return TW_TMA_LINE_BYTES / element_bytes(p); }

/* TMA bounds where a window's first tap may be, from each end of the input. */
bool tw_can_fetch_windows(const tw_problem *p, tw_offers *offers) {
    const int64_t limit = tw_fetched_axes(p) == 3 ? 16 : 128;
    if (p->window.groups > 1 && p->window.channels * element_bytes(p) < LEAST_GROUP_BYTES)
        return tw_object(offers, "takes groups of at least %d bytes of channels", LEAST_GROUP_BYTES);
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++)
        if (at->stride > MOST_STRIDE || tw_max(at->padding, tw_abs(tw_upper_corner(at))) >= limit ||
            (at->taps - 1) * at->dilation >= 2 * limit || at->input > INT32_MAX)
            return tw_object(offers,
                             "takes strides up to %d, and windows that reach under %d pixels past an edge",
                             MOST_STRIDE, (int)limit);
    return tw_can_prepare_windows(p, TW_TMA_LINE_BYTES, offers);
}

tw_window_argument tw_window_argument_of(const tw_problem *p) {
    tw_window_argument window = { .channels = (int)tw_round_up(p->window.channels, line_of(p)),
                                  .has_groups = p->window.groups > 1 };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &p->window.axes[WIDTH - axis];
        window.outputs[axis] = (unsigned)at->output;
        window.taps[axis] = (unsigned)at->taps;
        window.strides[axis] = (int)at->stride;
        window.dilations[axis] = (int)at->dilation;
        window.paddings[axis] = (int)at->padding;
    }
    return window;
}

int64_t tw_window_reach(const tw_problem *p) {
    int64_t reach = (tw_image_count(p) - 1) * tw_image_stride(p) + p->window.groups * p->window.channels;
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++)
        reach += (at->input - 1) * at->input_stride;
    return reach;
}

/* The corners go width first, though cuda.h lists them the other way round. */
tw_status tw_encode_window_map(tw_map_list *maps, int map, const tw_problem *p, int pixels) {
    const int axes = tw_fetched_axes(p);
    uint64_t extents[5] = { (uint64_t)(p->window.groups * p->window.channels) }, strides[4];
    uint32_t steps[5] = { 1, 1, 1, 1, 1 };
    int lower[TW_WINDOW_AXES], upper[TW_WINDOW_AXES];
    for (int axis = 0; axis < axes; axis++) {
        const tw_window_axis *at = &p->window.axes[WIDTH - axis];
        extents[1 + axis] = (uint64_t)at->input;
        strides[axis] = (uint64_t)(at->input_stride * element_bytes(p));
        steps[1 + axis] = (uint32_t)at->stride;
        lower[axis] = (int)-at->padding;
        upper[axis] = (int)tw_upper_corner(at);
    }
    extents[1 + axes] = (uint64_t)tw_image_count(p);
    strides[axes] = (uint64_t)(tw_image_stride(p) * element_bytes(p));
    tw_tensor_map encoded;
    TW_TRY(TW_CUDA_CALL(cuTensorMapEncodeIm2col, (struct CUtensorMap_st *)&encoded,
                        tw_map_type(type_of(p), true), (uint32_t)axes + 2, NULL, extents, strides, lower,
                        upper, (uint32_t)line_of(p), (uint32_t)pixels, steps, 0,
                        TW_CU_TENSOR_MAP_SWIZZLE_128B, TW_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 0));
    memcpy(maps->encoded[map], &encoded, sizeof encoded);
    maps->tensors[map] = p->products[0].a.tensor;
    return TW_OK;
}
