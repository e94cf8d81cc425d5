/* The host as a device. Its work is over when a call returns, so streams mean nothing here. */
#include "backends/cpu/backend.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backends/reference/reference.h"

static tw_status enter(tw_device *device, bool *switched) {
    *switched = false;
    return TW_OK;
}

static void leave(tw_device *device, bool switched) {}

static tw_status alloc(tw_device *device, size_t bytes, void **memory) {
    return posix_memalign(memory, 64, bytes) == 0 ? TW_OK
                                                  : TW_FAIL(TW_NO_MEMORY, "cannot allocate %zu bytes", bytes);
}

static void release(tw_device *device, void *memory) { free(memory); }
static tw_status borrow(tw_device *device, size_t bytes, void *stream, void **memory) {
    return alloc(device, bytes, memory);
}
static void give_back(tw_device *device, void *memory, void *stream) { free(memory); }

static tw_status copy(tw_device *device, void *to, const void *from, size_t bytes, void *stream) {
    memcpy(to, from, bytes);
    return TW_OK;
}

static tw_status mark(tw_device *device, void *stream, void **event) {
    *event = malloc(sizeof(struct timespec));
    if (!*event)
        return TW_OUT_OF_MEMORY();
    clock_gettime(CLOCK_MONOTONIC, *event);
    return TW_OK;
}

static tw_status await(tw_device *device, void *event, void *stream, bool *happened) {
    *happened = true;
    return TW_OK;
}

static tw_status elapsed(tw_device *device, void *start, void *end, double *seconds) {
    const struct timespec *from = start, *to = end;
    *seconds = (double)(to->tv_sec - from->tv_sec) + 1e-9 * (double)(to->tv_nsec - from->tv_nsec);
    return TW_OK;
}

static tw_status finish(tw_device *device, void *stream) { return TW_OK; }

static tw_status outside_capture(tw_device *device, void *stream, tw_status (*work)(void *, void *),
                                 void *argument) {
    return work(argument, stream);
}

static tw_device host = {
    .target = { "cpu", TW_CPU, .cores = 1, .alignment = 1 },
    .enter = enter,
    .leave = leave,
    .alloc = alloc,
    .free = release,
    .borrow = borrow,
    .give_back = give_back,
    .copy = copy,
    .mark = mark,
    .await = await,
    .elapsed = elapsed,
    .forget = release,
    .finish = finish,
    .outside_capture = outside_capture,
};

static tw_status open_host(int index, tw_device **device) {
    *device = &host;
    return TW_OK;
}

static bool describe(const char *name, tw_target *target) {
    *target = host.target;
    return strcmp(name, "cpu") == 0;
}

static void diagnose(tw_text *report) { tw_text_printf(report, "  threads: %d\n", host.target.cores); }

static const tw_solver *const solvers[] = { &tw_reference_solver, NULL };

const tw_backend tw_cpu_backend = { "cpu", TW_CPU, solvers, "cpu", open_host, describe, diagnose };
