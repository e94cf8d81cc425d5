/* Each routine checks its arguments in the reference's order, states its product, and counts the call.
 *
 * A row-major matrix is the column-major one of its transpose. So a row-major call is first turned into a
 * column-major one, and an illegal argument's position is that in Fortran's list. */
#include "routines.h"

#include "product.h"
#include "tally.h"
#include "triangle.h"
#include "xerbla.h"

static bool is_order(int order) { return order == ROW_MAJOR || order == COLUMN_MAJOR; }
static bool is_form(int form) { return form >= AS_STORED && form <= CONJUGATE_TRANSPOSED; }
static int other_form(int form) { return form == AS_STORED ? TRANSPOSED : AS_STORED; }
static char letter_of(int form) { return form == AS_STORED ? 'N' : 'T'; }

/* `rows` and `columns` are its sizes once it is in that form. */
static matrix column_major(const void *data, int form, int64_t rows, int64_t columns, int64_t leading) {
    return form == AS_STORED ? (matrix){ (char *)data, rows, columns, 1, leading }
                             : (matrix){ (char *)data, rows, columns, leading, 1 };
}

/* With a negative increment, `data` is the address of the last element. */
static matrix row_vector(tw_type type, const void *data, int64_t size, int64_t increment) {
    const matrix vector = { (char *)data, 1, size, 0, increment };
    return (matrix){ increment < 0 ? address_in(vector, type, 0, 1 - size) : vector.data, 1, size, 0,
                     increment };
}

/* These three give the first illegal argument's position, or else compute and give TW_NONE. Our kernels like
 * a result's adjacent elements in its rows, so each states the transpose of its product. */

static inline int try_gemm(const entry *e, int a_form, int b_form, int64_t m, int64_t n, int64_t k,
                           double alpha, const void *a, int64_t lda, const void *b, int64_t ldb, double beta,
                           void *c, int64_t ldc) {
    if (m < 0 || n < 0 || k < 0)
        return m < 0 ? 3 : n < 0 ? 4 : 5;
    if (lda < tw_max(e->least_leading, a_form == AS_STORED ? m : k))
        return 8;
    if (ldb < tw_max(e->least_leading, b_form == AS_STORED ? k : n))
        return 10;
    if (ldc < tw_max(e->least_leading, m))
        return 13;
    multiply(&(product){ e->type, alpha, beta, .a = transposed(column_major(b, b_form, k, n, ldb)),
                         .b = transposed(column_major(a, a_form, m, k, lda)),
                         .c = transposed(column_major(c, AS_STORED, m, n, ldc)) });
    return TW_NONE;
}

static int try_gemv(const entry *e, int form, int64_t m, int64_t n, double alpha, const void *a, int64_t lda,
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

static int try_syrk(const entry *e, bool is_upper, int form, int64_t n, int64_t k, double alpha,
                    const void *a, int64_t lda, double beta, void *c, int64_t ldc) {
    if (n < 0 || k < 0)
        return n < 0 ? 3 : 4;
    if (lda < tw_max(1, form == AS_STORED ? n : k))
        return 7;
    if (ldc < tw_max(1, n))
        return 10;
    const matrix factor = column_major(a, form, n, k, lda);
    multiply_triangle(&(product){ e->type, alpha, beta, factor, transposed(factor),
                                  transposed(column_major(c, AS_STORED, n, n, ldc)) },
                      is_upper ? LOWER_TRIANGLE : UPPER_TRIANGLE);
    return TW_NONE;
}

void gemm(const entry *e, int order, int a_form, int b_form, int64_t m, int64_t n, int64_t k, double alpha,
          const void *a, int64_t lda, const void *b, int64_t ldb, double beta, void *c, int64_t ldc) {
    const double start_s = start_of_call();
    const bool by_rows = order == ROW_MAJOR;
    const int illegal = !is_order(order)   ? 0
                        : !is_form(a_form) ? 1
                        : !is_form(b_form) ? 2
                        : by_rows ? try_gemm(e, b_form, a_form, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc)
                                  : try_gemm(e, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    if (illegal != TW_NONE)
        refuse(e, "gemm", by_rows, illegal);
    else if (shared_tally)
        count_call(&(call_shape){ m, n, k, GEMM, e->type, by_rows, { letter_of(a_form), letter_of(b_form) } },
                   start_s);
}

void gemv(const entry *e, int order, int form, int64_t m, int64_t n, double alpha, const void *a, int64_t lda,
          const void *x, int64_t incx, double beta, void *y, int64_t incy) {
    const double start_s = start_of_call();
    const bool by_rows = order == ROW_MAJOR;
    const int illegal = !is_order(order) ? 0
                        : !is_form(form) ? 1
                        : by_rows ? try_gemv(e, other_form(form), n, m, alpha, a, lda, x, incx, beta, y, incy)
                                  : try_gemv(e, form, m, n, alpha, a, lda, x, incx, beta, y, incy);
    if (illegal != TW_NONE)
        refuse(e, "gemv", by_rows, illegal);
    else if (shared_tally)
        count_call(&(call_shape){ m, n, TW_NONE, GEMV, e->type, by_rows, { letter_of(form) } }, start_s);
}

void syrk(const entry *e, int order, int half, int form, int64_t n, int64_t k, double alpha, const void *a,
          int64_t lda, double beta, void *c, int64_t ldc) {
    const double start_s = start_of_call();
    const bool by_rows = order == ROW_MAJOR, is_upper = half == UPPER;
    const int illegal = !is_order(order)             ? 0
                        : !is_upper && half != LOWER ? 1
                        : !is_form(form)             ? 2
                        : by_rows
                            ? try_syrk(e, !is_upper, other_form(form), n, k, alpha, a, lda, beta, c, ldc)
                            : try_syrk(e, is_upper, form, n, k, alpha, a, lda, beta, c, ldc);
    if (illegal != TW_NONE)
        refuse(e, "syrk", by_rows, illegal);
    else if (shared_tally)
        count_call(
            &(call_shape){ TW_NONE, n, k, SYRK, e->type, by_rows, { is_upper ? 'U' : 'L', letter_of(form) } },
            start_s);
}
