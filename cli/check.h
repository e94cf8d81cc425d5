/* --check: compares a call's results with those of the reference solver on the CPU. */
#pragma once
#include "call.h"

/* Errors are in units of each element's tolerance; those of integers are plain differences. */
typedef struct {
    int64_t outside;   /* how many elements are outside their tolerance */
    int64_t worst_at;  /* counted in row-major order */
    double worst;      /* infinite if a NaN or an infinity is out of place */
    double difference; /* the largest, between finite values */
} comparison;

typedef struct {
    bool passed;
    tw_tensor expected[TW_MAX_OUTPUTS];
    comparison comparisons[TW_MAX_OUTPUTS];
    bool agrees[TW_MAX_OUTPUTS];
} verdict;

/* The call has run, and its results are fetched. A mismatch is a verdict, not a failure. */
tw_status check_results(call *c, verdict *v);

/* For a verdict that did not pass: says where. */
tw_status fail_with_mismatch(const call *c, const verdict *v);
