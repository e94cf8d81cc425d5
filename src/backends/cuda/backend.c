/* The CUDA back end: its solvers, the GPUs that it can plan for unseen, and its part of `doctor`. */
#include "backends/cuda/backend.h"

#include <string.h>

#include "backends/cuda/cublaslt.h"
#include "backends/cuda/cudnn_library.h"
#include "backends/cuda/cute.h"
#include "backends/cuda/device.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/solvers.h"
#include "jit/cache.h"

/* An H100 SXM, an H200, a T4, an A100, an RTX 3090, an RTX 4090, a B200 and an RTX 5090. */
static const tw_target targets[] = {
    { "sm_90", TW_CUDA, 132, 16, 1.98e9, 3.35e12, 232448, 50 << 20, .architecture = 90 },
    { "h200", TW_CUDA, 132, 16, 1.98e9, 4.8e12, 232448, 60 << 20, .architecture = 90 },
    { "sm_75", TW_CUDA, 40, 16, 1.59e9, 0.32e12, 65536, 4 << 20, .architecture = 75 },
    { "sm_80", TW_CUDA, 108, 16, 1.41e9, 2.04e12, 166912, 40 << 20, .architecture = 80 },
    { "sm_86", TW_CUDA, 82, 16, 1.70e9, 0.94e12, 101376, 6 << 20, .architecture = 86 },
    { "sm_89", TW_CUDA, 128, 16, 2.52e9, 1.01e12, 101376, 72 << 20, .architecture = 89 },
    { "sm_100", TW_CUDA, 148, 16, 1.965e9, 7.67e12, 232448, 126 << 20, .architecture = 100 },
    { "sm_120", TW_CUDA, 170, 16, 2.41e9, 1.79e12, 101376, 96 << 20, .architecture = 120 },
};

static bool describe(const char *name, tw_target *target) {
    for (int i = 0; i < TW_COUNT(targets); i++)
        if (strcmp(name, targets[i].name) == 0) {
            *target = targets[i];
            tw_set_gpu_peaks(target);
            return true;
        }
    return false;
}

static void diagnose_gpus(tw_text *report) {
    int count;
    if (tw_cuda_device_count(&count) != TW_OK) {
        tw_text_printf(report, "  %s\n", tw_last_error());
        return;
    }
    tw_text_printf(report, "  driver: CUDA %d.%d\n", tw_cuda.version / 1000, tw_cuda.version % 1000 / 10);
    for (int i = 0; i < count; i++) {
        tw_device *gpu;
        if (tw_open_gpu(i, &gpu) == TW_OK)
            tw_text_printf(report, "  cuda:%d: %s, sm_%d, %d multiprocessors\n", i, gpu->target.name,
                           gpu->target.architecture, gpu->target.cores);
        else
            tw_text_printf(report, "  cuda:%d: %s\n", i, tw_last_error());
    }
}

static void diagnose(tw_text *report) {
    const tw_nvrtc_info *compiler;
    diagnose_gpus(report);
    if (tw_load_nvrtc(&compiler) == TW_OK)
        tw_text_printf(report, "  NVRTC: %d.%d, in %s\n", compiler->major, compiler->minor, compiler->folder);
    else
        tw_text_printf(report, "  %s\n", tw_last_error());
    if (tw_load_cublas() == TW_OK)
        tw_text_printf(report, "  cuBLASLt: %d.%d, in %s\n", tw_cublas.major, tw_cublas.minor,
                       tw_cublas.folder);
    else
        tw_text_printf(report, "  %s\n", tw_last_error());
    if (tw_load_cudnn() == TW_OK)
        tw_text_printf(report, "  cuDNN: %d.%d, in %s\n", tw_cudnn.major, tw_cudnn.minor, tw_cudnn.folder);
    else
        tw_text_printf(report, "  %s\n", tw_last_error());
    tw_diagnose_cute(report);
    tw_text_put(report, "  kernel cache: ");
    const size_t before = report->length;
    tw_print_cache_folder(report);
    tw_text_put(report, report->length > before ? "\n" : "none; set TILEWRIGHT_CACHE_DIR\n");
}

static const tw_solver *const solvers[] = {
    &tw_cuda_wgmma_solver,       &tw_cuda_mma_solver,
    &tw_cuda_banded_solver,      &tw_cuda_general_solver,
    &tw_cuda_elementwise_solver, &tw_cuda_reduce_solver,
    &tw_cuda_cublas_solver,      &tw_cuda_cute_solver,
    &tw_cuda_split_solver,       &tw_cuda_peel_solver,
    &tw_cuda_direct_solver,      &tw_cuda_stem_solver,
    &tw_cuda_cudnn_solver,       NULL,
};

const tw_backend tw_cuda_backend = {
    "cuda",      TW_CUDA,  solvers,  "sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_120, h200",
    tw_open_gpu, describe, diagnose,
};
