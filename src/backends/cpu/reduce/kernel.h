/* Runs a problem's stages on a team of threads. */
#pragma once
#include "backends/cpu/reduce/stages.h"
#include "backends/cpu/share.h"

typedef struct {
    tw_sweep_choice sweeps;
    int threads;
    int splits; /* above one, threads share each row, and meet after each sweep */
    bool prefetches;
} tw_reduce_choice;

/* Groups never span two batches. */
static inline int64_t tw_count_groups(const tw_problem *p, int64_t group) {
    return tw_batches(p) / tw_reduced_batches(p) * tw_ceil_div(tw_rows(p), group);
}

size_t tw_reduce_workspace_bytes(const tw_stages *stages, const tw_reduce_choice *choice);
tw_status tw_make_reduce_kernel(const tw_problem *p, const tw_loops *loops, const tw_reduce_choice *choice,
                                tw_kernel **kernel);
