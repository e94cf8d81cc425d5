/* A device owns memory, order and time. Its target is plain data, so planning needs no hardware. */
#pragma once
#include "base/status.h"

typedef struct {
    char name[64];
    tw_device_kind kind;
    int cores;     /* usable CPU threads, or multiprocessors */
    int alignment; /* the widest that a kernel cares about, in bytes: at most 16 */
    double clock_hz, memory_bytes_per_s;
    int64_t l1_bytes, l2_bytes, l3_bytes; /* on a GPU, l1_bytes is the shared memory of one block */
    int architecture;                     /* the back end's own code: an ISA, or a compute capability */
} tw_target;

/* Devices are opened once and never closed. Operations that a device has no need of still exist. */
typedef struct tw_device tw_device;
struct tw_device {
    tw_device_id id;
    tw_target target;

    /* Everything below, and every bind and run of a kernel, happens between these two. */
    tw_status (*enter)(tw_device *, bool *switched);
    void (*leave)(tw_device *, bool switched);

    /* Lasting memory, aligned to 64 bytes. */
    tw_status (*alloc)(tw_device *, size_t bytes, void **memory);
    void (*free)(tw_device *, void *memory);
    /* Dirty memory for the work queued on `stream` between the two calls. Cheap when repeated. */
    tw_status (*borrow)(tw_device *, size_t bytes, void *stream, void **memory);
    void (*give_back)(tw_device *, void *memory, void *stream);
    /* Between any of the host's and this device's memory. */
    tw_status (*copy)(tw_device *, void *to, const void *from, size_t bytes, void *stream);

    /* Makes an event at this point of the stream. */
    tw_status (*mark)(tw_device *, void *stream, void **event);
    /* Holds the stream's later work until the event, and says whether that has already happened. */
    tw_status (*await)(tw_device *, void *event, void *stream, bool *happened);
    /* Waits for `end`. */
    tw_status (*elapsed)(tw_device *, void *start, void *end, double *seconds);
    void (*forget)(tw_device *, void *event);
    tw_status (*finish)(tw_device *, void *stream);

    /* Calls `work` with `stream`; or, while a graph is capturing that, with another, and waits for it. */
    tw_status (*outside_capture)(tw_device *, void *stream, tw_status (*work)(void *argument, void *stream),
                                 void *argument);
};
