#include "plan/describe.h"

#include <inttypes.h>

#include "ir/tensor.h"

void tw_describe_sizes(tw_text *text, const tw_problem *p) {
    if (p->reduced_axes && !p->product_count) {
        tw_text_printf(text, "reduction %" PRId64 "x%" PRId64,
                       tw_batches(p) / tw_reduced_batches(p) * tw_rows(p), tw_reduced_length(p));
        return;
    }
    if (tw_batches(p) > 1)
        tw_text_printf(text, "%" PRId64 " %s ", tw_batches(p), tw_is_grouped(p) ? "groups in" : "of");
    tw_text_printf(text, "%s %" PRId64 "x%" PRId64,
                   p->product_count ? tw_type_name(tw_operand_type(p, &p->products[0].a)) : "elementwise",
                   tw_rows(p), tw_columns(p));
    if (p->product_count)
        tw_text_printf(text, "x%" PRId64, p->depth);
}

typedef struct {
    tw_text *text;
    const tw_graph *graph;
    const tw_tensor *inputs;
    const tw_problem *problem;
    bool is_named[TW_MAX_NODES]; /* printed once as a statement, since it has several users */
} printer;

static void print_tensor(const printer *p, int tensor) {
    const int buffer = p->problem->tensors[tensor].buffer, output = buffer - p->graph->input_count;
    if (output < 0)
        tw_text_put(p->text, p->graph->input_names[buffer]);
    else if (output >= p->graph->result_count)
        tw_text_printf(p->text, "_t%d", output - p->graph->result_count);
    else if (p->graph->result_count > 1)
        tw_text_printf(p->text, "out[%d]", output);
    else
        tw_text_put(p->text, "out");
}

/* As written, the depth is the last axis of an operand on the left, and the last but one on the right. */
static void print_matrix(const printer *p, int tensor, int64_t depth_stride, int side) {
    const int buffer = p->problem->tensors[tensor].buffer;
    print_tensor(p, tensor);
    const tw_tensor *input = buffer < p->graph->input_count ? &p->inputs[buffer] : NULL;
    if (!input || input->rank < 2 || tw_is_windowed(p->problem))
        return;
    const tw_layout layout = tw_layout_of(input);
    if (layout.strides[input->rank - 2 + side] == depth_stride &&
        layout.strides[input->rank - 1 - side] != depth_stride)
        tw_text_put(p->text, input->rank == 2 ? ".T" : ".mT");
}

/* Nibbles are unpacked along the last axis, so those along the other are transposed afterwards. */
static void print_elements(const printer *p, const tw_operand *operand, int side) {
    const tw_nibbles nibbles = operand->nibbles;
    if (nibbles.axis == TW_NO_NIBBLES) {
        print_matrix(p, operand->tensor, operand->depth_stride, side);
        return;
    }
    const int unpacked_side = nibbles.axis == TW_ALONG_LINES;
    tw_text_put(p->text, nibbles.are_signed ? "unpack_i4(" : "unpack_u4(");
    print_matrix(p, operand->tensor, operand->depth_stride, unpacked_side);
    tw_text_put(p->text, unpacked_side == side ? ")" : p->problem->rank == 2 ? ").T" : ").mT");
}

static void print_blockwise(const printer *p, const tw_blockwise *values, int side) {
    tw_text_put(p->text, ", ");
    if (values->tensor < 0)
        tw_text_printf(p->text, "%g", values->literal);
    else
        print_matrix(p, values->tensor, values->depth_stride, side);
}

/* Only where the last block is short, as in the notation. */
static void print_block(const printer *p, const tw_blockwise *values, int side) {
    const tw_problem *problem = p->problem;
    const int axis = problem->rank - 2 + side;
    if (problem->extents[axis] % values->lines == 0 && problem->depth % values->terms == 0)
        return;
    const int64_t lines =
        problem->tensors[values->tensor].strides[axis] ? values->lines : problem->extents[axis];
    tw_text_printf(p->text, ", block=(%" PRId64 ", %" PRId64 ")", side ? values->terms : lines,
                   side ? lines : values->terms);
}

