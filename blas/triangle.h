/* One triangle of a square product, for about half the work of the whole. */
#pragma once
#include "loops.h"

/* The rest of c is neither read nor written. */
void multiply_triangle(const product *p, part which);
