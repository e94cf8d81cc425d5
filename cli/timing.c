#include "timing.h"

#include <math.h>
#include <stdlib.h>

#define BATCH_SECONDS 0.02
#define TURN_SECONDS 0.005
#define WARM_UP_SECONDS 0.1
#define TOTAL_SECONDS 0.5

enum { MOST_CALLS = 1 << 20 };

/* Every batch is queued before any is waited for, so a GPU is never idle between them. */
static tw_status queue_batches(const call *c, const invocation *v, int batches, int calls, void **marks) {
    TW_TRY(c->device->mark(c->device, NULL, &marks[0]));
    for (int batch = 0; batch < batches; batch++) {
        for (int i = 0; i < calls; i++)
            TW_TRY(invoke(v));
        TW_TRY(c->device->mark(c->device, NULL, &marks[batch + 1]));
    }
    return TW_OK;
}

static tw_status time_batches(const call *c, const invocation *v, int batches, int calls, double *seconds) {
    void *marks[MOST_BATCHES + 1] = { 0 };
    tw_status status = queue_batches(c, v, batches, calls, marks);
    for (int i = 0; status == TW_OK && i < batches; i++)
        status = c->device->elapsed(c->device, marks[i], marks[i + 1], &seconds[i]);
    for (int i = 0; i <= batches && marks[i]; i++)
        c->device->forget(c->device, marks[i]);
    return status;
}

/* Lets clocks and threads settle, while the batch grows until it is long enough to time. */
static tw_status warm_up(call *c, timing *t) {
    double seconds = 0;
    t->calls_per_batch = 1;
    for (double spent = 0; spent < WARM_UP_SECONDS && t->calls_per_batch < MOST_CALLS; spent += seconds) {
        if (spent > 0 && seconds < BATCH_SECONDS)
            t->calls_per_batch *= 2;
        TW_TRY(time_batches(c, &c->on_device, 1, t->calls_per_batch, &seconds));
    }
    t->batches = (int)fmax(FEWEST_BATCHES, fmin(TOTAL_SECONDS / seconds, MOST_BATCHES));
    return TW_OK;
}

static int by_value(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void summarise(timing *t) {
    double *seconds = t->batch_s;
    qsort(seconds, (size_t)t->batches, sizeof *seconds, by_value);
    t->fastest_s = seconds[0] / t->calls_per_batch;
    t->median_s = (seconds[(t->batches - 1) / 2] + seconds[t->batches / 2]) / 2 / t->calls_per_batch;
    t->slowest_s = seconds[t->batches - 1] / t->calls_per_batch;
}

tw_status time_call(call *c, timing *t) {
    TW_TRY(time_batches(c, &c->on_device, 1, 1, &t->first_s));
    TW_TRY(warm_up(c, t));
    TW_TRY(time_batches(c, &c->on_device, t->batches, t->calls_per_batch, t->batch_s));
    summarise(t);
    return TW_OK;
}

tw_status begin_timing(const call *c, const invocation *v, timing *t) {
    TW_TRY(time_batches(c, v, 1, 1, &t->first_s));
    for (t->calls_per_batch = 1; t->calls_per_batch < MOST_CALLS; t->calls_per_batch *= 2) {
        double seconds;
        TW_TRY(time_batches(c, v, 1, t->calls_per_batch, &seconds));
        if (seconds >= TURN_SECONDS)
            break;
    }
    return TW_OK;
}

tw_status add_batch(const call *c, const invocation *v, timing *t) {
    TW_TRY(time_batches(c, v, 1, t->calls_per_batch, &t->batch_s[t->batches]));
    t->batches++;
    summarise(t);
    return TW_OK;
}
