#include "backends/cuda/backend.h"

static tw_status open_gpu(int index, tw_device **device) {
    return TW_FAIL(TW_UNAVAILABLE, "no CUDA driver is loaded");
}
static bool describe(const char *name, tw_target *target) { return false; }
static void diagnose(tw_text *report) {}
static const tw_solver *const solvers[] = { NULL };

const tw_backend tw_cuda_backend = { "cuda", TW_CUDA, solvers, "sm_90", open_gpu, describe, diagnose };
