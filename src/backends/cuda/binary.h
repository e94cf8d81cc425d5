/* From source to a kernel that can be launched, through a cache in memory and one on disk. */
#pragma once
#include "backends/cuda/driver.h"
#include "solver/solver.h"

/* Needs NVRTC, and no GPU. */
tw_status tw_cuda_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                          const tw_binary **binary);

/* The same for a source that includes another project's headers. `options` ends with NULL, and `version`
 * stands for them and for those headers in the cache's key. */
tw_status tw_cuda_compile_with(const tw_candidate *candidate, const tw_target *target, const char *source,
                               const char *const *options, const char *version, const tw_binary **binary);

/* What ptxas reported. */
int tw_spilled_bytes(const tw_binary *binary);
bool tw_lost_pipelining(const tw_binary *binary);

typedef struct {
    struct CUfunc_st *function; /* valid in any context */
    unsigned blocks, threads, shared_bytes;
    unsigned cluster;     /* blocks in each; 0 leaves that to the kernel's source */
    bool may_start_early; /* it waits by itself for the kernel before it */
} tw_launcher;

/* Sets the launcher's function, given its shared_bytes. A binary is loaded once, and stays: a captured
 * graph may be using it. */
tw_status tw_cuda_load(const tw_binary *binary, const char *name, const tw_device *device,
                       tw_launcher *launcher);
tw_status tw_cuda_launch(const tw_launcher *launcher, void **parameters, void *stream);
