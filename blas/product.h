/* Computes products. BLAS cannot return an error, so nothing here fails. */
#pragma once
#include "overlap.h"
#include "small.h"

/* For any product. A triangle takes about half the work of the whole, and the rest of c is neither read nor
 * written. */
void multiply_part(const product *p, part which);

INLINE bool has_elements(const product *p) { return p->c.rows > 0 && p->c.columns > 0; }
INLINE bool has_terms(const product *p) { return p->alpha != 0 && p->a.columns > 0; }

/* The whole, with a short cut for the usual small product. */
INLINE void multiply(const product *p) {
    if (!has_elements(p) || !has_terms(p) || !lie_apart(&p->c, &p->a, p->type) ||
        !lie_apart(&p->c, &p->b, p->type) || !multiply_if_small(p))
        multiply_part(p, WHOLE);
}
