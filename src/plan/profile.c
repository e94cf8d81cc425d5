/* One profiler for every device: it brackets each kernel with the device's own events. */
#include "plan/profile.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/nvtx.h"
#include "base/settings.h"
#include "plan/recording.h"

enum { MAX_PENDING = 1024, MAX_DEVICES = 64 };

/* A launch whose events have not been read. Reading them waits, so it is done rarely. */
typedef struct {
    tw_device *device;
    void *start, *end;
    int kernel, lane;
} pending;

/* Ties a device's clock to the host's. */
typedef struct {
    tw_device *device;
    void *event;
    double host_s;
} origin;

/* Guarded by TW_LOCK_PROFILE. */
static struct session {
    tw_recording recording;
    tw_status status;
    double began_s;
    int pending_count, origin_count;
    pending pending[MAX_PENDING];
    origin origins[MAX_DEVICES];
} *session;

_Atomic int tw_watcher_count;
static _Atomic bool is_profiling;

static const origin *origin_of(const tw_device *device) {
    for (int i = 0; i < session->origin_count; i++)
        if (session->origins[i].device == device)
            return &session->origins[i];
    return NULL;
}

static tw_status read_events(const pending *launch) {
    tw_device *device = launch->device;
    const origin *zero = origin_of(device);
    double start_s, seconds;
    TW_TRY(device->elapsed(device, launch->start, launch->end, &seconds));
    TW_TRY(device->elapsed(device, zero->event, launch->start, &start_s));
    return tw_record_launch(&session->recording, (tw_launch_record){ launch->kernel, launch->lane,
                                                                     zero->host_s + start_s, seconds });
}

static tw_status settle(const pending *launch) {
    tw_device *device = launch->device;
    bool switched;
    TW_TRY(device->enter(device, &switched));
    const tw_status status = read_events(launch);
    device->forget(device, launch->start);
    device->forget(device, launch->end);
    device->leave(device, switched);
    return status;
}

static void settle_all(void) {
    for (int i = 0; i < session->pending_count; i++) {
        const tw_status status = settle(&session->pending[i]);
        session->status = session->status == TW_OK ? status : session->status;
    }
    session->pending_count = 0;
}

static tw_status add_origin(tw_device *device, void *stream) {
    if (!session || origin_of(device))
        return TW_OK;
    if (session->origin_count == MAX_DEVICES)
        return TW_FAIL(TW_FAILED, "a profile holds at most %d devices", MAX_DEVICES);
    origin *zero = &session->origins[session->origin_count];
    *zero = (origin){ device, .host_s = tw_now_s() - session->began_s };
    TW_TRY(device->mark(device, stream, &zero->event));
    session->origin_count++;
    return TW_OK;
}

/* On the CPU a lane is a calling thread, and on other devices a stream. Takes over the events. */
static bool add_pending(pending launch, const tw_label *label, void *stream) {
    static _Thread_local char this_thread;
    const void *lane = launch.device->id.kind == TW_CPU ? &this_thread : stream;
    if (!session || !origin_of(launch.device) || session->status != TW_OK)
        return false;
    session->status = tw_record_names(&session->recording, label, launch.device->target.name, lane,
                                      &launch.kernel, &launch.lane);
    if (session->status != TW_OK)
        return false;
    if (session->pending_count == MAX_PENDING)
        settle_all();
    session->pending[session->pending_count++] = launch;
    return true;
}

/* In place, since the path may be a pipe or a device. */
static tw_status write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    const bool written = file && fputs(text, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return TW_FAIL(TW_FAILED, "cannot write %s: %s", path, strerror(errno));
    return TW_OK;
}

static void write_trace_at_exit(void) {
    char *trace;
    const char *path = tw_setting("TILEWRIGHT_TRACE");
    if (!path || !is_profiling)
        return;
    if (tw_end_profile(NULL, NULL, &trace) != TW_OK || write_text(path, trace) != TW_OK)
        fprintf(stderr, "tilewright: TILEWRIGHT_TRACE: %s\n", tw_last_error());
    tw_free(trace);
}

/* Handlers run last to first, so one that is added after a device's driver has started runs before its own.
 */
