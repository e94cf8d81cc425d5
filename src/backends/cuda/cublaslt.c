#include "backends/cuda/cublaslt.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "backends/cuda/device.h"
#include "base/lock.h"
#include "base/search.h"
#include "base/settings.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, PATH_BYTES = 1200 };

tw_cublas_library tw_cublas;
static int newest_usable; /* a driver cannot run a later major version */

tw_status tw_cublas_status(const char *function, unsigned result) {
    if (result == 0)
        return TW_OK;
    const tw_status status = result == TW_CUBLAS_STATUS_ALLOC_FAILED    ? TW_NO_MEMORY
                             : result == TW_CUBLAS_STATUS_NOT_SUPPORTED ? TW_UNSUPPORTED
                                                                        : TW_FAILED;
    return TW_FAIL(status, "cuBLASLt %d.%d: status %u from %s", tw_cublas.major, tw_cublas.minor, result,
                   function);
}

static bool try_file(const char *path, int flags) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
#define RESOLVE(name, ...)                                                \
    if (!library || !(*(void **)&tw_cublas.name = dlsym(library, #name))) \
        return false;
    TW_CUBLAS_FUNCTIONS(RESOLVE)
    tw_cublas.cublasLtGetProperty(TW_MAJOR_VERSION, &tw_cublas.major);
    tw_cublas.cublasLtGetProperty(TW_MINOR_VERSION, &tw_cublas.minor);
    tw_folder_of(*(void **)&tw_cublas.cublasLtCreate, tw_cublas.folder, sizeof tw_cublas.folder);
    return true;
}

/* `folder` is empty for the system's search path. */
static bool try_versions(const char *folder, int flags) {
    for (int major = newest_usable; major >= OLDEST_MAJOR; major--) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s%slibcublasLt.so.%d", folder, *folder ? "/" : "", major);
        if (try_file(path, flags))
            return true;
    }
    return false;
}

static bool try_folder(const char *folder) { return try_versions(folder, 0); }

/* The host's own copy comes first: a second would take another half a gigabyte. */
static void load(void) {
    const char *named = tw_setting("TILEWRIGHT_CUBLAS_DIR");
    newest_usable =
        tw_load_cuda_driver() == TW_OK ? (int)tw_min(tw_cuda.version / 1000, NEWEST_MAJOR) : NEWEST_MAJOR;
    if (named)
        try_folder(named);
    else if (!try_versions("", RTLD_NOLOAD) && !tw_search_packages("nvidia/cu*/lib", try_folder) &&
             !try_folder(""))
        try_folder("/usr/local/cuda/lib64");
}

tw_status tw_load_cublas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (tw_cublas.major)
        return TW_OK;
    return TW_FAIL(TW_UNAVAILABLE,
                   "no cuBLASLt: libcublasLt.so.%d was not found. Run `pip install %s`, or set "
                   "TILEWRIGHT_CUBLAS_DIR to the folder that holds it",
                   newest_usable, newest_usable == OLDEST_MAJOR ? "nvidia-cublas-cu12" : "nvidia-cublas");
}

tw_status tw_cublas_handle(const tw_device *device, struct cublasLtContext **handle) {
    static struct cublasLtContext *handles[TW_MAX_GPUS];
    TW_TRY(tw_load_cublas());
    struct cublasLtContext **own = &handles[device->id.index];
    tw_lock(TW_LOCK_DEVICES);
    const tw_status status = *own ? TW_OK : TW_CUBLAS_CALL(cublasLtCreate, own);
    *handle = *own;
    tw_unlock(TW_LOCK_DEVICES);
    return status;
}
