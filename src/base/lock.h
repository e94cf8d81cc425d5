/* The library's locks. fork() takes them all first, so a child never inherits one that is held. */
#pragma once

/* A thread that holds one may take only those listed after it. */
typedef enum {
    TW_LOCK_REGISTRY,  /* adding back ends and solvers */
    TW_LOCK_CHOICES,   /* saved choices */
    TW_LOCK_CONSTANTS, /* work on constants, done once */
    TW_LOCK_PROFILE,   /* the profiler's records */
    TW_LOCK_BINARIES,  /* compiled kernels */
    TW_LOCK_CUDNN,     /* its handles, which hold a stream */
    TW_LOCK_DEVICES,   /* opening devices and libraries */
    TW_LOCK_LAUNCHES,  /* an OpenCL kernel's arguments, until it is queued */
    TW_LOCK_BUFFERS,   /* the addresses of OpenCL's buffers */
    TW_LOCK_PLANS,     /* the lookup of plans */
    TW_LOCK_SCRATCH,   /* host workspace kept between calls */
    TW_LOCK_COUNT
} tw_lock_id;

void tw_lock(tw_lock_id lock);
void tw_unlock(tw_lock_id lock);
