/* Matrices of f32 or f64, and the product that every routine comes down to. These are a fifth of a
 * tw_tensor's size, which matters to a call of a few nanoseconds. */
#pragma once
#include "base/common.h"
#include "tilewright.h"

/* For all that is between an exported name and a small product's kernel: the calls would cost as much as it.
 */
#define INLINE static inline __attribute__((always_inline))

/* Strides count elements. Only a vector's can be negative. */
typedef struct {
    char *data;
    int64_t rows, columns, row_stride, column_stride;
} matrix;

/* c = alpha * (a @ b) + beta * c, where beta = 0 does not read c, and alpha = 0 reads neither a nor b. */
typedef struct {
    tw_type type;
    double alpha, beta;
    matrix a, b, c;
} product;

/* Of c. A triangle includes the diagonal. */
typedef enum { WHOLE, UPPER_TRIANGLE, LOWER_TRIANGLE } part;

INLINE int64_t size_of(tw_type type) { return type == TW_F32 ? sizeof(float) : sizeof(double); }

INLINE char *address_in(matrix m, tw_type type, int64_t row, int64_t column) {
    return m.data + (row * m.row_stride + column * m.column_stride) * size_of(type);
}

INLINE matrix transposed(matrix m) {
    return (matrix){ m.data, m.columns, m.rows, m.column_stride, m.row_stride };
}

static inline tw_tensor tensor_of(matrix m, tw_type type) {
    return (tw_tensor){ m.data, type, .rank = 2, .sizes = { m.rows, m.columns },
                        .strides = { m.row_stride, m.column_stride } };
}
