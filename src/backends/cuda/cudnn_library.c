#include "backends/cuda/cudnn_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "backends/cuda/cublaslt.h"
#include "backends/cuda/device.h"
#include "base/search.h"
#include "base/settings.h"

#define FILE_NAME "libcudnn.so.9"
enum { NEWEST_CUDA = 13, PATH_BYTES = 1200 };

tw_cudnn_library tw_cudnn;

/* It calls many a geometry that it has no kernel for a bad parameter. */
tw_status tw_cudnn_status(const char *function, unsigned result) {
    if (result == 0)
        return TW_OK;
    const bool is_refusal = result >= TW_CUDNN_STATUS_BAD_PARAM && result < TW_CUDNN_STATUS_INTERNAL_ERROR;
    return TW_FAIL(is_refusal ? TW_UNSUPPORTED : TW_FAILED, "cuDNN %d.%d: status %u from %s", tw_cudnn.major,
                   tw_cudnn.minor, result, function);
}

static bool try_file(const char *path, int flags) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
#define RESOLVE(name, ...)                                               \
    if (!library || !(*(void **)&tw_cudnn.name = dlsym(library, #name))) \
        return false;
    TW_CUDNN_FUNCTIONS(RESOLVE)
    tw_cudnn.cudnnGetProperty(TW_MAJOR_VERSION, &tw_cudnn.major);
    tw_cudnn.cudnnGetProperty(TW_MINOR_VERSION, &tw_cudnn.minor);
    tw_folder_of(*(void **)&tw_cudnn.cudnnCreate, tw_cudnn.folder, sizeof tw_cudnn.folder);
    return true;
}

static bool try_folder(const char *folder) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/" FILE_NAME, folder);
    return try_file(path, 0);
}

/* The host's own copy comes first: two would share whichever of their parts were loaded first. */
static void load(void) {
    const char *named = tw_setting("TILEWRIGHT_CUDNN_DIR");
    if (named)
        try_folder(named);
    else if (!try_file(FILE_NAME, RTLD_NOLOAD) && !tw_search_packages("nvidia/cudnn/lib", try_folder) &&
             !try_file(FILE_NAME, 0))
        try_folder("/usr/local/cuda/lib64");
}

tw_status tw_load_cudnn(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (tw_cudnn.major)
        return TW_OK;
    const int cuda = tw_load_cuda_driver() == TW_OK ? tw_cuda.version / 1000 : NEWEST_CUDA;
    return TW_FAIL(TW_UNAVAILABLE,
                   "no cuDNN: " FILE_NAME " was not found. Run `pip install nvidia-cudnn-cu%d`, or set "
                   "TILEWRIGHT_CUDNN_DIR to the folder that holds it",
                   (int)tw_min(cuda, NEWEST_CUDA));
}

/* A copy that was built for a later CUDA than the driver's fails here, and is as good as missing. */
tw_status tw_cudnn_handle(const tw_device *device, struct cudnnContext **handle) {
    static struct cudnnContext *handles[TW_MAX_GPUS];
    TW_TRY(tw_load_cudnn());
    *handle = handles[device->id.index];
    if (!*handle && TW_CUDNN_CALL(cudnnCreate, handle) != TW_OK)
        return TW_UNAVAILABLE;
    handles[device->id.index] = *handle;
    return TW_OK;
}
