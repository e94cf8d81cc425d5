/* The three routines, with CBLAS's arguments at their widest. Each checks them in the reference's order, and
 * states its product. An illegal argument's position is the one in Fortran's list.
 *
 * A row-major matrix is the column-major one of its transpose, so a row-major call is first turned into a
 * column-major one. Our kernels like a result's adjacent elements in its rows, so that one states the
 * transpose of its product. */
#pragma once
#include "product.h"
#include "tally.h"
#include "xerbla.h"

/* CBLAS's values. */
enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102 };
enum { AS_STORED = 111, TRANSPOSED = 112, CONJUGATE_TRANSPOSED = 113 };
enum { UPPER = 121, LOWER = 122 };

INLINE bool is_order(int order) { return order == ROW_MAJOR || order == COLUMN_MAJOR; }
INLINE bool is_form(int form) { return form >= AS_STORED && form <= CONJUGATE_TRANSPOSED; }
INLINE int other_form(int form) { return form == AS_STORED ? TRANSPOSED : AS_STORED; }
INLINE char letter_of(int form) { return form == AS_STORED ? 'N' : 'T'; }

/* `rows` and `columns` are its sizes once it is in that form. */
INLINE matrix column_major(const void *data, int form, int64_t rows, int64_t columns, int64_t leading) {
    return form == AS_STORED ? (matrix){ (char *)data, rows, columns, 1, leading }
                             : (matrix){ (char *)data, rows, columns, leading, 1 };
}

/* With a negative increment, `data` is the address of the last element. */
INLINE matrix row_vector(tw_type type, const void *data, int64_t size, int64_t increment) {
    matrix vector = { (char *)data, 1, size, 0, increment };
    vector.data = address_in(vector, type, 0, increment < 0 ? 1 - size : 0);
    return vector;
}

/* Column-major calls. They give the first illegal argument's position, or else compute and give TW_NONE. */

INLINE int try_gemm(const entry *e, int a_form, int b_form, int64_t m, int64_t n, int64_t k, double alpha,
                    const void *a, int64_t lda, const void *b, int64_t ldb, double beta, void *c,
                    int64_t ldc) {
    if (m < 0 || n < 0 || k < 0)
        return m < 0 ? 3 : n < 0 ? 4 : 5;
    if (lda < e->least_leading || lda < (a_form == AS_STORED ? m : k))
        return 8;
    if (ldb < e->least_leading || ldb < (b_form == AS_STORED ? k : n))
        return 10;
    if (ldc < e->least_leading || ldc < m)
        return 13;
    multiply(&(product){ e->type, alpha, beta, .a = transposed(column_major(b, b_form, k, n, ldb)),
                         .b = transposed(column_major(a, a_form, m, k, lda)),
                         .c = transposed(column_major(c, AS_STORED, m, n, ldc)) });
    return TW_NONE;
}

INLINE int try_gemv(const entry *e, int form, int64_t m, int64_t n, double alpha, const void *a, int64_t lda,
                    const void *x, int64_t incx, double beta, void *y, int64_t incy) {
    if (m < 0 || n < 0)
        return m < 0 ? 2 : 3;
    if (lda < tw_max(1, m))
        return 6;
    if (incx == 0 || incy == 0)
        return incx == 0 ? 8 : 11;
    const int64_t x_size = form == AS_STORED ? n : m, y_size = form == AS_STORED ? m : n;
    if (m > 0 && n > 0) /* unlike gemm, it does not even scale a result that has no terms */
        multiply(&(product){ e->type, alpha, beta, .a = row_vector(e->type, x, x_size, incx),
                             .b = transposed(column_major(a, form, y_size, x_size, lda)),
                             .c = row_vector(e->type, y, y_size, incy) });
    return TW_NONE;
}

INLINE int try_syrk(const entry *e, bool is_upper, int form, int64_t n, int64_t k, double alpha,
                    const void *a, int64_t lda, double beta, void *c, int64_t ldc) {
    if (n < 0 || k < 0)
        return n < 0 ? 3 : 4;
    if (lda < tw_max(1, form == AS_STORED ? n : k))
        return 7;
    if (ldc < tw_max(1, n))
        return 10;
    const matrix factor = column_major(a, form, n, k, lda);
    multiply_part(&(product){ e->type, alpha, beta, .a = factor, .b = transposed(factor),
                              .c = transposed(column_major(c, AS_STORED, n, n, ldc)) },
                  is_upper ? LOWER_TRIANGLE : UPPER_TRIANGLE);
    return TW_NONE;
}

/* Calls in either order */

INLINE void end_call(const entry *e, routine r, int order, int illegal, stopwatch watch) {
    if (illegal != TW_NONE)
        refuse(e, r, order == ROW_MAJOR, illegal);
    else if (watch.row)
        count_call(watch);
}

INLINE void gemm(const entry *e, int order, int a_form, int b_form, int64_t m, int64_t n, int64_t k,
                 double alpha, const void *a, int64_t lda, const void *b, int64_t ldb, double beta, void *c,
                 int64_t ldc) {
    const stopwatch watch =
        START_CALL(m, n, k, GEMM, e->type, order == ROW_MAJOR, { letter_of(a_form), letter_of(b_form) });
    int illegal;
    if (!is_order(order) || !is_form(a_form) || !is_form(b_form))
        illegal = !is_order(order) ? 0 : !is_form(a_form) ? 1 : 2;
    else if (order == ROW_MAJOR)
        illegal = try_gemm(e, b_form, a_form, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc);
    else
        illegal = try_gemm(e, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    end_call(e, GEMM, order, illegal, watch);
}

INLINE void gemv(const entry *e, int order, int form, int64_t m, int64_t n, double alpha, const void *a,
                 int64_t lda, const void *x, int64_t incx, double beta, void *y, int64_t incy) {
    const stopwatch watch = START_CALL(m, n, TW_NONE, GEMV, e->type, order == ROW_MAJOR, { letter_of(form) });
    int illegal;
    if (!is_order(order) || !is_form(form))
        illegal = !is_order(order) ? 0 : 1;
    else if (order == ROW_MAJOR)
        illegal = try_gemv(e, other_form(form), n, m, alpha, a, lda, x, incx, beta, y, incy);
    else
        illegal = try_gemv(e, form, m, n, alpha, a, lda, x, incx, beta, y, incy);
    end_call(e, GEMV, order, illegal, watch);
}

INLINE void syrk(const entry *e, int order, int half, int form, int64_t n, int64_t k, double alpha,
                 const void *a, int64_t lda, double beta, void *c, int64_t ldc) {
    const bool is_upper = half == UPPER, is_half = is_upper || half == LOWER;
    const stopwatch watch = START_CALL(TW_NONE, n, k, SYRK, e->type, order == ROW_MAJOR,
                                       { is_upper ? 'U' : 'L', letter_of(form) });
    int illegal;
    if (!is_order(order) || !is_half || !is_form(form))
        illegal = !is_order(order) ? 0 : !is_half ? 1 : 2;
    else if (order == ROW_MAJOR)
        illegal = try_syrk(e, !is_upper, other_form(form), n, k, alpha, a, lda, beta, c, ldc);
    else
        illegal = try_syrk(e, is_upper, form, n, k, alpha, a, lda, beta, c, ldc);
    end_call(e, SYRK, order, illegal, watch);
}
