/* Computes products. BLAS cannot return an error, so nothing here fails. */
#pragma once
#include "matrix.h"

void multiply(const product *p);

/* As multiply, for a product that has elements and terms, and whose c overlaps neither a nor b. */
void multiply_apart(const product *p);

/* Moves each operand that overlaps c to memory of its own, which `copies` receives, for free(). */
void move_apart(product *p, void *copies[2]);
