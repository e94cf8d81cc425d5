#include "backends/cuda/layer.h"

#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

bool tw_require_convolution(const tw_problem *p, tw_offers *offers) {
    if (!tw_is_windowed(p))
        return tw_object(offers, "takes only convolutions");
    if (p->products[0].b.decode != TW_AS_STORED)
        return tw_object(offers, "takes only filters as they are stored");
    return true;
}

static bool has_image_axis(const tw_problem *p) { return p->rank > 2 + (p->window.groups > 1); }

static int64_t group_stride(const tw_problem *p, int tensor) {
    return p->window.groups > 1 ? p->tensors[tensor].strides[p->rank - 3] : 0;
}

int64_t tw_channel_stride(const tw_problem *p) {
    const tw_operand *a = &p->products[0].a;
    return p->window.channels > 1 ? a->depth_stride : group_stride(p, a->tensor);
}

/* The groups and the columns were cut from one axis, so they always join again. */
static tw_tensor_info view_tensor(const tw_problem *p, int tensor, const int64_t *extents) {
    const bool is_input = tensor == p->products[0].a.tensor;
    const int64_t row_stride = tw_row_stride(p, tensor);
    const int64_t strides[TW_MAX_RANK] = { [TW_IMAGES] = has_image_axis(p) ? p->tensors[tensor].strides[0]
                                                         : is_input        ? p->window.image_stride
                                                                           : row_stride * extents[TW_PIXELS],
                                           [TW_PIXELS] = row_stride,
                                           [TW_CHANNELS] = is_input || tw_columns(p) == 1
                                                               ? group_stride(p, tensor)
                                                               : tw_column_stride(p, tensor) };
    tw_tensor_info info = p->tensors[tensor];
    for (int axis = 0; axis < TW_MAX_RANK; axis++)
        info.strides[axis] = axis < TW_LAYER_RANK && extents[axis] > 1 ? strides[axis] : 0;
    return info;
}

void tw_view_as_layer(const tw_problem *p, tw_layer *layer) {
    const tw_operand *a = &p->products[0].a;
    const int64_t pixels = tw_window_pixels(&p->window);
    tw_problem *view = &layer->view;
    *view = *p;
    view->rank = TW_LAYER_RANK;
    view->extents[TW_IMAGES] = has_image_axis(p) ? p->extents[0] : tw_rows(p) / pixels;
    view->extents[TW_PIXELS] = pixels;
    view->extents[TW_CHANNELS] = p->window.groups * tw_columns(p);
    view->tensors = layer->tensors;
    for (int t = 0; t < p->tensor_count; t++)
        layer->tensors[t] = view_tensor(p, t, view->extents);
    layer->input = &layer->tensors[a->tensor];
    layer->filter = &layer->tensors[p->products[0].b.tensor];
    layer->filters = tw_columns(p);
    layer->channel_stride = tw_channel_stride(p);
}

void tw_render_axis(tw_text *source, char name, int64_t tile, tw_unrolled_axis axis) {
    tw_text_printf(source, "#define TILE_%c %d\n#define TAPS_%c %d\n", name, (int)tile, name, (int)axis.taps);
    tw_text_printf(source, "#define STRIDE_%c %d\n#define DILATION_%c %d\n", name, (int)axis.stride, name,
                   (int)axis.dilation);
}

typedef struct {
    const tw_layer *layer;
    int width;
    bool along_channels;
} strips;

static const char *way_to(const strips *of, int tensor) {
    const tw_problem *view = &of->layer->view;
    if (view->tensors[tensor].role == TW_BY_VALUE)
        return "AS_NUMBER";
    if (of->along_channels)
        return tw_has_packed_strips(view, tensor, of->width) ? "PACKED" : "SCATTERED";
    return tw_row_stride(view, tensor) == 1 ? "ADJACENT" : "SCATTERED";
}

static void describe_tensor(tw_text *source, const void *context, int tensor) {
    const strips *of = context;
    tw_text_printf(source, "%s, %s", way_to(of, tensor),
                   tw_row_stride(&of->layer->view, tensor) ? "true" : "false");
}

void tw_render_layer(tw_text *source, const tw_layer *layer, int width, bool along_channels) {
    const tw_product *product = &layer->view.products[0];
    tw_render_tensor_lists(source, &layer->view, describe_tensor, &(strips){ layer, width, along_channels });
    tw_define_integer(source, "WIDTH", width);
    tw_define_integer(source, "ALONG_CHANNELS", along_channels);
    tw_text_printf(source, "#define SUM_TYPE %s\n", tw_cuda_type(tw_sum_type(&layer->view)));
    tw_text_printf(source, "#define INPUT %d\n#define INPUT_TYPE %s\n", product->a.tensor,
                   tw_cuda_type(layer->input->type));
    tw_text_printf(source, "#define FILTER %d\n#define FILTER_TYPE %s\n", product->b.tensor,
                   tw_cuda_type(layer->filter->type));
}

tw_axis_argument tw_axis_argument_of(const tw_window_axis *at) {
    return (tw_axis_argument){ at->input,    at->output,  at->taps,         at->stride,
                               at->dilation, at->padding, at->input_stride, at->filter_stride };
}

