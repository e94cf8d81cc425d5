/* Repeatable random data. */
#pragma once
#include "formats/format.h"
#include "ir/positions.h"

typedef struct {
    uint64_t state;
} generator;

generator seed_with(const char *name);
/* Strictly between 0 and 1. */
double random_fraction(generator *g);

/* Floats are normal, with this standard deviation. Integers are uniform over their whole range. */
void fill_randomly(const tw_tensor *tensor, double deviation, generator *g);
void fill_with_positions(const tw_tensor *tensor, const tw_positions *positions, generator *g);
