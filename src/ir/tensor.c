#include "ir/tensor.h"

#include <string.h>

tw_tensor tw_dense(const void *data, tw_type type, int rank, const int64_t *sizes) {
    tw_tensor tensor = { .data = (void *)data, .type = type, .rank = rank };
    uint64_t stride = 1; /* unsigned, since sizes are not checked until a call */
    for (int i = (int)tw_min(rank, TW_MAX_RANK) - 1; i >= 0; i--) {
        tensor.sizes[i] = sizes[i];
        tensor.strides[i] = (int64_t)stride;
        stride *= (uint64_t)tw_max(sizes[i], 1);
    }
    return tensor;
}

tw_tensor tw_matrix(const void *data, tw_type type, int64_t rows, int64_t columns) {
    return tw_dense(data, type, 2, (int64_t[]){ rows, columns });
}

tw_tensor tw_vector(const void *data, tw_type type, int64_t size) { return tw_dense(data, type, 1, &size); }

tw_tensor tw_real(double value) {
    return (tw_tensor){ .type = TW_F64, .device.kind = TW_NUMBER, .number.real = value };
}

tw_tensor tw_integer(int64_t value) {
    return (tw_tensor){ .type = TW_I64, .device.kind = TW_NUMBER, .number.integer = value };
}

int tw_inner_axis(const tw_tensor *tensor) {
    const tw_layout layout = tw_layout_of(tensor);
    int inner = TW_NONE;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t step = tw_abs(layout.strides[axis]);
        if (step == 0 && axis > 0 && tensor->sizes[axis] > 1)
            return TW_NONE;
        if (step != 0 && (inner == TW_NONE || step <= tw_abs(layout.strides[inner])))
            inner = axis;
    }
    return inner;
}

void tw_put_channels_last(tw_tensor *tensor) {
    for (int axis = 2; axis < tensor->rank; axis++)
        tensor->strides[axis] *= tw_max(tensor->sizes[1], 1);
    tensor->strides[1] = 1;
}

tw_span tw_tensor_span(const tw_tensor *tensor) {
    const int64_t size = tw_type_size(tensor->type);
    const tw_shape shape = tw_shape_of(tensor);
    if (tensor->device.kind == TW_NUMBER || tw_shape_elements(&shape) == 0)
        return (tw_span){ 0 };
    tw_span span = { 0, size };
    for (int i = 0; i < tensor->rank; i++) {
        const int64_t reach = (tensor->sizes[i] - 1) * tensor->strides[i] * size;
        *(reach < 0 ? &span.low : &span.high) += reach;
    }
    return span;
}

/* Offsets of the form sum of stride * (0 to last), with distinct strides, largest first. */
typedef struct {
    int count;
    struct {
        int64_t stride, last;
    } axes[2 * TW_MAX_RANK];
} lattice;

static void add_axes(lattice *offsets, const tw_tensor *tensor) {
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->sizes[i] <= 1 || tensor->strides[i] == 0)
            continue;
        const int64_t stride = tw_abs(tensor->strides[i]) * tw_type_size(tensor->type);
        int at = 0;
        while (at < offsets->count && offsets->axes[at].stride > stride)
            at++;
        if (at == offsets->count || offsets->axes[at].stride != stride) {
            const size_t later = (size_t)(offsets->count++ - at);
            memmove(&offsets->axes[at + 1], &offsets->axes[at], later * sizeof offsets->axes[0]);
            offsets->axes[at].stride = stride;
            offsets->axes[at].last = 0;
        }
        offsets->axes[at].last += tensor->sizes[i] - 1;
    }
}

static int64_t reach_from(const lattice *offsets, int axis) {
    int64_t reach = 0;
    for (; axis < offsets->count; axis++)
        reach += offsets->axes[axis].stride * offsets->axes[axis].last;
    return reach;
}

/* Whether the axes from `axis` on can add up to anything in [low, high]. */
static bool can_reach(const lattice *offsets, int axis, int64_t low, int64_t high, int *patience) {
    if (high < 0 || low > reach_from(offsets, axis))
        return false;
    if (axis == offsets->count || --*patience < 0)
        return true;
    const int64_t stride = offsets->axes[axis].stride;
    const int64_t first = tw_ceil_div(tw_max(0, low - reach_from(offsets, axis + 1)), stride);
    for (int64_t i = first; i <= tw_min(offsets->axes[axis].last, high / stride); i++)
        if (can_reach(offsets, axis + 1, low - i * stride, high - i * stride, patience))
            return true;
    return false;
}

/* Walking up through `a` from its first byte, and down through `b` from its last, the two walks meet. */
bool tw_tensors_overlap(const tw_tensor *a, const tw_tensor *b) {
    const tw_span in_a = tw_tensor_span(a), in_b = tw_tensor_span(b);
    if (in_a.high == 0 || in_b.high == 0)
        return false;
    lattice offsets = { 0 };
    add_axes(&offsets, a);
    add_axes(&offsets, b);
    const int64_t gap = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data) + in_b.high - 1 - in_a.low;
    const int64_t within_elements = tw_type_size(a->type) - 1 + tw_type_size(b->type) - 1;
    int patience = 100000;
    return can_reach(&offsets, 0, gap - within_elements, gap, &patience);
}

bool tw_tensor_overlaps_itself(const tw_tensor *tensor) {
    if (tw_tensor_span(tensor).high == 0)
        return false;
    lattice offsets = { 0 };
    add_axes(&offsets, tensor);
    int moving_axes = 0;
    for (int i = 0; i < tensor->rank; i++)
        moving_axes += tensor->sizes[i] > 1;
    for (int i = 0; i < offsets.count; i++)
        if (offsets.axes[i].stride <= reach_from(&offsets, i + 1))
            return true;
    return offsets.count < moving_axes;
}

bool tw_tensors_coincide(const tw_tensor *a, const tw_tensor *b) {
    bool same = a->data == b->data && a->type == b->type && a->rank == b->rank;
    for (int i = 0; same && i < a->rank; i++)
        same = a->sizes[i] == b->sizes[i] && (a->sizes[i] == 1 || a->strides[i] == b->strides[i]);
    return same;
}

static void copy_from_axis(const tw_tensor *to, const tw_tensor *from, int axis, char *target,
                           const char *source) {
    const int64_t size = tw_type_size(to->type);
    if (axis == to->rank)
        memcpy(target, source, (size_t)size);
    else if (axis == to->rank - 1 && to->strides[axis] == 1 && from->strides[axis] == 1)
        memcpy(target, source, (size_t)(size * to->sizes[axis]));
    else
        for (int64_t i = 0; i < to->sizes[axis]; i++)
            copy_from_axis(to, from, axis + 1, target + i * to->strides[axis] * size,
                           source + i * from->strides[axis] * size);
}

void tw_tensor_copy(const tw_tensor *to, const tw_tensor *from) {
    if (tw_tensor_span(to).high != 0)
        copy_from_axis(to, from, 0, to->data, from->data);
}
