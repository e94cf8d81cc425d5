#include "product.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "loops.h"
#include "programs.h"

enum { DIAGONAL_BLOCK = 64 }; /* its sums take 32 KiB of the caller's stack */

/* Nothing else can tell the user why the program has become slow. */
static void multiply_after_failure(const product *p) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(stderr, "tilewright: %s; such BLAS calls are computed by a slow loop\n", tw_last_error());
    multiply_by_loops(p);
}

/* The product has elements and terms, and its c overlaps neither a nor b. */
static void multiply_whole(const product *p) {
    if (!multiply_if_small(p) && run_program(p) != TW_OK)
        multiply_after_failure(p);
}

static product block_of(const product *p, int64_t row, int64_t rows, int64_t column, int64_t columns) {
    product block = *p;
    block.a.data = address_in(p->a, p->type, row, 0);
    block.b.data = address_in(p->b, p->type, 0, column);
    block.c.data = address_in(p->c, p->type, row, column);
    block.a.rows = block.c.rows = rows;
    block.b.columns = block.c.columns = columns;
    return block;
}

/* Not inlined, so that the recursion does not hold a buffer at each level. */
static __attribute__((noinline)) void multiply_on_diagonal(const product *p, part which) {
    _Alignas(64) char buffer[sizeof(double) * DIAGONAL_BLOCK * DIAGONAL_BLOCK];
    const matrix sums = { buffer, p->c.rows, p->c.columns, p->c.columns, 1 };
    multiply_whole(&(product){ p->type, .alpha = 1, .beta = 0, p->a, p->b, sums });
    add_sums(*p, sums, which);
}

/* A triangle is a rectangle between two triangles of half its size. So most of the work is in a few large
 * products, and only the small blocks on the diagonal are computed whole. */
static void multiply_triangle(const product *p, part which) {
    if (p->c.rows <= DIAGONAL_BLOCK) {
        multiply_on_diagonal(p, which);
        return;
    }
    const int64_t first = tw_round_up(p->c.rows / 2, DIAGONAL_BLOCK), second = p->c.rows - first;
    const product top = block_of(p, 0, first, 0, first), bottom = block_of(p, first, second, first, second);
    const product rectangle =
        which == UPPER_TRIANGLE ? block_of(p, 0, first, first, second) : block_of(p, first, second, 0, first);
    multiply_triangle(&top, which);
    multiply_whole(&rectangle);
    multiply_triangle(&bottom, which);
}

void multiply_part(const product *p, part which) {
    if (!has_elements(p))
        return;
    if (!has_terms(p)) {
        scale(*p, which);
        return;
    }
    product apart = *p;
    void *a = move_from_under(&p->c, &apart.a, p->type), *b = move_from_under(&p->c, &apart.b, p->type);
    if (which == WHOLE)
        multiply_whole(&apart);
    else
        multiply_triangle(&apart, which);
    free(a);
    free(b);
}
