/* --check: compares a call's results with those of the reference solver on the CPU. */
#pragma once
#include "call.h"

typedef struct {
    double difference; /* the largest between finite values */
    /* Of the elements that are outside their tolerance: */
    int64_t outside; /* how many */
    double farthest; /* their largest difference, which is infinite if a NaN or an infinity is out of place */
    int64_t farthest_at;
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
