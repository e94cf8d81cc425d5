#include "solver/repack.h"

enum { STORED = TW_REPACKED_TENSOR + 1, MOST_TENSORS = STORED + 3 };

static int copy_tensor(const tw_problem *p, int tensor, int axis, tw_problem *copy, tw_tensor_info *tensors) {
    if (tensor < 0)
        return tensor;
    tw_tensor_info *info = &tensors[copy->tensor_count];
    *info = p->tensors[tensor];
    info->strides[p->rank - 1] = info->strides[axis];
    info->strides[p->rank - 2] = 0;
    return copy->tensor_count++;
}

/* Drops the batch axes along which nothing varies, and gives the result its strides in the others. */
static int64_t lay_out_batches(const tw_problem *p, tw_problem *copy, tw_tensor_info *tensors, int64_t bytes,
                               tw_tensor_info *repacked) {
    int axes[TW_MAX_RANK];
    for (int axis = 0; axis < p->rank; axis++) {
        bool varies = axis >= p->rank - 2;
        for (int t = STORED; t < copy->tensor_count; t++)
            varies |= tensors[t].strides[axis] != 0;
        for (int t = STORED; varies && t < copy->tensor_count; t++)
            tensors[t].strides[copy->rank] = tensors[t].strides[axis];
        axes[copy->rank] = axis;
        copy->extents[copy->rank] = p->extents[axis];
        copy->rank += varies;
    }
    for (int axis = copy->rank - 3; axis >= 0; bytes *= copy->extents[axis--]) {
        tensors[TW_REPACKED_TENSOR].strides[axis] = bytes;
        repacked->strides[axes[axis]] = bytes / tw_type_size(repacked->type);
    }
    return bytes;
}

/* Children are told apart by their nodes and tensors, so one literal stands for all that the operand adds. */
static int64_t name_decoding(const tw_operand *b, const tw_window *window) {
    const tw_blockwise *scale = &b->scale, *zero = &b->zero;
    const int64_t fields[] = { b->depth_stride, b->decode,    b->nibbles.axis, b->nibbles.are_signed,
                               scale->tensor,   scale->lines, scale->terms,    scale->depth_stride,
                               zero->tensor,    zero->lines,  zero->terms,     zero->depth_stride };
    tw_digest digest = { 0 };
    tw_digest_add(&digest, fields, sizeof fields);
    tw_digest_add(&digest, (double[]){ scale->literal, zero->literal }, 2 * sizeof(double));
    for (const tw_window_axis *at = window->axes; at < window->axes + TW_WINDOW_AXES; at++)
        tw_digest_add(&digest, (int64_t[]){ at->taps, at->filter_stride }, 2 * sizeof(int64_t));
    return (int64_t)digest.low;
}

static tw_node literal_node(int64_t value) {
    return (tw_node){ TW_OP_LITERAL, TW_I64, .literal.integer = value };
}

/* Every tensor has a load, by which the planner sees whether all of them are constant. */
static void add_nodes(tw_problem *copy, const tw_tensor_info *tensors, const tw_private_layout *layout,
                      tw_offers *offers) {
    tw_node nodes[MOST_TENSORS + TW_MAX_LAYOUT_NUMBERS + 1];
    nodes[copy->node_count++] = (tw_node){ TW_OP_LOAD, tensors[STORED].type, .index = STORED };
    for (int i = 0; i < TW_MAX_LAYOUT_NUMBERS; i++)
        nodes[copy->node_count++] = literal_node(layout->numbers[i]);
    nodes[copy->node_count++] = literal_node(name_decoding(&copy->products[0].b, &copy->window));
    for (int t = STORED + 1; t < copy->tensor_count; t++)
        nodes[copy->node_count++] = (tw_node){ TW_OP_LOAD, tensors[t].type, .index = t };
    nodes[copy->node_count++] = (tw_node){ TW_OP_STORE, TW_U8, .index = TW_REPACKED_TENSOR };
    copy->nodes = tw_offers_keep(offers, nodes, (size_t)copy->node_count * sizeof *nodes);
}

const tw_problem *tw_repack(const tw_problem *p, const tw_operand *operand, int axis,
                            tw_private_layout layout, tw_offers *offers, tw_tensor_info *repacked) {
    const tw_tensor_info stored = p->tensors[operand->tensor];
    tw_tensor_info tensors[MOST_TENSORS] = { { TW_VARIABLE, TW_U8, .alignment = stored.alignment } };
    tw_problem copy = {
        .depth = p->depth, .tensor_count = STORED, .products[0].b = *operand, .window = p->window
    };
    tw_operand *b = &copy.products[0].b;
    b->fetch = TW_STRIDED; /* groups are only batches here */
    b->tensor = copy_tensor(p, operand->tensor, axis, &copy, tensors);
    if (operand->decode == TW_DEQUANTISED) {
        b->scale.tensor = copy_tensor(p, operand->scale.tensor, axis, &copy, tensors);
        b->zero.tensor = copy_tensor(p, operand->zero.tensor, axis, &copy, tensors);
    }
    *repacked = (tw_tensor_info){ stored.role, stored.type, .alignment = stored.alignment };
    repacked->strides[axis] = 1;
    const int64_t bytes = lay_out_batches(p, &copy, tensors, layout.matrix_bytes, repacked);
    repacked->buffer = tensors[TW_REPACKED_TENSOR].buffer = tw_offers_buffer(offers, (size_t)bytes);
    copy.extents[copy.rank - 1] = p->extents[axis];
    copy.extents[copy.rank - 2] = p->depth;
    tensors[STORED].strides[copy.rank - 2] = operand->depth_stride;
    add_nodes(&copy, tensors, &layout, offers);
    copy.tensors = tw_offers_keep(offers, tensors, sizeof tensors);
    return tw_offers_keep(offers, &copy, sizeof copy);
}
