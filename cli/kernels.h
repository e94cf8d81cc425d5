/* The kernels that run on every call, as the library's JSON explanation has them. */
#pragma once
#include "call.h"

typedef struct {
    char *json;
    tw_arena arena;
    int count, with_products;
    tw_text solvers; /* their names in order, with commas between */
    double flops, estimate_s;
    bool has_fallback, has_other_library;

    /* Of the kernel with the most arithmetic, the chosen one first: */
    int candidate_count;
    const char **candidates;
} kernels;

/* Start from zero, and free afterwards even if it fails. */
tw_status find_kernels(const invocation *v, kernels *k);
void free_kernels(kernels *k);
