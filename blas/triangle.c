/* A triangle is a rectangle between two triangles of half its size. So most of the work is in a few large
 * products, and only the small blocks on the diagonal are computed whole. */
#include "triangle.h"

#include <stdlib.h>

#include "product.h"

enum { DIAGONAL_BLOCK = 64 }; /* its sums take 32 KiB of the caller's stack */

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
    multiply_apart(&(product){ p->type, .alpha = 1, .beta = 0, p->a, p->b, sums });
    add_sums(*p, sums, which);
}

static void multiply_halves(const product *p, part which) {
    if (p->c.rows <= DIAGONAL_BLOCK) {
        multiply_on_diagonal(p, which);
        return;
    }
    const int64_t first = tw_round_up(p->c.rows / 2, DIAGONAL_BLOCK), second = p->c.rows - first;
    const product top = block_of(p, 0, first, 0, first), bottom = block_of(p, first, second, first, second);
    const product rectangle =
        which == UPPER_TRIANGLE ? block_of(p, 0, first, first, second) : block_of(p, first, second, 0, first);
    multiply_halves(&top, which);
    multiply_apart(&rectangle);
    multiply_halves(&bottom, which);
}

void multiply_triangle(const product *p, part which) {
    if (p->c.rows == 0 || !has_terms(p)) {
        scale(*p, which);
        return;
    }
    product apart = *p;
    void *copies[2];
    move_apart(&apart, copies);
    multiply_halves(&apart, which);
    free(copies[0]);
    free(copies[1]);
}
