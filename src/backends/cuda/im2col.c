#include "backends/cuda/im2col.h"

#include <string.h>

#include "backends/cuda/driver.h"
#include "backends/cuda/pad.h"

enum { WIDTH = TW_WINDOW_AXES - 1, MOST_STRIDE = 8, FEW_CHANNEL_BYTES = 64, ALIGNMENT = 16 };

static const tw_tensor_info *input_of(const tw_problem *p) { return &p->tensors[p->products[0].a.tensor]; }
static int64_t element_bytes(const tw_problem *p) { return tw_type_size(input_of(p)->type); }
static int64_t line_of(const tw_problem *p) { return TW_TMA_LINE_BYTES / element_bytes(p); }
static bool batches_images(const tw_problem *p) { return p->rank - 2 > (p->window.groups > 1); }

static int64_t image_count(const tw_problem *p) {
    return batches_images(p) ? p->extents[0] : tw_rows(p) / tw_window_pixels(&p->window);
}

static int64_t image_stride(const tw_problem *p) {
    return batches_images(p) ? input_of(p)->strides[0] : p->window.image_stride;
}

/* TMA bounds where a window's first tap may be, from each end of the input. */
static int64_t upper_corner(const tw_window_axis *at) {
    return (at->output - 1) * at->stride - at->padding - (at->input - 1);
}

/* Past a group's channels TMA would read the next one's, unless they end with a line. */
static bool is_in_reach(const tw_problem *p) {
    const tw_window *window = &p->window;
    int64_t strides = image_stride(p);
    for (const tw_window_axis *at = window->axes; at < window->axes + TW_WINDOW_AXES; at++)
        strides |= at->input_stride;
    return p->products[0].a.depth_stride == 1 && input_of(p)->alignment >= ALIGNMENT && strides >= 0 &&
           strides < INT32_MAX && strides * element_bytes(p) % ALIGNMENT == 0 &&
           (window->groups == 1 || window->channels % line_of(p) == 0);
}

/* Few channels would leave most of each line empty, so a whole row of taps is fetched as one tap's channels,
 * from a copy whose rows hold their own padding. Gives that copy's channels, or 0. */
static int64_t merged_channels(const tw_problem *p) {
    const tw_window_axis *width = &p->window.axes[WIDTH];
    int64_t channels = 1;
    while (channels < p->window.channels || channels * width->stride * element_bytes(p) % ALIGNMENT)
        channels *= 2;
    const bool merges = p->window.groups == 1 && width->taps > 1 && width->dilation == 1;
    return merges && channels * element_bytes(p) <= (is_in_reach(p) ? ALIGNMENT : FEW_CHANNEL_BYTES)
               ? channels
               : 0;
}

static bool can_fetch_in_place(const tw_problem *p) { return is_in_reach(p) && !merged_channels(p); }

static tw_padding padded_input(const tw_problem *p) {
    const int64_t merged = merged_channels(p),
                  granule = p->window.groups > 1 ? line_of(p) : ALIGNMENT / element_bytes(p);
    tw_padding padding = { *input_of(p),
                           p->window,
                           p->products[0].a.depth_stride,
                           merged ? merged : tw_round_up(p->window.channels, granule),
                           image_count(p),
                           1 };
    padding.window.image_stride = image_stride(p);
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        tw_window_axis *at = &padding.window.axes[axis];
        const int64_t reach = (at->output - 1) * at->stride + at->taps;
        at->output = merged && axis == WIDTH ? tw_round_up(reach, ALIGNMENT) : at->input;
        at->padding = merged && axis == WIDTH ? at->padding : 0;
    }
    return padding;
}

static tw_padding padded_filter(const tw_problem *p) {
    const tw_operand *b = &p->products[0].b;
    const int64_t merged = merged_channels(p), groups = p->window.groups;
    tw_padding padding = { p->tensors[b->tensor],
                           { .groups = 1, p->window.channels, tw_column_stride(p, b->tensor) },
                           b->depth_stride,
                           merged ? merged : tw_round_up(p->window.channels, line_of(p)),
                           tw_columns(p),
                           groups,
                           groups > 1 ? p->tensors[b->tensor].strides[p->rank - 3] : 0 };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &p->window.axes[axis];
        const int64_t taps = merged && axis == WIDTH ? tw_round_up(at->taps, line_of(p) / merged) : at->taps;
        padding.window.axes[axis] = (tw_window_axis){ at->taps, taps, .input_stride = at->filter_stride };
    }
    return padding;
}

