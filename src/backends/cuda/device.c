#include "backends/cuda/device.h"

#include "backends/cuda/driver.h"
#include "base/lock.h"

enum { OLDEST_ARCHITECTURE = 75, POOL_KEEPS_BYTES = 256 << 20 };

typedef struct {
    tw_device device;
    int handle;
    struct CUctx_st *primary; /* these two are made on first use, under TW_LOCK_DEVICES */
    struct CUmemPoolHandle_st *pool;
} gpu;

static unsigned long long address_of(const void *memory) { return (uintptr_t)memory; }
static void *memory_at(unsigned long long address) {
    return (void *)(uintptr_t)address;
} // NOLINT(performance-no-int-to-ptr)

/* The caller's context serves if it is on this GPU. */
static tw_status enter(tw_device *device, bool *switched) {
    gpu *self = (gpu *)device;
    int current;
    *switched = tw_cuda.cuCtxGetDevice(&current) != 0 || current != self->handle;
    if (!*switched)
        return TW_OK;
    tw_lock(TW_LOCK_DEVICES);
    const tw_status status =
        self->primary ? TW_OK : TW_CUDA_CALL(cuDevicePrimaryCtxRetain, &self->primary, self->handle);
    tw_unlock(TW_LOCK_DEVICES);
    TW_TRY(status);
    return TW_CUDA_CALL(cuCtxPushCurrent, self->primary);
}

static void leave(tw_device *device, bool switched) {
    if (switched)
        tw_cuda.cuCtxPopCurrent(&(struct CUctx_st *){ NULL });
}

static tw_status alloc(tw_device *device, size_t bytes, void **memory) {
    unsigned long long address = 0;
    const unsigned mode = tw_cuda_relax_capture();
    const tw_status status = TW_CUDA_CALL(cuMemAlloc, &address, bytes ? bytes : 1);
    tw_cuda_restore_capture(mode);
    *memory = memory_at(address);
    return status;
}

static void release(tw_device *device, void *memory) {
    const unsigned mode = tw_cuda_relax_capture();
    tw_cuda.cuMemFree(address_of(memory));
    tw_cuda_restore_capture(mode);
}

static tw_status alloc_on_host(tw_device *device, size_t bytes, void **memory) {
    const unsigned mode = tw_cuda_relax_capture();
    const tw_status status = TW_CUDA_CALL(cuMemHostAlloc, memory, bytes,
                                          TW_CU_MEMHOSTALLOC_PORTABLE | TW_CU_MEMHOSTALLOC_DEVICEMAP);
    tw_cuda_restore_capture(mode);
    return status;
}

static void free_on_host(tw_device *device, void *memory) {
    const unsigned mode = tw_cuda_relax_capture();
    tw_cuda.cuMemFreeHost(memory);
    tw_cuda_restore_capture(mode);
}

/* A pool of our own, since the default one gives all its memory back at every synchronisation. */
static tw_status make_pool(gpu *self) {
    const tw_pool_properties properties = { TW_CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location_type = TW_CU_MEM_LOCATION_TYPE_DEVICE,
                                            .location = self->handle };
    TW_TRY(TW_CUDA_CALL(cuMemPoolCreate, &self->pool, (const struct CUmemPoolProps_st *)&properties));
    return TW_CUDA_CALL(cuMemPoolSetAttribute, self->pool, TW_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                        &(uint64_t){ POOL_KEEPS_BYTES });
}

static tw_status borrow(tw_device *device, size_t bytes, void *stream, void **memory) {
    gpu *self = (gpu *)device;
    unsigned long long address = 0;
    const unsigned mode = tw_cuda_relax_capture();
    tw_lock(TW_LOCK_DEVICES);
    tw_status status = self->pool ? TW_OK : make_pool(self);
    tw_unlock(TW_LOCK_DEVICES);
    if (status == TW_OK)
        status = TW_CUDA_CALL(cuMemAllocFromPoolAsync, &address, bytes, self->pool, stream);
    tw_cuda_restore_capture(mode);
    *memory = memory_at(address);
    return status;
}

static void give_back(tw_device *device, void *memory, void *stream) {
    const unsigned mode = tw_cuda_relax_capture();
    tw_cuda.cuMemFreeAsync(address_of(memory), stream);
    tw_cuda_restore_capture(mode);
}

static tw_status copy(tw_device *device, void *to, const void *from, size_t bytes, void *stream) {
    return TW_CUDA_CALL(cuMemcpyAsync, address_of(to), address_of(from), bytes, stream);
}

static void forget(tw_device *device, void *event) { tw_cuda.cuEventDestroy(event); }

static tw_status mark(tw_device *device, void *stream, void **event) {
    struct CUevent_st *made;
    TW_TRY(TW_CUDA_CALL(cuEventCreate, &made, 0));
    const tw_status status = TW_CUDA_CALL(cuEventRecord, made, stream);
    if (status == TW_OK)
        *event = made;
    else
        forget(device, made);
    return status;
}

static tw_status await(tw_device *device, void *event, void *stream, bool *happened) {
    const unsigned mode = tw_cuda_relax_capture(), result = tw_cuda.cuEventQuery(event);
    tw_cuda_restore_capture(mode);
    *happened = result == 0;
    return result == TW_CUDA_ERROR_NOT_READY ? TW_CUDA_CALL(cuStreamWaitEvent, stream, event, 0)
                                             : tw_cuda_status("cuEventQuery", result);
}

