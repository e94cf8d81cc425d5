/* Gives a problem as few axes as its strides allow, with the first output's adjacent elements last. */
#include "fuse/cutter.h"

static void swap(int64_t *a, int64_t *b) {
    const int64_t was_a = *a;
    *a = *b;
    *b = was_a;
}

static void swap_axes(tw_problem *p, tw_tensor_info *tensors, int a, int b) {
    swap(&p->extents[a], &p->extents[b]);
    for (int t = 0; t < p->tensor_count; t++)
        swap(&tensors[t].strides[a], &tensors[t].strides[b]);
}

static void remove_axis(tw_problem *p, tw_tensor_info *tensors, int axis) {
    p->extents[axis] = 0;
    for (int t = 0; t < p->tensor_count; t++)
        tensors[t].strides[axis] = 0;
    for (p->rank--; axis < p->rank; axis++)
        swap_axes(p, tensors, axis, axis + 1);
}

static void add_outer_axis(tw_problem *p, tw_tensor_info *tensors) {
    p->extents[p->rank] = 1;
    for (int axis = p->rank++; axis > 0; axis--)
        swap_axes(p, tensors, axis, axis - 1);
}

/* Folds `outer` into the axis after it, if every tensor runs on evenly from one to the other. */
static void try_merge(tw_problem *p, tw_tensor_info *tensors, int outer) {
    const int inner = outer + 1;
    if (p->extents[inner] == 1)
        swap_axes(p, tensors, outer, inner);
    for (int t = 0; t < p->tensor_count && p->extents[outer] > 1; t++)
        if (tensors[t].strides[outer] != tensors[t].strides[inner] * p->extents[inner])
            return;
    p->extents[inner] *= p->extents[outer];
    remove_axis(p, tensors, outer);
}

static bool varies_along(const tw_problem *p, const tw_operand *operand, int axis) {
    const int tensors[] = { operand->tensor, operand->scale.tensor, operand->zero.tensor };
    for (int i = 0; i < (operand->decode == TW_DEQUANTISED ? TW_COUNT(tensors) : 1); i++)
        if (tensors[i] >= 0 && p->tensors[tensors[i]].strides[axis] != 0)
            return true;
    return false;
}

static bool can_join_rows(const tw_problem *p, int axis) {
    for (int i = 0; i < p->product_count && p->extents[axis] > 1; i++)
        if (varies_along(p, &p->products[i].b, axis) || tw_has_lines_in_blocks(&p->products[i].a))
            return false;
    return true;
}

/* A batch of matrices times one matrix is one tall matrix times it. */
static void merge_batches(tw_problem *p, tw_tensor_info *tensors) {
    for (int axis = p->rank - 3; axis >= 0; axis--)
        if (axis < p->rank - 3 || can_join_rows(p, axis))
            try_merge(p, tensors, axis);
}

static int64_t output_stride(const tw_problem *p, int axis) {
    int first_store = 0;
    while (p->nodes[first_store].op != TW_OP_STORE)
        first_store++;
    return tw_abs(p->tensors[p->nodes[first_store].index].strides[axis]);
}

static bool is_better_transposed(const tw_problem *p) {
    if (p->product_count == 2)
        return p->products[0].a.tensor != p->products[1].a.tensor;
    return output_stride(p, p->rank - 2) == 1 && output_stride(p, p->rank - 1) != 1;
}

static void simplify_product_axes(tw_problem *p, tw_tensor_info *tensors) {
    merge_batches(p, tensors);
    if (p->reduced_axes)
        p->reduced_axes = UINT32_C(1) << (p->rank - 1);
    if (p->reduced_axes || !is_better_transposed(p))
        return;
    swap_axes(p, tensors, p->rank - 2, p->rank - 1);
    for (int i = 0; i < p->product_count; i++)
        p->products[i] = (tw_product){ .a = p->products[i].b, .b = p->products[i].a };
    merge_batches(p, tensors);
}

static void simplify_elementwise_axes(tw_problem *p, tw_tensor_info *tensors) {
    for (int sorted = 1; sorted < p->rank; sorted++)
        for (int axis = sorted; axis > 0 && output_stride(p, axis) > output_stride(p, axis - 1); axis--)
            swap_axes(p, tensors, axis, axis - 1);
    for (int axis = p->rank - 2; axis >= 0; axis--)
        try_merge(p, tensors, axis);
    while (p->rank < 2)
        add_outer_axis(p, tensors);
}

/* The tensor with the most elements: a load, if one has as many as any store. */
static const tw_tensor_info *largest_tensor(const tw_problem *p) {
    const tw_tensor_info *largest = p->tensors;
    int64_t most = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (node->op != TW_OP_LOAD && node->op != TW_OP_STORE)
            continue;
        int64_t elements = 1;
        for (int axis = 0; axis < p->rank; axis++)
            elements *= p->tensors[node->index].strides[axis] ? p->extents[axis] : 1;
        if (elements > most)
            largest = &p->tensors[node->index];
        most = tw_max(most, elements);
    }
    return largest;
}

static void sort_axes(tw_problem *p, tw_tensor_info *tensors, int first, int end) {
    const int64_t *strides = largest_tensor(p)->strides;
    for (int sorted = first + 1; sorted < end; sorted++)
        for (int axis = sorted; axis > first && tw_abs(strides[axis]) > tw_abs(strides[axis - 1]); axis--)
            swap_axes(p, tensors, axis, axis - 1);
}

static void sort_and_merge(tw_problem *p, tw_tensor_info *tensors, int first, int end) {
    sort_axes(p, tensors, first, end);
    for (int axis = end - 2; axis >= first; axis--)
        try_merge(p, tensors, axis);
}

static void move_axis(tw_problem *p, tw_tensor_info *tensors, int from, int later) {
    for (int axis = from; axis < later; axis++)
        swap_axes(p, tensors, axis, axis + 1);
}

/* The reduced axes set the order of a sum, so invariance leaves them as the program has them. */
static void simplify_reduction_axes(tw_problem *p, tw_tensor_info *tensors) {
    int kept = p->rank;
    for (int axis = p->rank - 1; axis >= 0; axis--)
        if (p->reduced_axes >> axis & 1)
            move_axis(p, tensors, axis, --kept);
    if (!p->invariant)
        sort_and_merge(p, tensors, kept, p->rank);
    const int reduced = p->rank - kept;
    sort_and_merge(p, tensors, 0, kept);
    if (kept == 0)
        add_outer_axis(p, tensors);
    const int rows = p->rank - reduced - 1;
    move_axis(p, tensors, rows, p->rank - 2);
    p->reduced_axes = 0;
    for (int axis = 0; axis < p->rank; axis++)
        p->reduced_axes |= (uint32_t)(axis >= rows && axis != p->rank - 2) << axis;
}

static void make_groups_batches(tw_problem *p, tw_tensor_info *tensors) {
    p->rank++;
    for (int axis = TW_GROUP_AXIS; axis > 0; axis--)
        swap_axes(p, tensors, axis, axis - 1);
}

void tw_simplify_axes(tw_problem *p, tw_tensor_info *tensors) {
    if (tw_is_grouped(p))
        make_groups_batches(p, tensors);
    else if (p->product_count)
        simplify_product_axes(p, tensors);
    else if (p->reduced_axes)
        simplify_reduction_axes(p, tensors);
    else
        simplify_elementwise_axes(p, tensors);
}