static bool is_matrix_already(const tw_problem *p, const tw_padding *filter) {
    bool is_dense = filter->padded_channels == p->window.channels && filter->channel_stride == 1;
    int64_t elements = p->window.channels;
    for (const tw_window_axis *at = &filter->window.axes[WIDTH]; at >= filter->window.axes; at--) {
        is_dense &= at->output == at->input && (at->input == 1 || at->input_stride == elements);
        elements *= at->input;
    }
    return is_dense && tw_order_of(p, &p->products[0].b, p->rank - 1) == TW_K_ADJACENT;
}

bool tw_can_fetch_windows(const tw_problem *p, tw_offers *offers) {
    const int64_t limit = tw_fetched_axes(p) == 3 ? 16 : 128;
    if (p->products[0].b.decode != TW_AS_STORED)
        return tw_object(offers, "takes a convolution's filter only as it is stored");
    if (p->window.groups > 1 && p->window.channels * element_bytes(p) < FEW_CHANNEL_BYTES)
        return tw_object(offers, "takes groups of at least %d bytes of channels", FEW_CHANNEL_BYTES);
    if (p->invariant)
        return tw_object(offers, "takes no convolutions with invariant=True");
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++)
        if (at->stride > MOST_STRIDE || tw_max(at->padding, tw_abs(upper_corner(at))) >= limit ||
            (at->taps - 1) * at->dilation >= 2 * limit || at->input > INT32_MAX)
            return tw_object(offers,
                             "takes strides up to %d, and windows that reach under %d pixels past an edge",
                             MOST_STRIDE, (int)limit);
    const tw_padding input = padded_input(p), filter = padded_filter(p);
    return ((can_fetch_in_place(p) || tw_can_pad(&input)) && tw_can_pad(&filter)) ||
           tw_object(offers, "copies tensors of under 2^31 elements");
}

static void read_padded_input(tw_problem *p, tw_tensor_info *input, const tw_padding *padding,
                              int64_t merged) {
    tw_window *window = &p->window;
    int64_t elements = window->groups * padding->padded_channels;
    for (int axis = WIDTH; axis >= 0; elements *= padding->window.axes[axis--].output)
        window->axes[axis].input_stride = elements;
    *(batches_images(p) ? &input->strides[0] : &window->image_stride) = elements;
    p->products[0].a.depth_stride = 1;
    window->channels = padding->padded_channels;
    tw_window_axis *width = &window->axes[WIDTH];
    if (merged) {
        window->channels *= width->taps;
        *width =
            (tw_window_axis){ width->output, width->output, 1, 1, 1, .input_stride = width->stride * merged };
    }
}

void tw_prepare_windows(tw_candidate *candidate, tw_offers *offers) {
    const tw_problem *given = candidate->problem;
    const tw_padding input = padded_input(given), filter = padded_filter(given);
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(candidate, offers, &tensors);
    if (!p)
        return;
    tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    p->depth = tw_window_pixels(&filter.window) * filter.padded_channels;
    if (!is_matrix_already(given, &filter)) {
        tensors[b->tensor] = tw_pad(candidate, &filter, offers);
        tensors[b->tensor].strides[p->rank - 1] = p->depth;
        if (p->window.groups > 1)
            tensors[b->tensor].strides[p->rank - 3] = p->depth * tw_columns(p);
        b->depth_stride = 1;
    }
    if (!can_fetch_in_place(given)) {
        tensors[a->tensor] = tw_pad(candidate, &input, offers);
        read_padded_input(p, &tensors[a->tensor], &input, merged_channels(given));
    }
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
    int64_t reach = (image_count(p) - 1) * image_stride(p) + p->window.groups * p->window.channels;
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
        upper[axis] = (int)upper_corner(at);
    }
    extents[1 + axes] = (uint64_t)image_count(p);
    strides[axes] = (uint64_t)(image_stride(p) * element_bytes(p));
    tw_tensor_map encoded;
    TW_TRY(TW_CUDA_CALL(cuTensorMapEncodeIm2col, (struct CUtensorMap_st *)&encoded,
                        tw_map_type(input_of(p)->type, true), (uint32_t)axes + 2, NULL, extents, strides,
                        lower, upper, (uint32_t)line_of(p), (uint32_t)pixels, steps, 0,
                        TW_CU_TENSOR_MAP_SWIZZLE_128B, TW_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 0));
    memcpy(maps->encoded[map], &encoded, sizeof encoded);
    maps->tensors[map] = p->products[0].a.tensor;
    return TW_OK;
}
