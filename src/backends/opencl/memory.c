#include "backends/opencl/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"

enum { ALIGNMENT = 64, MOST_SPARES = 64, MOST_SPARE_BYTES = 256 << 20 };

typedef struct {
    char *start;
    size_t bytes;
    tw_cl_buffer buffer;
} block;

/* Guarded by TW_LOCK_BUFFERS. */
typedef struct {
    block *blocks; /* in order of address */
    int count, capacity;
    block spares[MOST_SPARES]; /* those of them that were given back, the oldest first */
    int spare_count;
    size_t spare_bytes;
} heap;

static heap *heap_of(const tw_device *device) {
    static heap heaps[TW_MAX_OPENCL_DEVICES];
    return &heaps[device->id.index];
}

/* How many blocks start at or before the address. */
static int rank_of(const heap *h, const void *address) {
    int low = 0, high = h->count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if ((uintptr_t)h->blocks[middle].start <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static tw_status insert(heap *h, block added) {
    if (h->count == h->capacity) {
        const int capacity = 2 * h->capacity + 16;
        block *blocks = realloc(h->blocks, (size_t)capacity * sizeof *blocks);
        if (!blocks)
            return TW_OUT_OF_MEMORY();
        h->blocks = blocks;
        h->capacity = capacity;
    }
    const int at = rank_of(h, added.start);
    memmove(&h->blocks[at + 1], &h->blocks[at], (size_t)(h->count++ - at) * sizeof added);
    h->blocks[at] = added;
    return TW_OK;
}

/* The driver keeps the buffer until the queued work that uses it has ended. */
static void release(block b) {
    tw_cl.clReleaseMemObject(b.buffer);
    free(b.start);
}

static void discard(heap *h, const void *start) {
    const int at = rank_of(h, start) - 1;
    release(h->blocks[at]);
    memmove(&h->blocks[at], &h->blocks[at + 1], (size_t)(--h->count - at) * sizeof(block));
}

tw_opencl_location tw_opencl_locate(const tw_device *device, const void *address) {
    const heap *h = heap_of(device);
    tw_lock(TW_LOCK_BUFFERS);
    const int rank = rank_of(h, address);
    const block nearest = rank ? h->blocks[rank - 1] : (block){ 0 };
    tw_unlock(TW_LOCK_BUFFERS);
    const size_t offset = (uintptr_t)address - (uintptr_t)nearest.start;
    return (tw_opencl_location){ offset < nearest.bytes ? nearest.buffer : NULL, offset };
}

tw_status tw_opencl_alloc(tw_device *device, size_t bytes, void **memory) {
    const tw_opencl_device *self = (const tw_opencl_device *)device;
    if (bytes > self->largest_buffer)
        return TW_FAIL(TW_NO_MEMORY,
                       "OpenCL: %zu bytes are needed, and the largest buffer of %s has %" PRIu64, bytes,
                       device->target.name, self->largest_buffer);
    int error;
    block made = { .bytes = bytes ? bytes : 1 };
    made.buffer = tw_cl.clCreateBuffer(self->context, TW_CL_MEM_READ_WRITE, made.bytes, NULL, &error);
    TW_TRY(tw_opencl_status("clCreateBuffer", error));
    made.start = aligned_alloc(ALIGNMENT, (size_t)tw_round_up((int64_t)made.bytes, ALIGNMENT));
    tw_lock(TW_LOCK_BUFFERS);
    const tw_status status = made.start ? insert(heap_of(device), made) : TW_OUT_OF_MEMORY();
    tw_unlock(TW_LOCK_BUFFERS);
    if (status == TW_OK)
        *memory = made.start;
    else
        release(made);
    return status;
}

void tw_opencl_free(tw_device *device, void *memory) {
    tw_lock(TW_LOCK_BUFFERS);
    if (memory)
        discard(heap_of(device), memory);
    tw_unlock(TW_LOCK_BUFFERS);
}

static void *take_spare(heap *h, int at) {
    const block taken = h->spares[at];
    h->spare_bytes -= taken.bytes;
    memmove(&h->spares[at], &h->spares[at + 1], (size_t)(--h->spare_count - at) * sizeof taken);
    return taken.start;
}

/* The queue runs in order, so memory can be lent again while earlier work has yet to use it. */
tw_status tw_opencl_borrow(tw_device *device, size_t bytes, void *stream, void **memory) {
    heap *h = heap_of(device);
    int best = TW_NONE;
    tw_lock(TW_LOCK_BUFFERS);
    for (int i = 0; i < h->spare_count; i++)
        if (h->spares[i].bytes >= bytes && (best == TW_NONE || h->spares[i].bytes < h->spares[best].bytes))
            best = i;
    *memory = best == TW_NONE ? NULL : take_spare(h, best);
    tw_unlock(TW_LOCK_BUFFERS);
    return *memory ? TW_OK : tw_opencl_alloc(device, bytes, memory);
}

void tw_opencl_give_back(tw_device *device, void *memory, void *stream) {
    heap *h = heap_of(device);
    tw_lock(TW_LOCK_BUFFERS);
    const block returned = h->blocks[rank_of(h, memory) - 1];
    h->spares[h->spare_count++] = returned;
    h->spare_bytes += returned.bytes;
    while (h->spare_count == MOST_SPARES || h->spare_bytes > MOST_SPARE_BYTES)
        discard(h, take_spare(h, 0));
    tw_unlock(TW_LOCK_BUFFERS);
}

tw_status tw_opencl_copy(tw_device *device, void *to, const void *from, size_t bytes, void *stream) {
    tw_cl_queue queue = ((const tw_opencl_device *)device)->queue;
    const tw_opencl_location target = tw_opencl_locate(device, to), source = tw_opencl_locate(device, from);
    if (bytes == 0)
        return TW_OK;
    if (target.buffer && source.buffer)
        return TW_CL_CALL(clEnqueueCopyBuffer, queue, source.buffer, target.buffer, source.offset,
                          target.offset, bytes, TW_CL_IN_ORDER);
    if (target.buffer)
        return TW_CL_CALL(clEnqueueWriteBuffer, queue, target.buffer, true, target.offset, bytes, from,
                          TW_CL_IN_ORDER);
    if (source.buffer)
        return TW_CL_CALL(clEnqueueReadBuffer, queue, source.buffer, true, source.offset, bytes, to,
                          TW_CL_IN_ORDER);
    memcpy(to, from, bytes);
    return TW_OK;
}