static void print_operand(const printer *p, const tw_operand *operand, int side) {
    tw_text_put(p->text, operand->decode == TW_DEQUANTISED ? "dequant(" : "");
    print_elements(p, operand, side);
    if (operand->decode != TW_DEQUANTISED)
        return;
    print_blockwise(p, &operand->scale, side);
    if (operand->zero.tensor >= 0 || operand->zero.literal != 0)
        print_blockwise(p, &operand->zero, side);
    print_block(p, operand->scale.tensor >= 0 ? &operand->scale : &operand->zero, side);
    tw_text_put(p->text, ")");
}

/* The padding after the input: as much as before it, if that gives as many outputs. */
static int64_t padding_after(const tw_window_axis *at) {
    const int64_t least =
        (at->output - 1) * at->stride + (at->taps - 1) * at->dilation + 1 - at->input - at->padding;
    return at->padding >= least && at->padding < least + at->stride ? at->padding : tw_max(least, 0);
}

/* One number for all axes, or a pair or a number for each. Nothing if they are all as usual. */
static void print_setting(tw_text *text, const char *name, int64_t usual, int64_t pairs[][2], int64_t rank) {
    bool are_equal = true;
    for (int axis = 0; axis < rank; axis++)
        are_equal &= pairs[axis][0] == pairs[0][0] && pairs[axis][1] == pairs[0][0];
    if (are_equal && pairs[0][0] != usual)
        tw_text_printf(text, ", %s=%" PRId64, name, pairs[0][0]);
    if (are_equal)
        return;
    tw_text_printf(text, ", %s=(", name);
    for (int axis = 0; axis < rank; axis++) {
        if (pairs[axis][0] == pairs[axis][1])
            tw_text_printf(text, "%" PRId64, pairs[axis][0]);
        else
            tw_text_printf(text, "(%" PRId64 ", %" PRId64 ")", pairs[axis][0], pairs[axis][1]);
        tw_text_put(text, axis + 1 < rank ? ", " : ")");
    }
}

static void print_convolution(const printer *p) {
    const tw_window *window = &p->problem->window;
    int64_t strides[TW_WINDOW_AXES][2] = { 0 }, paddings[TW_WINDOW_AXES][2] = { 0 },
            dilations[TW_WINDOW_AXES][2] = { 0 };
    for (int axis = 0; axis < window->rank; axis++) {
        const tw_window_axis *at = &window->axes[TW_WINDOW_AXES - window->rank + axis];
        strides[axis][0] = strides[axis][1] = at->stride;
        dilations[axis][0] = dilations[axis][1] = at->dilation;
        paddings[axis][0] = at->padding;
        paddings[axis][1] = padding_after(at);
    }
    tw_text_printf(p->text, "conv%" PRId64 "d(", window->rank);
    print_operand(p, &p->problem->products[0].a, 0);
    tw_text_put(p->text, ", ");
    print_operand(p, &p->problem->products[0].b, 1);
    print_setting(p->text, "stride", 1, strides, window->rank);
    print_setting(p->text, "padding", 0, paddings, window->rank);
    print_setting(p->text, "dilation", 1, dilations, window->rank);
    if (window->groups > 1)
        tw_text_printf(p->text, ", groups=%" PRId64, window->groups);
    tw_text_put(p->text, ")");
}

static void print_grouped(const printer *p, const tw_product *product) {
    tw_text_put(p->text, "grouped_matmul(");
    print_operand(p, &product->a, 0);
    tw_text_put(p->text, ", ");
    print_operand(p, &product->b, 1);
    tw_text_put(p->text, ", ");
    print_tensor(p, p->problem->offsets);
    tw_text_put(p->text, ")");
}

static void print_value(tw_text *text, tw_type type, tw_value value) {
    if (tw_is_float(type))
        tw_text_printf(text, "%g", value.real);
    else
        tw_text_printf(text, "%" PRId64, value.integer);
}

