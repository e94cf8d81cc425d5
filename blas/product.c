#include "product.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/tensor.h"
#include "loops.h"
#include "programs.h"

/* Nothing else can tell the user why the program has become slow. */
static void multiply_after_failure(const product *p) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(stderr, "tilewright: %s; such BLAS calls are computed by a slow loop\n", tw_last_error());
    multiply_by_loops(p);
}

void multiply_apart(const product *p) {
    /* Small products can bypass planning here. */
    if (run_program(p) != TW_OK)
        multiply_after_failure(p);
}

/* The addresses of a matrix's lowest and highest elements. */
typedef struct {
    uintptr_t lowest, highest;
} bounds;

static inline bounds bounds_of(const matrix *m, tw_type type) {
    const uintptr_t first = (uintptr_t)m->data,
                    last = (uintptr_t)address_in(*m, type, m->rows - 1, m->columns - 1);
    return first < last ? (bounds){ first, last } : (bounds){ last, first };
}

static inline bool lie_apart(bounds a, bounds b) { return a.highest < b.lowest || b.highest < a.lowest; }

static void *move_from_under(matrix *operand, const product *p) {
    const tw_tensor from = tensor_of(*operand, p->type), c = tensor_of(p->c, p->type);
    if (!tw_tensors_overlap(&from, &c))
        return NULL;
    const int64_t rows = operand->rows, columns = operand->columns;
    char *copy = malloc((size_t)(rows * columns * size_of(p->type)));
    if (copy) { /* otherwise the program refuses the overlap, and the loops work in place, as the reference's
                   do */
        *operand = (matrix){ copy, rows, columns, columns, 1 };
        const tw_tensor to = tensor_of(*operand, p->type);
        tw_tensor_copy(&to, &from);
    }
    return copy;
}

/* BLAS forbids overlap, but libraries that pack their operands first have let callers get away with it. */
void move_apart(product *p, void *copies[2]) {
    copies[0] = move_from_under(&p->a, p);
    copies[1] = move_from_under(&p->b, p);
}

static __attribute__((noinline)) void multiply_interleaved(product p) {
    void *copies[2];
    move_apart(&p, copies);
    multiply_apart(&p);
    free(copies[0]);
    free(copies[1]);
}

void multiply(const product *p) {
    if (p->c.rows == 0 || p->c.columns == 0)
        return;
    if (!has_terms(p)) {
        scale(*p, WHOLE);
        return;
    }
    const bounds c = bounds_of(&p->c, p->type);
    if (lie_apart(c, bounds_of(&p->a, p->type)) && lie_apart(c, bounds_of(&p->b, p->type)))
        multiply_apart(p);
    else
        multiply_interleaved(*p);
}
