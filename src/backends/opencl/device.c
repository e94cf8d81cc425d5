#include "backends/opencl/device.h"

#include <stdio.h>

#include "backends/opencl/memory.h"
#include "base/lock.h"

static tw_cl_queue queue_of(const tw_device *device) { return ((const tw_opencl_device *)device)->queue; }

static tw_status enter(tw_device *device, bool *switched) {
    *switched = false;
    return TW_OK;
}

static void leave(tw_device *device, bool switched) {}

/* A driver may hold commands back until a flush, and would then time them wrongly. */
static tw_status mark(tw_device *device, void *stream, void **event) {
    tw_cl_event marker;
    TW_TRY(TW_CL_CALL(clEnqueueMarkerWithWaitList, queue_of(device), 0, NULL, &marker));
    tw_cl.clFlush(queue_of(device));
    *event = marker;
    return TW_OK;
}

/* On the one queue, all later work is behind the event already. */
static tw_status await(tw_device *device, void *event, void *stream, bool *happened) {
    *happened = true;
    return TW_OK;
}

static tw_status time_of(tw_cl_event event, uint64_t *nanoseconds) {
    TW_TRY(TW_CL_CALL(clWaitForEvents, 1, &event));
    return TW_CL_CALL(clGetEventProfilingInfo, event, TW_CL_PROFILING_COMMAND_END, sizeof *nanoseconds,
                      nanoseconds, NULL);
}

static tw_status elapsed(tw_device *device, void *start, void *end, double *seconds) {
    uint64_t from, to;
    TW_TRY(time_of(start, &from));
    TW_TRY(time_of(end, &to));
    *seconds = 1e-9 * (double)(int64_t)(to - from);
    return TW_OK;
}

static void forget(tw_device *device, void *event) { tw_cl.clReleaseEvent(event); }
static tw_status finish(tw_device *device, void *stream) { return TW_CL_CALL(clFinish, queue_of(device)); }
static bool capturing(tw_device *device, void *stream) { return false; }

static tw_status aside(tw_device *device, tw_status (*work)(void *, void *), void *argument) {
    TW_TRY(work(argument, NULL));
    return finish(device, NULL);
}

static tw_status read_driver(tw_opencl_device *self) {
    char version[128], release[96];
    TW_TRY(tw_read_device_text(self->handle, TW_CL_DEVICE_VERSION, version, sizeof version));
    TW_TRY(tw_read_device_text(self->handle, TW_CL_DRIVER_VERSION, release, sizeof release));
    snprintf(self->driver, sizeof self->driver, "%s, driver %s", version, release);
    return TW_CL_CALL(clGetDeviceInfo, self->handle, TW_CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                      sizeof self->largest_buffer, &self->largest_buffer, NULL);
}

static tw_status make_queue(tw_opencl_device *self) {
    intptr_t properties[] = { TW_CL_CONTEXT_PLATFORM, 0, 0 };
    int error = 0;
    TW_TRY(TW_CL_CALL(clGetDeviceInfo, self->handle, TW_CL_DEVICE_PLATFORM, sizeof(intptr_t), &properties[1],
                      NULL));
    if (!self->context)
        self->context = tw_cl.clCreateContext(properties, 1, &self->handle, NULL, NULL, &error);
    TW_TRY(tw_opencl_status("clCreateContext", error));
    self->queue =
        tw_cl.clCreateCommandQueue(self->context, self->handle, TW_CL_QUEUE_PROFILING_ENABLE, &error);
    return tw_opencl_status("clCreateCommandQueue", error);
}

static tw_status set_up(tw_opencl_device *self, tw_cl_device handle, int index) {
    tw_target target;
    self->handle = handle;
    TW_TRY(tw_read_opencl_target(handle, index, &target));
    TW_TRY(read_driver(self));
    TW_TRY(make_queue(self));
    self->device = (tw_device){
        .id = { TW_OPENCL, index },
        .target = target,
        .enter = enter,
        .leave = leave,
        .alloc = tw_opencl_alloc,
        .free = tw_opencl_free,
        .borrow = tw_opencl_borrow,
        .give_back = tw_opencl_give_back,
        .copy = tw_opencl_copy,
        .mark = mark,
        .await = await,
        .elapsed = elapsed,
        .forget = forget,
        .finish = finish,
        .capturing = capturing,
        .aside = aside,
    };
    return TW_OK;
}

tw_status tw_open_opencl(int index, tw_device **device) {
    static tw_opencl_device devices[TW_MAX_OPENCL_DEVICES];
    const tw_cl_device *handles;
    int count;
    TW_TRY(tw_list_opencl_devices(&handles, &count));
    if (index >= count)
        return TW_FAIL(TW_UNAVAILABLE, "there is no opencl:%d: this machine has %d OpenCL device%s", index,
                       count, count == 1 ? "" : "s");
    tw_lock(TW_LOCK_DEVICES);
    const tw_status status =
        devices[index].device.enter ? TW_OK : set_up(&devices[index], handles[index], index);
    tw_unlock(TW_LOCK_DEVICES);
    *device = &devices[index].device;
    return status;
}