static void print_node(const printer *p, int index, bool is_operand) {
    const tw_node *node = &p->problem->nodes[index];
    const tw_op_info *info = &tw_ops[node->op];
    if (p->is_named[index]) {
        tw_text_printf(p->text, "_v%d", index);
    } else if (node->op == TW_OP_LITERAL) {
        print_value(p->text, node->type, node->literal);
    } else if (node->op == TW_OP_LOAD) {
        print_tensor(p, node->index);
    } else if (node->op == TW_OP_LOOKUP) {
        print_tensor(p, node->index);
        tw_text_put(p->text, "[");
        print_tensor(p, p->problem->tensors[node->index].table.indices);
        tw_text_put(p->text, "]");
    } else if (node->op == TW_OP_PRODUCT && tw_is_windowed(p->problem)) {
        print_convolution(p);
    } else if (node->op == TW_OP_PRODUCT && tw_is_grouped(p->problem)) {
        print_grouped(p, &p->problem->products[node->index]);
    } else if (node->op == TW_OP_PRODUCT) {
        tw_text_put(p->text, is_operand ? "(" : "");
        print_operand(p, &p->problem->products[node->index].a, 0);
        tw_text_put(p->text, " @ ");
        print_operand(p, &p->problem->products[node->index].b, 1);
        tw_text_put(p->text, is_operand ? ")" : "");
    } else if (info->symbol) {
        tw_text_put(p->text, is_operand ? "(" : "");
        if (info->arity == 2)
            print_node(p, node->args[0], true);
        tw_text_printf(p->text, info->arity == 2 ? " %s " : "%s", info->symbol);
        print_node(p, node->args[info->arity - 1], true);
        tw_text_put(p->text, is_operand ? ")" : "");
    } else {
        tw_text_put(p->text, node->op == TW_OP_CAST ? tw_type_name(node->type) : info->name);
        for (int i = 0; i < info->arity; i++) {
            tw_text_put(p->text, i ? ", " : "(");
            print_node(p, node->args[i], false);
        }
        tw_text_put(p->text, ")");
    }
}

void tw_describe_formula(tw_text *text, const tw_bound *bound, const tw_problem *problem) {
    printer p = { text, bound->graph, bound->inputs, problem };
    int users[TW_MAX_NODES] = { 0 };
    for (int i = 0; i < problem->node_count; i++)
        for (int arg = 0; arg < tw_ops[problem->nodes[i].op].arity; arg++)
            users[problem->nodes[i].args[arg]]++;
    for (int i = 0; i < problem->node_count; i++) {
        const tw_node *node = &problem->nodes[i];
        if (node->op == TW_OP_STORE) {
            print_tensor(&p, node->index);
            const bool converts = node->type != problem->nodes[node->args[0]].type;
            tw_text_printf(text, " = %s%s", converts ? tw_type_name(node->type) : "", converts ? "(" : "");
            print_node(&p, node->args[0], false);
            tw_text_put(text, converts ? ")" : "");
        } else if (users[i] > 1 && node->op != TW_OP_LOAD && node->op != TW_OP_LITERAL) {
            tw_text_printf(text, "_v%d = ", i);
            print_node(&p, i, false);
            p.is_named[i] = true;
        } else {
            continue;
        }
        tw_text_put(text, i + 1 < problem->node_count ? "; " : "");
    }
}

void tw_describe_inputs(tw_text *text, const tw_graph *graph, const tw_tensor *inputs,
                        uint64_t constant_mask) {
    for (int i = 0; i < graph->input_count; i++) {
        const tw_tensor *input = &inputs[i];
        const tw_shape shape = tw_shape_of(input);
        tw_text_printf(text, " %s=", graph->input_names[i]);
        if (input->device.kind == TW_NUMBER)
            print_value(text, input->type, (tw_value){ .integer = input->number.integer });
        else
            tw_text_printf(text, "%s:%s", tw_type_name(input->type), tw_name_shape(&shape).text);
        tw_text_put(text, graph->has_convolutions && tw_is_channels_last(&shape, tw_inner_axis(input))
                              ? ":nhwc"
                              : "");
        tw_text_put(text, constant_mask >> i & 1 ? ":const" : "");
    }
}