tw_operand_layout tw_input_layout(const tw_layer *layer) {
    const tw_window *window = &layer->view.window;
    tw_operand_layout layout = { { layer->view.extents[TW_IMAGES], window->groups * window->channels },
                                 { layer->input->strides[TW_IMAGES], layer->channel_stride } };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        layout.sizes[TW_FIRST_SPATIAL_AXIS + axis] = window->axes[axis].input;
        layout.strides[TW_FIRST_SPATIAL_AXIS + axis] = window->axes[axis].input_stride;
    }
    return layout;
}

tw_operand_layout tw_filter_layout(const tw_layer *layer) {
    const tw_problem *view = &layer->view;
    tw_operand_layout layout = { { view->extents[TW_CHANNELS], view->window.channels },
                                 { layer->filter->strides[TW_CHANNELS], view->products[0].b.depth_stride } };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        layout.sizes[TW_FIRST_SPATIAL_AXIS + axis] = view->window.axes[axis].taps;
        layout.strides[TW_FIRST_SPATIAL_AXIS + axis] = view->window.axes[axis].filter_stride;
    }
    return layout;
}

tw_operand_layout tw_output_layout(const tw_layer *layer, int tensor) {
    const int64_t *extents = layer->view.extents, *strides = layer->tensors[tensor].strides;
    tw_operand_layout layout = { { extents[TW_IMAGES], extents[TW_CHANNELS] },
                                 { strides[TW_IMAGES], strides[TW_CHANNELS] } };
    int64_t pixels = 1;
    for (int axis = TW_X; axis >= TW_Z; axis--) {
        layout.strides[TW_FIRST_SPATIAL_AXIS + axis] = pixels * strides[TW_PIXELS];
        pixels *= layout.sizes[TW_FIRST_SPATIAL_AXIS + axis] = layer->view.window.axes[axis].output;
    }
    return layout;
}

tw_operand_layout tw_dense_layout(tw_operand_layout layout, const int *order) {
    int64_t elements = 1;
    for (int place = TW_OPERAND_RANK - 1; place >= 0; place--) {
        layout.strides[order[place]] = elements;
        elements *= layout.sizes[order[place]];
    }
    return layout;
}

bool tw_is_dense_in(tw_operand_layout layout, const int *order) {
    const tw_operand_layout dense = tw_dense_layout(layout, order);
    for (int axis = 0; axis < TW_OPERAND_RANK; axis++)
        if (layout.sizes[axis] > 1 && layout.strides[axis] != dense.strides[axis])
            return false;
    return true;
}

const int *tw_order_of_format(bool is_channels_last) {
    static const int first[TW_OPERAND_RANK] = { 0, 1, 2, 3, 4 }, last[TW_OPERAND_RANK] = { 0, 2, 3, 4, 1 };
    return is_channels_last ? last : first;
}

/* Adds the child that copies `tensor`. Then `tensor`, but for its strides, and `layout` are the copy's. */
static void add_copy(tw_candidate *candidate, tw_tensor_info *tensor, tw_operand_layout *layout, tw_type type,
                     const int *order, tw_offers *offers) {
    enum { STORED, COPIED };
    tw_tensor_info ends[] = {
        [STORED] = { tensor->role, tensor->type, tensor->buffer, tensor->alignment, tensor->offset },
        [COPIED] = { tensor->role, type, .alignment = 16 },
    };
    tw_problem copy = { TW_OPERAND_RANK, .tensor_count = TW_COUNT(ends), .node_count = 2 };
    int64_t elements = 1;
    for (int place = TW_OPERAND_RANK - 1; place >= 0; place--) {
        const int axis = order[place];
        copy.extents[place] = layout->sizes[axis];
        ends[STORED].strides[place] = layout->strides[axis];
        ends[COPIED].strides[place] = layout->strides[axis] = layout->sizes[axis] > 1 ? elements : 0;
        elements *= layout->sizes[axis];
    }
    ends[COPIED].buffer = tw_offers_buffer(offers, (size_t)(elements * tw_type_size(type)));
    const tw_node nodes[] = { { TW_OP_LOAD, tensor->type, .index = STORED },
                              { TW_OP_STORE, type, .index = COPIED } };
    copy.tensors = tw_offers_keep(offers, ends, sizeof ends);
    copy.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    candidate->children[candidate->child_count++].problem = tw_offers_keep(offers, &copy, sizeof copy);
    *tensor = (tw_tensor_info){ tensor->role, type, ends[COPIED].buffer, ends[COPIED].alignment };
}

void tw_copy_filter(tw_candidate *candidate, tw_type type, const int *order, tw_offers *offers) {
    tw_layer layer;
    tw_view_as_layer(candidate->problem, &layer);
    tw_operand_layout layout = tw_filter_layout(&layer);
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(candidate, offers, &tensors);
    if (!p)
        return;
    tw_operand *b = &p->products[0].b;
    tw_tensor_info *filter = &tensors[b->tensor];
    add_copy(candidate, filter, &layout, type, order, offers);
    filter->strides[p->rank - 1] = layer.filters > 1 ? layout.strides[TW_OUTER_AXIS] : 0;
    if (p->window.groups > 1)
        filter->strides[p->rank - 3] = layer.filters * layout.strides[TW_OUTER_AXIS];
    b->depth_stride = layout.strides[TW_CHANNEL_AXIS];
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++)
        p->window.axes[axis].filter_stride = layout.strides[TW_FIRST_SPATIAL_AXIS + axis];
}