static tw_status begin_timing(tw_device *device, void *stream, pending *launch) {
    tw_lock(TW_LOCK_PROFILE);
    if (session && !origin_of(device) && tw_setting("TILEWRIGHT_TRACE"))
        atexit(write_trace_at_exit);
    const tw_status status = add_origin(device, stream);
    tw_unlock(TW_LOCK_PROFILE);
    TW_TRY(status);
    return device->mark(device, stream, &launch->start);
}

static tw_status run_timed(const tw_kernel *kernel, const tw_label *label, tw_device *device,
                           const tw_value *buffers, const tw_context *context) {
    pending launch = { device };
    TW_TRY(begin_timing(device, context->stream, &launch));
    tw_status status = kernel->run(kernel, buffers, context);
    if (status == TW_OK)
        status = device->mark(device, context->stream, &launch.end);
    tw_lock(TW_LOCK_PROFILE);
    const bool is_kept = status == TW_OK && add_pending(launch, label, context->stream);
    tw_unlock(TW_LOCK_PROFILE);
    if (!is_kept)
        device->forget(device, launch.start);
    if (!is_kept && launch.end)
        device->forget(device, launch.end);
    return status;
}

/* A kernel that a graph is capturing does not run now, so there is nothing to time. */
tw_status tw_run_watched(const tw_kernel *kernel, const tw_label *label, tw_device *device,
                         const tw_value *buffers, const tw_context *context) {
    tw_nvtx_push(label->name, label->sizes);
    const tw_status status = is_profiling && !device->capturing(device, context->stream)
                                 ? run_timed(kernel, label, device, buffers, context)
                                 : kernel->run(kernel, buffers, context);
    tw_nvtx_pop();
    return status;
}

static tw_status open_session(void) {
    if (session)
        return TW_FAIL(TW_BAD_VALUE, "a profile is being taken already%s",
                       tw_setting("TILEWRIGHT_TRACE") ? ", for TILEWRIGHT_TRACE" : "");
    session = calloc(1, sizeof *session);
    if (!session)
        return TW_OUT_OF_MEMORY();
    session->began_s = tw_now_s();
    is_profiling = true;
    tw_watcher_count++;
    return TW_OK;
}

static tw_status begin(void) {
    tw_lock(TW_LOCK_PROFILE);
    const tw_status status = open_session();
    tw_unlock(TW_LOCK_PROFILE);
    return status;
}

static tw_status close_session(tw_recording *recording) {
    if (!session)
        return TW_FAIL(TW_BAD_VALUE, "no profile is being taken");
    is_profiling = false;
    tw_watcher_count--;
    settle_all();
    for (const origin *zero = session->origins; zero < session->origins + session->origin_count; zero++) {
        bool switched;
        if (zero->device->enter(zero->device, &switched) != TW_OK)
            continue;
        zero->device->forget(zero->device, zero->event);
        zero->device->leave(zero->device, switched);
    }
    const tw_status status = session->status;
    *recording = session->recording;
    free(session);
    session = NULL;
    return status == TW_OK ? TW_OK
                           : TW_FAIL(status, "the profile is incomplete: a device failed, or memory ran out");
}

tw_status tw_end_profile(char **table, char **json, char **trace) {
    char **const texts[] = { table, json, trace };
    void (*const printers[])(tw_text *, const tw_recording *) = { tw_print_table, tw_print_kernels_json,
                                                                  tw_print_trace };
    tw_recording recording = { 0 };
    tw_lock(TW_LOCK_PROFILE);
    tw_status status = close_session(&recording);
    tw_unlock(TW_LOCK_PROFILE);
    tw_text printed[TW_COUNT(texts)] = { 0 };
    for (int i = 0; i < TW_COUNT(texts) && status == TW_OK; i++)
        if (texts[i]) {
            printers[i](&printed[i], &recording);
            status = tw_text_status(&printed[i]);
        }
    for (int i = 0; i < TW_COUNT(texts); i++)
        if (texts[i])
            tw_text_release(&printed[i], status, texts[i]);
    tw_arena_free(&recording.arena);
    return status;
}

static void start_watchers(void) {
    tw_watcher_count += tw_start_nvtx();
    if (tw_setting("TILEWRIGHT_TRACE") && begin() == TW_OK)
        atexit(write_trace_at_exit);
}

void tw_start_watchers(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_watchers);
}

tw_status tw_begin_profile(void) {
    tw_start_watchers();
    return begin();
}
