#include "overlap.h"

#include <stdlib.h>

#include "ir/tensor.h"

static int64_t longest_stride(const matrix *m) {
    return tw_max(m->rows > 1 ? m->row_stride : 0, m->columns > 1 ? tw_abs(m->column_stride) : 0);
}

/* How many elements it covers, once addresses are taken modulo `period`. */
static int64_t width_within(const matrix *m, int64_t period) {
    const int64_t row_stride = m->row_stride, column_stride = tw_abs(m->column_stride);
    return 1 + (row_stride == period ? 0 : (m->rows - 1) * row_stride) +
           (column_stride == period ? 0 : (m->columns - 1) * column_stride);
}

/* As LAPACK's blocks of one matrix do. tw_tensors_overlap settles more cases, but takes longer than a small
 * product, and a needless copy is harmless. */
static bool lie_side_by_side(const matrix *a, const matrix *b, tw_type type) {
    const int64_t period = tw_max(1, tw_max(longest_stride(a), longest_stride(b))), size = size_of(type);
    const int64_t rest = (int64_t)(bounds_of(b, type).lowest - bounds_of(a, type).lowest) % (period * size);
    const int64_t offset = rest < 0 ? rest + period * size : rest;
    return offset >= width_within(a, period) * size &&
           offset + width_within(b, period) * size <= period * size;
}

void *move_from_under(const matrix *c, matrix *operand, tw_type type) {
    if (lie_apart(c, operand, type) || lie_side_by_side(c, operand, type))
        return NULL;
    const int64_t rows = operand->rows, columns = operand->columns;
    const matrix copy = { malloc((size_t)(rows * columns * size_of(type))), rows, columns, columns, 1 };
    if (copy.data) {
        const tw_tensor to = tensor_of(copy, type), from = tensor_of(*operand, type);
        tw_tensor_copy(&to, &from);
        *operand = copy;
    }
    return copy.data;
}
