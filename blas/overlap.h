/* BLAS forbids a result to overlap an operand, but libraries that pack their operands first have let callers
 * get away with it. So such an operand is copied. */
#pragma once
#include "matrix.h"

/* The addresses of a matrix's lowest and highest elements. Only a vector runs backwards. */
typedef struct {
    uintptr_t lowest, highest;
} bounds;

INLINE bounds bounds_of(const matrix *m, tw_type type) {
    const uintptr_t first = (uintptr_t)m->data,
                    last = (uintptr_t)address_in(*m, type, m->rows - 1, m->columns - 1);
    return first < last ? (bounds){ first, last } : (bounds){ last, first };
}

/* The usual case, which needs no closer look. */
INLINE bool lie_apart(const matrix *a, const matrix *b, tw_type type) {
    const bounds first = bounds_of(a, type), second = bounds_of(b, type);
    return first.highest < second.lowest || second.highest < first.lowest;
}

/* If the operand may overlap c, points it at a copy and gives that, for free(). With no memory for one it
 * stays: programs then refuse the overlap, and the loops work in place, as the reference's do. */
void *move_from_under(const matrix *c, matrix *operand, tw_type type);
