/* The child is an ordinary elementwise problem, so it runs once if the filter is constant. */
#include "backends/cpu/taps.h"

#include "backends/cpu/pack.h"

enum { MULTIPLE, CHANNEL, FIRST_TAPS, LAST_TAPS = FIRST_TAPS + TW_WINDOW_AXES - 1, GROUPS, RANK };
enum { MOST_TENSORS = 4, MOST_NODES = 9 };

typedef struct {
    const tw_problem *convolution;
    tw_problem problem;
    tw_tensor_info tensors[MOST_TENSORS];
    tw_node nodes[MOST_NODES];
} builder;

int64_t tw_tap_stride(const tw_problem *p) {
    const int64_t size = sizeof(float);
    return tw_odd_lines(p->window.groups * p->window.channels * size) / size;
}

static int add_node(builder *b, tw_node node) {
    b->nodes[b->problem.node_count] = node;
    return b->problem.node_count++;
}

/* As f32, and the same for every tap. */
static int add_load(builder *b, int tensor) {
    const tw_problem *p = b->convolution;
    const tw_tensor_info *from = &p->tensors[tensor];
    const int index = b->problem.tensor_count++;
    b->tensors[index] =
        (tw_tensor_info){ from->role, from->type, from->buffer, from->alignment, from->offset };
    b->tensors[index].strides[MULTIPLE] = tw_column_stride(p, tensor);
    b->tensors[index].strides[GROUPS] = from->strides[p->rank - 3];
    const int stored = add_node(b, (tw_node){ TW_OP_LOAD, from->type, .index = index });
    return add_node(b, (tw_node){ TW_OP_CAST, TW_F32, { stored } });
}

static int add_operation(builder *b, tw_op op, int value, const tw_blockwise *with) {
    const tw_node literal = { TW_OP_LITERAL, TW_F32, .literal.real = (float)with->literal };
    const int operand = with->tensor < 0 ? add_node(b, literal) : add_load(b, with->tensor);
    return add_node(b, (tw_node){ op, TW_F32, { value, operand } });
}

/* If the last two axes run on evenly, they are one: its rows are then enough for a fast transpose. */
static void add_tap_axes(builder *b, tw_tensor_info *stored, tw_tensor_info *laid_out) {
    int64_t *extents = b->problem.extents, stride = tw_tap_stride(b->convolution);
    extents[CHANNEL] = b->convolution->window.channels;
    stored->strides[CHANNEL] = extents[CHANNEL] > 1 ? b->convolution->products[0].b.depth_stride : 0;
    laid_out->strides[CHANNEL] = extents[CHANNEL] > 1 ? stride : 0;
    stride *= extents[CHANNEL];
    for (int axis = LAST_TAPS; axis >= FIRST_TAPS; axis--) {
        const tw_window_axis *at = &b->convolution->window.axes[axis - FIRST_TAPS];
        extents[axis] = at->taps;
        stored->strides[axis] = at->filter_stride;
        laid_out->strides[axis] = at->taps > 1 ? stride : 0;
        stride *= at->taps;
    }
    const int before = LAST_TAPS - 1;
    if (extents[LAST_TAPS] > 1 &&
        stored->strides[before] == extents[LAST_TAPS] * stored->strides[LAST_TAPS]) {
        extents[LAST_TAPS] *= extents[before];
        extents[before] = 1;
        stored->strides[before] = laid_out->strides[before] = 0;
    }
}

static tw_child make_child(const tw_problem *p, tw_tensor_info laid_out, tw_offers *offers) {
    const tw_operand *filter = &p->products[0].b;
    builder b = { p, { RANK, { [MULTIPLE] = tw_columns(p), [GROUPS] = p->window.groups } } };
    int value = add_load(&b, filter->tensor);
    if (filter->decode == TW_DEQUANTISED)
        value =
            add_operation(&b, TW_OP_MUL, add_operation(&b, TW_OP_SUB, value, &filter->zero), &filter->scale);
    add_node(&b, (tw_node){ TW_OP_STORE, TW_F32, { value }, b.problem.tensor_count });
    add_tap_axes(&b, &b.tensors[0], &laid_out);
    b.tensors[b.problem.tensor_count++] = laid_out;
    b.problem.tensors = tw_offers_keep(offers, b.tensors, sizeof b.tensors);
    b.problem.nodes = tw_offers_keep(offers, b.nodes, sizeof b.nodes);
    return (tw_child){ tw_offers_keep(offers, &b.problem, sizeof b.problem) };
}

tw_candidate tw_lay_out_taps(const tw_problem *p, tw_offers *offers) {
    tw_candidate candidate = { p };
    tw_tensor_info *tensors;
    tw_problem *edited = tw_edit_problem(&candidate, offers, &tensors);
    if (!edited)
        return candidate;
    const int filter = p->products[0].b.tensor;
    const int64_t channels = p->window.channels, one_filter = p->depth * tw_tap_stride(p);
    const int64_t multiple_stride = channels > 1 ? 1 : tw_columns(p) > 1 ? one_filter : 0;
    const int buffer =
        tw_offers_buffer(offers, (size_t)(tw_columns(p) / channels * one_filter) * sizeof(float));
    tw_tensor_info laid_out = { TW_VARIABLE, TW_F32, buffer, tensors[filter].alignment };
    tensors[filter] = laid_out;
    tensors[filter].strides[p->rank - 3] = laid_out.strides[GROUPS] = channels;
    tensors[filter].strides[p->rank - 1] = laid_out.strides[MULTIPLE] = multiple_stride;
    edited->products[0].b = (tw_operand){ filter };
    candidate.children[candidate.child_count++] = make_child(p, laid_out, offers);
    return candidate;
}
