/* Times a loaded call on its device's own clock. */
#pragma once
#include "call.h"

enum { FEWEST_BATCHES = 3, MOST_BATCHES = 25 };

/* Seconds for one call. */
typedef struct {
    double first_s; /* with planning, compiling and the work on constants */
    double median_s, fastest_s, slowest_s;
    int batches, calls_per_batch;
    double batch_s[MOST_BATCHES];
} timing;

tw_status time_call(call *c, timing *t);

/* For invocations that take turns. Begin with each, and then add a batch to each in every round. */
tw_status begin_timing(const call *c, const invocation *v, timing *t);
tw_status add_batch(const call *c, const invocation *v, timing *t);
