/* The host as a device. Its work is over when a call returns, so streams mean nothing here. */
#include "backends/cpu/backend.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backends/cpu/banded.h"
#include "backends/cpu/blas.h"
#include "backends/cpu/cblas.h"
#include "backends/cpu/depthwise.h"
#include "backends/cpu/elementwise.h"
#include "backends/cpu/grouped/solver.h"
#include "backends/cpu/memory.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/reduce/solver.h"
#include "backends/cpu/small.h"
#include "backends/cpu/split.h"
#include "backends/cpu/target.h"
#include "backends/reference/reference.h"
#include "base/lock.h"

static tw_status enter(tw_device *device, bool *switched) {
    *switched = false;
    return TW_OK;
}

static void leave(tw_device *device, bool switched) {}

static tw_status alloc(tw_device *device, size_t bytes, void **memory) { return tw_cpu_alloc(bytes, memory); }
static void release(tw_device *device, void *memory) { free(memory); }

static tw_status borrow(tw_device *device, size_t bytes, void *stream, void **memory) {
    return tw_cpu_borrow(bytes, memory);
}

static void give_back(tw_device *device, void *memory, void *stream) { tw_cpu_give_back(memory); }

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

static bool capturing(tw_device *device, void *stream) { return false; }

static tw_status aside(tw_device *device, tw_status (*work)(void *, void *), void *argument) {
    return work(argument, NULL);
}

static tw_device host = {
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

/* The machine is read once. A bad setting is read again, so that every call reports it. */
static tw_status open_host(int index, tw_device **device) {
    static _Atomic bool is_open;
    *device = &host;
    if (is_open)
        return TW_OK;
    tw_lock(TW_LOCK_DEVICES);
    const tw_status status = is_open ? TW_OK : tw_find_cpu(&host.target);
    is_open = status == TW_OK;
    tw_unlock(TW_LOCK_DEVICES);
    return status;
}

/* What the name does not say is as on this machine. */
static bool describe(const char *name, tw_target *target) {
    tw_device *device;
    if (open_host(0, &device) == TW_OK)
        *target = device->target;
    else
        *target = tw_usual_cpu;
    return tw_name_cpu(target, name);
}

static void diagnose(tw_text *report) {
    tw_device *device;
    if (open_host(0, &device) != TW_OK) {
        tw_text_printf(report, "  unusable: %s\n", tw_last_error());
        return;
    }
    const tw_target *target = &device->target;
    tw_text_printf(report, "  instruction set: %s (TILEWRIGHT_ISA chooses among ", target->name);
    tw_list_usable_isas(report);
    tw_text_printf(report, ")\n  threads: %d (TILEWRIGHT_THREADS sets them)\n", target->cores);
    tw_text_printf(report, "  caches: L1 %d KiB, L2 %d KiB, L3 %d KiB\n", (int)(target->l1_bytes >> 10),
                   (int)(target->l2_bytes >> 10), (int)(target->l3_bytes >> 10));
    const char *blas;
    if (tw_load_cblas(&blas) == TW_OK)
        tw_text_printf(report, "  BLAS: %s (TILEWRIGHT_BLAS names another)\n", blas);
    else
        tw_text_printf(report, "  %s\n", tw_last_error());
}

static const tw_solver *const solvers[] = { &tw_cpu_packed_solver,
                                            &tw_cpu_dots_solver,
                                            &tw_cpu_small_solver,
                                            &tw_cpu_split_solver,
                                            &tw_cpu_depthwise_solver,
                                            &tw_cpu_grouped_solver,
                                            &tw_cpu_grouped_dots_solver,
                                            &tw_cpu_elementwise_solver,
                                            &tw_cpu_reduce_solver,
                                            &tw_cpu_banded_solver,
                                            &tw_cpu_blas_solver,
                                            &tw_reference_solver,
                                            NULL };

const tw_backend tw_cpu_backend = {
    "cpu",     TW_CPU,
    solvers,   "cpu, avx512, avx2, neon, portable (these may go on with :cores=64:l1=48K:l2=2M:l3=96M)",
    open_host, describe,
    diagnose
};