static tw_status elapsed(tw_device *device, void *start, void *end, double *seconds) {
    float milliseconds;
    TW_TRY(TW_CUDA_CALL(cuEventSynchronize, end));
    TW_TRY(TW_CUDA_CALL(cuEventElapsedTime, &milliseconds, start, end));
    *seconds = 1e-3 * milliseconds;
    return TW_OK;
}

static tw_status finish(tw_device *device, void *stream) { return TW_CUDA_CALL(cuStreamSynchronize, stream); }

static bool capturing(tw_device *device, void *stream) {
    unsigned state = 0;
    return tw_cuda.cuStreamIsCapturing(stream, &state) != 0 || state != 0;
}

static tw_status work_aside(tw_device *device, tw_status (*work)(void *, void *), void *argument) {
    struct CUstream_st *side;
    TW_TRY(TW_CUDA_CALL(cuStreamCreate, &side, TW_CU_STREAM_NON_BLOCKING));
    tw_status status = work(argument, side);
    if (status == TW_OK)
        status = finish(device, side);
    tw_cuda.cuStreamDestroy(side);
    return status;
}

static tw_status aside(tw_device *device, tw_status (*work)(void *, void *), void *argument) {
    const unsigned mode = tw_cuda_relax_capture();
    const tw_status status = work_aside(device, work, argument);
    tw_cuda_restore_capture(mode);
    return status;
}

static int attribute(int handle, unsigned name) {
    int value = 0;
    tw_cuda.cuDeviceGetAttribute(&value, name, handle);
    return value;
}

void tw_set_gpu_peaks(tw_target *target) {
    /* Dense operations for each core and clock, with sums in f32 or wider. A newer card takes the last row.
     */
    static const struct {
        int architecture, f64, f32, f16, int8;
    } rates[] = { { 75, 4, 128, 1024, 2048 },   { 80, 128, 128, 2048, 4096 },   { 86, 4, 256, 512, 2048 },
                  { 90, 256, 256, 4096, 8192 }, { 100, 128, 256, 8192, 16384 }, { 120, 4, 256, 512, 2048 } };
    int row = TW_COUNT(rates) - 1;
    while (row > 0 && rates[row].architecture > target->architecture)
        row--;
    const double clocks = target->cores * target->clock_hz;
    double *peaks = target->peak_flops;
    peaks[TW_F64] = clocks * rates[row].f64;
    peaks[TW_F32] = clocks * rates[row].f32;
    peaks[TW_F16] = clocks * rates[row].f16;
    peaks[TW_BF16] = peaks[target->architecture >= 80 ? TW_F16 : TW_F32];
    peaks[TW_F8E4M3] = peaks[TW_F8E5M2] = peaks[TW_F16] * (target->architecture >= 89 ? 2 : 1);
    peaks[TW_I8] = peaks[TW_U8] = clocks * rates[row].int8;
}

static tw_status read_target(int handle, tw_target *target) {
    const double transfers_per_s = 2e3 * attribute(handle, TW_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    *target = (tw_target){
        .kind = TW_CUDA,
        .cores = attribute(handle, TW_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .alignment = 16,
        .clock_hz = 1e3 * attribute(handle, TW_CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .memory_bytes_per_s =
            transfers_per_s * attribute(handle, TW_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
        .l1_bytes = attribute(handle, TW_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .l2_bytes = attribute(handle, TW_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .architecture = 10 * attribute(handle, TW_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                        attribute(handle, TW_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
    };
    tw_set_gpu_peaks(target);
    TW_TRY(TW_CUDA_CALL(cuDeviceGetName, target->name, sizeof target->name, handle));
    if (target->architecture < OLDEST_ARCHITECTURE)
        return TW_FAIL(TW_UNAVAILABLE, "%s is sm_%d, and the oldest GPU supported is sm_%d", target->name,
                       target->architecture, OLDEST_ARCHITECTURE);
    return TW_OK;
}

static tw_status set_up(gpu *self, int index) {
    tw_target target;
    TW_TRY(TW_CUDA_CALL(cuDeviceGet, &self->handle, index));
    TW_TRY(read_target(self->handle, &target));
    self->device = (tw_device){
        .id = { TW_CUDA, index },
        .target = target,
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
        .forget = forget,
        .finish = finish,
        .capturing = capturing,
        .aside = aside,
        .alloc_on_host = alloc_on_host,
        .free_on_host = free_on_host,
    };
    return TW_OK;
}

tw_status tw_cuda_device_count(int *count) {
    TW_TRY(tw_load_cuda_driver());
    TW_TRY(TW_CUDA_CALL(cuDeviceGetCount, count));
    *count = (int)tw_min(*count, TW_MAX_GPUS);
    return TW_OK;
}

tw_status tw_open_gpu(int index, tw_device **device) {
    static gpu gpus[TW_MAX_GPUS];
    int count;
    TW_TRY(tw_cuda_device_count(&count));
    if (index >= count)
        return TW_FAIL(TW_UNAVAILABLE, "there is no cuda:%d: this machine has %d GPU%s", index, count,
                       count == 1 ? "" : "s");
    tw_lock(TW_LOCK_DEVICES);
    const tw_status status = gpus[index].device.enter ? TW_OK : set_up(&gpus[index], index);
    tw_unlock(TW_LOCK_DEVICES);
    *device = &gpus[index].device;
    return status;
}
