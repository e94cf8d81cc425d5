/* Watches kernels run: for tw_begin_profile, for TILEWRIGHT_TRACE, and for NVTX. */
#pragma once
#include "solver/solver.h"

/* What a kernel is called in a profile. The strings need no escaping in JSON. */
typedef struct {
    const char *name, *sizes;
    double flops, bytes, peak_flops;
} tw_label;

/* Starts what the environment asks for. */
void tw_start_watchers(void);

extern _Atomic int tw_watcher_count;

/* Runs the kernel as usual, and tells the watchers. */
tw_status tw_run_watched(const tw_kernel *kernel, const tw_label *label, tw_device *device,
                         const tw_value *buffers, const tw_context *context);
