/* Compares a call's results with those of an oracle: for --check, the reference solver on the CPU. */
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
    const char *rival; /* a solver list, run on the call's device; NULL for the reference solver */
    tw_tensor expected[TW_MAX_OUTPUTS];
} oracle;

typedef struct {
    bool passed;
    oracle oracle;
    comparison comparisons[TW_MAX_OUTPUTS];
    bool agrees[TW_MAX_OUTPUTS];
} verdict;

/* The call has run, and its results are fetched. A mismatch is a verdict, not a failure. */
tw_status check_results(call *c, verdict *v);

/* The same in two steps, so that one answer serves many solvers. `solved` is what gave the results. */
tw_status consult_oracle(call *c, oracle *o);
tw_status judge_results(call *c, const invocation *solved, const oracle *o, verdict *v);

/* Whether the reference solver is estimated to take no longer than a user will wait unasked. */
tw_status is_reference_affordable(const call *c, bool *is_affordable);

/* For a verdict that did not pass: says where. */
tw_status fail_with_mismatch(const call *c, const verdict *v);
