/* Repeatable random data. */
#pragma once
#include "formats/format.h"

typedef struct {
    uint64_t state;
} generator;

generator seed_with(const char *name);
/* Strictly between 0 and 1. */
double random_fraction(generator *g);

/* Floats are normal, with this standard deviation. Integers are uniform over their whole range. */
void fill_randomly(const tw_tensor *tensor, double deviation, generator *g);
/* Uniform from 0 to one less than `entries`. */
void fill_with_indices(const tw_tensor *tensor, int64_t entries, generator *g);
