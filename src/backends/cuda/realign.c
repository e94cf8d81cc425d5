/* Operands that TMA cannot reach are copied first, by a child problem, into rows padded to whole lines of L2.
 */
#include "backends/cuda/tma.h"

enum { LONG_ROW = 512 }; /* shorter ones are padded only to 16 bytes */

/* Keeps the operand's own adjacent axis adjacent, unless the order is dictated. */
static tw_operand_order order_for_copy(const tw_problem *p, const tw_operand *operand, int axis) {
    const int64_t line_stride = tw_abs(p->tensors[operand->tensor].strides[axis]);
    const bool has_nearer_lines = line_stride != 0 && line_stride < tw_abs(operand->depth_stride);
    return has_nearer_lines && tw_may_run_along(p, axis) ? TW_LINES_ADJACENT : TW_K_ADJACENT;
}

void tw_copy_operand(tw_candidate *candidate, tw_tensor_info *tensor, tw_operand *operand, int axis,
                     tw_operand_order order, tw_offers *offers) {
    const tw_problem *p = candidate->problem;
    const int depth_axis = p->rank - (order == TW_K_ADJACENT ? 1 : 2),
              line_axis = 2 * p->rank - 3 - depth_axis;
    tw_tensor_info ends[2] = { *tensor, { tensor->role, tensor->type, .alignment = 16 } };
    tw_problem copy = { p->rank, .tensor_count = 2, .node_count = 2 };
    for (int batch_axis = 0; batch_axis < p->rank - 2; batch_axis++)
        copy.extents[batch_axis] = tensor->strides[batch_axis] ? p->extents[batch_axis] : 1;
    copy.extents[line_axis] = p->extents[axis];
    copy.extents[depth_axis] = p->depth;
    ends[0].strides[line_axis] = tensor->strides[axis];
    ends[0].strides[depth_axis] = operand->depth_stride;

    int64_t elements = 1;
    for (int i = p->rank - 1; i >= 0; i--) {
        ends[1].strides[i] = copy.extents[i] > 1 ? elements : 0;
        elements *= copy.extents[i];
        elements = tw_round_up(elements,
                               (elements < LONG_ROW ? 16 : TW_TMA_LINE_BYTES) / tw_type_size(tensor->type));
    }
    ends[1].buffer = tw_offers_buffer(offers, (size_t)(elements * tw_type_size(tensor->type)));
    const tw_node nodes[] = { { TW_OP_LOAD, tensor->type, .index = 0 },
                              { TW_OP_STORE, tensor->type, .index = 1 } };
    copy.tensors = tw_offers_keep(offers, ends, sizeof ends);
    copy.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    candidate->children[candidate->child_count++].problem = tw_offers_keep(offers, &copy, sizeof copy);

    *tensor = ends[1];
    tensor->strides[p->rank - 1] = tensor->strides[p->rank - 2] = 0;
    tensor->strides[axis] = ends[1].strides[line_axis];
    operand->depth_stride = ends[1].strides[depth_axis];
}

void tw_realign_operand(tw_candidate *candidate, tw_tensor_info *tensor, tw_operand *operand, int axis,
                        bool must_follow_k, tw_offers *offers) {
    const tw_problem *p = candidate->problem;
    const tw_operand_order order = tw_order_of(p, operand, axis);
    if (must_follow_k ? order != TW_K_ADJACENT : order == TW_OUT_OF_REACH)
        tw_copy_operand(candidate, tensor, operand, axis,
                        must_follow_k ? TW_K_ADJACENT : order_for_copy(p, operand, axis), offers);
}

static void realign(tw_candidate *candidate, bool must_follow_k, tw_offers *offers) {
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(candidate, offers, &tensors);
    if (!p)
        return;
    const int rows = p->rank - 2, columns = p->rank - 1;
    tw_operand *a = &p->products[0].a, *b = &p->products[0].b, *second_b = &p->products[1].b;
    tw_realign_operand(candidate, &tensors[a->tensor], a, rows, must_follow_k, offers);
    tw_realign_operand(candidate, &tensors[b->tensor], b, columns, must_follow_k, offers);
    if (p->product_count == 1)
        return;
    p->products[1].a = *a;
    if (tw_order_of(p, second_b, columns) != tw_order_of(p, b, columns)) /* one instruction multiplies both */
        tw_copy_operand(candidate, &tensors[second_b->tensor], second_b, columns, tw_order_of(p, b, columns),
                        offers);
}

void tw_realign_operands(tw_candidate *candidate, tw_offers *offers) { realign(candidate, false, offers); }
void tw_realign_along_k(tw_candidate *candidate, tw_offers *offers) { realign(candidate, true, offers); }
