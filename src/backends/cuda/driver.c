#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { API_VERSION = 12000 };

tw_cuda_driver tw_cuda;
static char failure[512];

tw_status tw_cuda_status(const char *function, unsigned result) {
    if (result == 0)
        return TW_OK;
    const char *reason = NULL;
    tw_cuda.cuGetErrorString(result, &reason);
    return TW_FAIL(result == TW_CUDA_ERROR_OUT_OF_MEMORY ? TW_NO_MEMORY : TW_FAILED, "CUDA: %s in %s",
                   reason ? reason : "unknown error", function);
}

static tw_status start_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return TW_FAIL(TW_UNAVAILABLE, "no CUDA driver: libcuda.so.1 was not found. It comes with NVIDIA's "
                                       "graphics driver, version 525 or later");
    unsigned (*resolve)(const char *, void **, int, uint64_t, unsigned *);
    *(void **)&resolve = dlsym(library, "cuGetProcAddress_v2");
#define RESOLVE(name, ...)                                                                         \
    if (!resolve || resolve(#name, (void **)&tw_cuda.name, API_VERSION, 0, NULL) || !tw_cuda.name) \
        return TW_FAIL(TW_UNAVAILABLE,                                                             \
                       "the CUDA driver is too old: it lacks %s. Install version 525 or later", #name);
    TW_CUDA_FUNCTIONS(RESOLVE)
    TW_TRY(TW_CUDA_CALL(cuInit, 0));
    return TW_CUDA_CALL(cuDriverGetVersion, &tw_cuda.version);
}

static void load(void) {
    if (start_driver() != TW_OK)
        snprintf(failure, sizeof failure, "%s", tw_last_error());
}

tw_status tw_load_cuda_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *failure ? TW_FAIL(TW_UNAVAILABLE, "%s", failure) : TW_OK;
}

unsigned tw_cuda_relax_capture(void) {
    unsigned mode = TW_CU_STREAM_CAPTURE_MODE_RELAXED;
    tw_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void tw_cuda_restore_capture(unsigned mode) { tw_cuda.cuThreadExchangeStreamCaptureMode(&mode); }
