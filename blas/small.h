/* Small products go straight to their kernel: a plan would take longer to find than they take to compute. */
#pragma once
#include "backends/cpu/small.h"
#include "matrix.h"

enum { MOST_SMALL_TERMS = 1 << 19 }; /* of all sums together: beyond, threads begin to pay */

/* NULL until a program has run, and for good if the CPU's settings are bad. */
extern const tw_isa *_Atomic isa_in_use;

/* The rows of c are dense. */
INLINE bool multiply_rows_if_small(const product *p, matrix a, matrix b, matrix c) {
    const tw_isa *isa = isa_in_use;
    const int64_t size = size_of(p->type);
    if (!isa || (a.columns | c.rows | c.columns) > INT16_MAX ||
        b.rows * b.columns * size > TW_SMALL_B_BYTES || c.rows * b.rows * b.columns > MOST_SMALL_TERMS)
        return false;
    const tw_small shape = { c.rows,
                             c.columns * size,
                             a.columns,
                             a.row_stride * size,
                             a.column_stride * size,
                             b.row_stride * size,
                             b.column_stride * size,
                             c.row_stride * size,
                             c.row_stride * size,
                             p->alpha,
                             p->beta,
                             .is_f64 = p->type == TW_F64,
                             .is_scaled = p->alpha != 1 || p->beta != 0,
                             .adds_c = p->beta != 0 };
    tw_multiply_small(isa, &shape, a.data, b.data, c.data, c.data);
    return true;
}

/* False, with nothing written, if it is not one. The product has elements and terms, and its c overlaps
 * neither a nor b. */
INLINE bool multiply_if_small(const product *p) {
    if (p->c.column_stride == 1 && (p->c.columns > 1 || p->c.row_stride != 1))
        return multiply_rows_if_small(p, p->a, p->b, p->c);
    return p->c.row_stride == 1 &&
           multiply_rows_if_small(p, transposed(p->b), transposed(p->a), transposed(p->c));
}
