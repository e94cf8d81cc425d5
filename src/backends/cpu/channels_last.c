#include "backends/cpu/channels_last.h"

enum { STORED, COPIED };

/* Gives the copy one more axis, outside those that it has, and says what its stride there is. An axis that
 * runs on evenly from the last one joins it, since long rows transpose faster. */
static int64_t add_axis(tw_problem *copy, tw_tensor_info *ends, int64_t extent, int64_t stride,
                        int64_t *elements) {
    const int64_t copied_stride = *elements;
    if (extent == 1 || stride == 0)
        return 0;
    *elements *= extent;
    if (copy->rank > 1 && stride == ends[STORED].strides[0] * copy->extents[0]) {
        copy->extents[0] *= extent;
        return copied_stride;
    }
    for (int axis = copy->rank++; axis > 0; axis--) {
        copy->extents[axis] = copy->extents[axis - 1];
        ends[STORED].strides[axis] = ends[STORED].strides[axis - 1];
        ends[COPIED].strides[axis] = ends[COPIED].strides[axis - 1];
    }
    copy->extents[0] = extent;
    ends[STORED].strides[0] = stride;
    ends[COPIED].strides[0] = copied_stride;
    return copied_stride;
}

tw_candidate tw_reorder_input(const tw_problem *p, tw_offers *offers) {
    tw_candidate candidate = { p };
    tw_tensor_info *tensors;
    tw_problem *edited = tw_edit_problem(&candidate, offers, &tensors);
    if (!edited)
        return candidate;
    tw_window *window = &edited->window;
    tw_operand *a = &edited->products[0].a;
    tw_tensor_info *input = &tensors[a->tensor];
    tw_tensor_info ends[] = {
        [STORED] = { input->role, input->type, input->buffer, input->alignment, input->offset },
        [COPIED] = { TW_VARIABLE, input->type, .alignment = input->alignment },
    };
    tw_problem copy = { .tensor_count = TW_COUNT(ends), .node_count = 2 };
    int64_t elements = 1;
    a->depth_stride = add_axis(&copy, ends, window->channels, a->depth_stride, &elements);
    for (tw_window_axis *at = window->axes + TW_WINDOW_AXES; at-- > window->axes;)
        at->input_stride = add_axis(&copy, ends, at->input, at->input_stride, &elements);
    window->image_stride =
        add_axis(&copy, ends, tw_rows(p) / tw_window_pixels(window), window->image_stride, &elements);
    for (int axis = p->rank - 3; axis >= 0; axis--)
        input->strides[axis] = add_axis(&copy, ends, p->extents[axis], input->strides[axis], &elements);
    while (copy.rank < 2)
        copy.extents[copy.rank++] = 1;

    input->offset = 0;
    input->buffer = ends[COPIED].buffer =
        tw_offers_buffer(offers, (size_t)(elements * tw_type_size(input->type)));
    const tw_node nodes[] = { { TW_OP_LOAD, input->type, .index = STORED },
                              { TW_OP_STORE, input->type, .index = COPIED } };
    copy.tensors = tw_offers_keep(offers, ends, sizeof ends);
    copy.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    candidate.children[candidate.child_count++].problem = tw_offers_keep(offers, &copy, sizeof copy);
    return candidate;
}
