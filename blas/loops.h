/* Plain loops over a product's result. They need no memory, no plan and no alignment. */
#pragma once
#include "matrix.h"

/* c = beta * c. These two take the product by value, so that their stores cannot alias it. */
void scale(product p, part which);

/* c = alpha * sums + beta * c */
void add_sums(product p, matrix sums, part which);

/* The last resort. */
void multiply_by_loops(const product *p);
