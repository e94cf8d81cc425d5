/* Times a loaded call on its device's own clock. */
#pragma once
#include "call.h"

/* Seconds for one call. */
typedef struct {
    double first_s; /* with planning, compiling and the work on constants */
    double median_s, fastest_s, slowest_s;
    int batches, calls_per_batch;
} timing;

tw_status time_call(call *c, timing *t);
