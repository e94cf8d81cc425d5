/* The toy's work is over when a call returns, so it has no streams, and an event is a time of day. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "toy.h"

const tw_host *host;

static tw_status enter(tw_device *device, bool *switched) {
    *switched = false;
    return TW_OK;
}

static void leave(tw_device *device, bool switched) {}

static tw_status alloc(tw_device *device, size_t bytes, void **memory) {
    *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
    if (!*memory)
        host->set_error("the toy is out of memory");
    return *memory ? TW_OK : TW_NO_MEMORY;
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
    const tw_status status = alloc(device, sizeof(struct timespec), event);
    if (status == TW_OK)
        timespec_get(*event, TIME_UTC);
    return status;
}

static tw_status await(tw_device *device, void *event, void *stream, bool *happened) {
    *happened = true;
    return TW_OK;
}

static tw_status elapsed(tw_device *device, void *start, void *end, double *seconds) {
    const struct timespec *from = start, *to = end;
    *seconds = difftime(to->tv_sec, from->tv_sec) + 1e-9 * (double)(to->tv_nsec - from->tv_nsec);
    return TW_OK;
}

static tw_status finish(tw_device *device, void *stream) { return TW_OK; }
static bool capturing(tw_device *device, void *stream) { return false; }
static tw_status aside(tw_device *device, tw_status (*work)(void *, void *), void *argument) {
    return work(argument, NULL);
}

static tw_device toy = {
    .target = { .name = "toy",
                .cores = 1,
                .alignment = 1,
                .memory_bytes_per_s = 1e10,
                .peak_flops = { [TW_F32] = 2e9 } },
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
    .capturing = capturing,
    .aside = aside,
};

static tw_status open_toy(int index, tw_device **device) {
    *device = &toy;
    if (index != 0)
        host->set_error("there is only one toy");
    return index == 0 ? TW_OK : TW_UNAVAILABLE;
}

static bool describe(const char *name, tw_target *target) {
    if (strcmp(name, toy.target.name) != 0)
        return false;
    *target = toy.target;
    return true;
}

static void diagnose(tw_text *report) { host->print(report, "  one toy, ready\n"); }

static tw_status start(const tw_host *given) {
    static const tw_solver *const solvers[] = { &toy_solver, NULL };
    static tw_backend backend = {
        .name = "toy",
        .solvers = solvers,
        .target_names = "toy",
        .open = open_toy,
        .describe = describe,
        .diagnose = diagnose,
    };
    host = given;
    const tw_status status = host->add_backend(&backend);
    toy.id.kind = toy.target.kind = backend.kind;
    return status;
}

TW_PLUGIN(start);
