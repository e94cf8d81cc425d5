#include "backends/cuda/windows.h"

#include "backends/cuda/layer.h"
#include "backends/cuda/pad.h"
#include "backends/cuda/tma.h"

enum { WIDTH = TW_WINDOW_AXES - 1, WIDEST_ALIGNMENT = 16 };

static const tw_tensor_info *input_of(const tw_problem *p) { return &p->tensors[p->products[0].a.tensor]; }
static int64_t element_bytes(const tw_problem *p) { return tw_type_size(input_of(p)->type); }
static int64_t alignment_of(int line_bytes) { return tw_min(line_bytes, WIDEST_ALIGNMENT); }
static bool batches_images(const tw_problem *p) { return p->rank - 2 > (p->window.groups > 1); }

int64_t tw_image_count(const tw_problem *p) {
    return batches_images(p) ? p->extents[0] : tw_rows(p) / tw_window_pixels(&p->window);
}

int64_t tw_image_stride(const tw_problem *p) {
    return batches_images(p) ? input_of(p)->strides[0] : p->window.image_stride;
}

/* Past a group's channels a fetch would read the next one's, unless they end with a line. */
static bool is_in_reach(const tw_problem *p, int line_bytes) {
    const tw_window *window = &p->window;
    int64_t strides = tw_image_stride(p);
    for (const tw_window_axis *at = window->axes; at < window->axes + TW_WINDOW_AXES; at++)
        strides |= at->input_stride;
    return p->products[0].a.depth_stride == 1 && input_of(p)->alignment >= alignment_of(line_bytes) &&
           strides >= 0 && strides < INT32_MAX &&
           strides * element_bytes(p) % alignment_of(line_bytes) == 0 &&
           (window->groups == 1 || window->channels * element_bytes(p) % line_bytes == 0);
}

/* Few channels would leave most of each line empty, so a whole row of taps is fetched as one tap's channels,
 * from a copy whose rows hold their own padding. Gives that copy's channels, or 0. */
static int64_t merged_channels(const tw_problem *p, int line_bytes) {
    const tw_window_axis *width = &p->window.axes[WIDTH];
    int64_t channels = 1;
    while (channels < p->window.channels ||
           channels * width->stride * element_bytes(p) % alignment_of(line_bytes))
        channels *= 2;
    const bool merges = p->window.groups == 1 && width->taps > 1 && width->dilation == 1;
    const int64_t few_bytes =
        tw_min(line_bytes / 2, is_in_reach(p, line_bytes) ? WIDEST_ALIGNMENT : line_bytes);
    return merges && channels * element_bytes(p) <= few_bytes ? channels : 0;
}

static bool can_fetch_in_place(const tw_problem *p, int line_bytes) {
    return is_in_reach(p, line_bytes) && !merged_channels(p, line_bytes);
}

static tw_padding padded_input(const tw_problem *p, int line_bytes) {
    const int64_t merged = merged_channels(p, line_bytes),
                  granule = (p->window.groups > 1 ? line_bytes : alignment_of(line_bytes)) / element_bytes(p);
    tw_padding padding = { *input_of(p),         p->window,
                           tw_channel_stride(p), merged ? merged : tw_round_up(p->window.channels, granule),
                           tw_image_count(p),    1 };
    padding.window.image_stride = tw_image_stride(p);
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        tw_window_axis *at = &padding.window.axes[axis];
        const int64_t reach = (at->output - 1) * at->stride + at->taps;
        at->output = merged && axis == WIDTH ? tw_round_up(reach, WIDEST_ALIGNMENT) : at->input;
        at->padding = merged && axis == WIDTH ? at->padding : 0;
    }
    return padding;
}

static tw_padding padded_filter(const tw_problem *p, int line_bytes) {
    const tw_operand *b = &p->products[0].b;
    const int64_t merged = merged_channels(p, line_bytes), groups = p->window.groups,
                  line = line_bytes / element_bytes(p);
    tw_padding padding = { p->tensors[b->tensor],
                           { .groups = 1, p->window.channels, tw_column_stride(p, b->tensor) },
                           b->depth_stride,
                           merged ? merged : tw_round_up(p->window.channels, line),
                           tw_columns(p),
                           groups,
                           groups > 1 ? p->tensors[b->tensor].strides[p->rank - 3] : 0 };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &p->window.axes[axis];
        const int64_t taps = merged && axis == WIDTH ? tw_round_up(at->taps, line / merged) : at->taps;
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

bool tw_can_prepare_windows(const tw_problem *p, int line_bytes, tw_offers *offers) {
    if (p->products[0].b.decode != TW_AS_STORED)
        return tw_object(offers, "takes a convolution's filter only as it is stored");
    if (p->invariant)
        return tw_object(offers, "takes no convolutions with invariant=True");
    const tw_padding input = padded_input(p, line_bytes), filter = padded_filter(p, line_bytes);
    return ((can_fetch_in_place(p, line_bytes) || tw_can_pad(&input)) && tw_can_pad(&filter)) ||
           tw_object(offers, "copies tensors of under 2^31 elements");
}

static void read_padded_input(tw_problem *p, tw_tensor_info *input, const tw_padding *padding,
                              int64_t merged) {
    tw_window *window = &p->window;
    int64_t elements = window->groups * padding->padded_channels;
    for (int axis = WIDTH; axis >= 0; elements *= padding->window.axes[axis--].output)
        window->axes[axis].input_stride = elements;
    *(batches_images(p) ? &input->strides[0] : &window->image_stride) = elements;
    if (window->groups > 1)
        input->strides[p->rank - 3] = padding->padded_channels;
    p->products[0].a.depth_stride = 1;
    window->channels = padding->padded_channels;
    tw_window_axis *width = &window->axes[WIDTH];
    if (merged) {
        window->channels *= width->taps;
        *width =
            (tw_window_axis){ width->output, width->output, 1, 1, 1, .input_stride = width->stride * merged };
    }
}

void tw_prepare_windows(tw_candidate *candidate, int line_bytes, tw_offers *offers) {
    const tw_problem *given = candidate->problem;
    const tw_padding input = padded_input(given, line_bytes), filter = padded_filter(given, line_bytes);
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
    if (!can_fetch_in_place(given, line_bytes)) {
        tensors[a->tensor] = tw_pad(candidate, &input, offers);
        read_padded_input(p, &tensors[a->tensor], &input, merged_channels(given, line_bytes));
    }
}
