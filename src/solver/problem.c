#include "solver/problem.h"

#include <stdlib.h>
#include <string.h>

int64_t tw_batches(const tw_problem *p) {
    int64_t batches = 1;
    for (int axis = 0; axis < p->rank - 2; axis++)
        batches *= p->extents[axis];
    return batches;
}

int64_t tw_batch_offset(const tw_problem *p, int tensor, int64_t batch) {
    int64_t offset = 0;
    for (int axis = p->rank - 3; axis > 0; batch /= p->extents[axis--])
        offset += batch % p->extents[axis] * p->tensors[tensor].strides[axis];
    return offset + batch * p->tensors[tensor].strides[0];
}

int64_t tw_rows_of_batch(const tw_problem *p) {
    return tw_is_grouped(p) ? tw_ceil_div(tw_rows(p), tw_batches(p)) : tw_rows(p);
}

/* A group's last tile is half empty, on average. */
int64_t tw_row_tiles(const tw_problem *p, int64_t height) {
    if (!tw_is_grouped(p))
        return tw_batches(p) * tw_ceil_div(tw_rows(p), height);
    const int64_t groups = tw_min(tw_batches(p), tw_rows(p));
    return tw_max(groups, tw_ceil_div(tw_rows(p), height) + groups / 2);
}

int64_t tw_most_row_tiles(const tw_problem *p, int64_t height) {
    return tw_is_grouped(p) ? tw_min(tw_rows(p), tw_ceil_div(tw_rows(p), height) + tw_batches(p))
                            : tw_row_tiles(p, height);
}

int64_t tw_reduced_batches(const tw_problem *p) {
    int64_t batches = 1;
    for (int axis = 0; axis < p->rank - 2; axis++)
        batches *= p->reduced_axes >> axis & 1 ? p->extents[axis] : 1;
    return batches;
}

int tw_reduction_count(const tw_problem *p) {
    int count = 0;
    for (int i = 0; i < p->node_count; i++)
        count += tw_is_reduction(p->nodes[i].op);
    return count;
}

bool tw_varies_along_reduced(const tw_problem *p, int tensor) {
    for (int axis = 0; axis < p->rank; axis++)
        if (p->reduced_axes >> axis & 1 && tw_tensor_varies(p, tensor, axis))
            return true;
    return false;
}

tw_type tw_sum_type(const tw_problem *p) { return tw_wide(tw_operand_type(p, &p->products[0].a)); }

double tw_problem_flops(const tw_problem *p) {
    return 2.0 * p->product_count * (double)tw_result_elements(p) * (double)p->depth;
}

double tw_peak_flops(const tw_problem *p, const tw_target *target) {
    return p->product_count ? target->peak_flops[tw_operand_type(p, &p->products[0].a)] : 0;
}

/* How many elements a tensor has along the depth, and how many lines share one. */
typedef struct {
    int64_t along_depth, rows, columns;
} sharing;

static void share(const tw_problem *p, int side, int64_t lines, int64_t terms, sharing *tensor) {
    *tensor = (sharing){ tw_ceil_div(p->depth, terms), side ? 1 : lines, side ? lines : 1 };
}

static void share_operand(const tw_problem *p, const tw_operand *operand, int side, sharing *by_tensor) {
    const int nibbles = tw_nibbles_in(p->tensors[operand->tensor].type);
    share(p, side, operand->nibbles.axis == TW_ALONG_LINES ? nibbles : 1,
          operand->nibbles.axis == TW_ALONG_DEPTH ? nibbles : 1, &by_tensor[operand->tensor]);
    const tw_blockwise parts[] = { operand->scale, operand->zero };
    for (int i = 0; i < TW_COUNT(parts) && operand->decode == TW_DEQUANTISED; i++)
        if (parts[i].tensor >= 0)
            share(p, side, parts[i].lines, parts[i].terms, &by_tensor[parts[i].tensor]);
}

/* The input's elements that one batch reads. */
static int64_t window_elements(const tw_problem *p) {
    int64_t elements = tw_rows(p) / tw_window_pixels(&p->window) * p->window.channels;
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++)
        elements *= at->taps < at->stride ? tw_min(at->input, at->output * at->taps) : at->input;
    return elements;
}

double tw_problem_bytes(const tw_problem *p) {
    sharing by_tensor[TW_MAX_TENSORS];
    for (int t = 0; t < p->tensor_count; t++)
        by_tensor[t] = (sharing){ 1, 1, 1 };
    for (int i = 0; i < p->product_count; i++) {
        share_operand(p, &p->products[i].a, 0, by_tensor);
        share_operand(p, &p->products[i].b, 1, by_tensor);
    }
    if (tw_is_windowed(p))
        by_tensor[p->products[0].a.tensor].along_depth = window_elements(p);
    double total = 0;
    for (int t = 0; t < p->tensor_count; t++) {
        double bytes = (double)(tw_type_size(p->tensors[t].type) * by_tensor[t].along_depth);
        for (int axis = 0; axis < p->rank - 2; axis++)
            bytes *= tw_tensor_varies(p, t, axis) ? (double)p->extents[axis] : 1;
        bytes *= tw_tensor_varies(p, t, p->rank - 2) ? (double)tw_ceil_div(tw_rows(p), by_tensor[t].rows) : 1;
        bytes *= tw_tensor_varies(p, t, p->rank - 1)
                     ? (double)tw_ceil_div(tw_columns(p), by_tensor[t].columns)
                     : 1;
        total += bytes;
    }
    return total;
}

int tw_epilogue_cost(const tw_problem *p) {
    int cost = 0;
    for (int i = 0; i < p->node_count; i++)
        cost += tw_ops[p->nodes[i].op].cost * (tw_type_size(p->nodes[i].type) == 8 ? 2 : 1);
    return cost;
}

void tw_digest_add_epilogue(tw_digest *digest, const tw_problem *p) {
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        const int64_t fields[] = { node->op,      node->type,  node->args[0],        node->args[1],
                                   node->args[2], node->index, node->literal.integer };
        tw_digest_add(digest, fields, sizeof fields);
    }
    for (int t = 0; t < p->tensor_count; t++)
        tw_digest_add_integer(digest, p->tensors[t].type);
}

tw_problem *tw_problem_clone(const tw_problem *p) {
    const size_t tensor_bytes = (size_t)p->tensor_count * sizeof *p->tensors;
    const size_t node_bytes = (size_t)p->node_count * sizeof *p->nodes;
    tw_problem *copy = malloc(sizeof *p + tensor_bytes + node_bytes);
    if (!copy)
        return NULL;
    *copy = *p;
    copy->tensors = memcpy(copy + 1, p->tensors, tensor_bytes);
    copy->nodes = memcpy((char *)(copy + 1) + tensor_bytes, p->nodes, node_bytes);
    return copy;
}
