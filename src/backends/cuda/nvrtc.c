#include "backends/cuda/nvrtc.h"

#include <dlfcn.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/driver.h"
#include "base/search.h"
#include "base/settings.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, PATH_BYTES = 1200, MAX_OPTIONS = 16 };

static struct {
    TW_NVRTC_FUNCTIONS(TW_CUDA_POINTER)
} nvrtc;

static tw_nvrtc_info found;
static int newest_usable; /* a driver cannot load what a later major version compiled */

static bool try_file(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
#define RESOLVE(name, ...)                                            \
    if (!library || !(*(void **)&nvrtc.name = dlsym(library, #name))) \
        return false;
    TW_NVRTC_FUNCTIONS(RESOLVE)
    nvrtc.nvrtcVersion(&found.major, &found.minor);
    /* NVRTC opens its builtins by bare name, which finds a wheel's only if they are loaded already. */
    char builtins[PATH_BYTES];
    tw_folder_of(*(void **)&nvrtc.nvrtcVersion, found.folder, sizeof found.folder);
    snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", found.folder, found.major,
             found.minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
    return true;
}

/* `folder` is empty for the system's search path. */
static bool try_folder(const char *folder) {
    for (int major = newest_usable; major >= OLDEST_MAJOR; major--) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s%slibnvrtc.so.%d", folder, *folder ? "/" : "", major);
        if (try_file(path))
            return true;
    }
    return false;
}

static void load(void) {
    const char *named = tw_setting("TILEWRIGHT_NVRTC_DIR");
    newest_usable =
        tw_load_cuda_driver() == TW_OK ? (int)tw_min(tw_cuda.version / 1000, NEWEST_MAJOR) : NEWEST_MAJOR;
    if (named)
        try_folder(named);
    else if (!tw_search_packages("nvidia/cu*/lib", try_folder) && !try_folder(""))
        try_folder("/usr/local/cuda/lib64");
}

tw_status tw_load_nvrtc(const tw_nvrtc_info **info) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *info = &found;
    if (found.major)
        return TW_OK;
    return TW_FAIL(
        TW_UNAVAILABLE,
        "no NVRTC: libnvrtc.so.%d was not found. Run `pip install %s`, or set TILEWRIGHT_NVRTC_DIR to "
        "the folder that holds it",
        newest_usable, newest_usable == OLDEST_MAJOR ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc");
}

static tw_status collect(struct _nvrtcProgram *program, bool compiled, void **result, size_t *bytes) {
    size_t cubin_bytes = 0, report_bytes = 1;
    if (compiled)
        nvrtc.nvrtcGetCUBINSize(program, &cubin_bytes);
    nvrtc.nvrtcGetProgramLogSize(program, &report_bytes);
    const uint64_t trailer = cubin_bytes;
    *bytes = cubin_bytes + report_bytes + sizeof trailer;
    char *memory = calloc(1, *bytes);
    if (!memory)
        return TW_OUT_OF_MEMORY();
    nvrtc.nvrtcGetProgramLog(program, memory + cubin_bytes);
    if (!compiled || nvrtc.nvrtcGetCUBIN(program, memory) != 0) {
        tw_set_error("NVRTC %d.%d could not compile a kernel:\n%s", found.major, found.minor,
                     memory + cubin_bytes);
        free(memory);
        return TW_FAILED;
    }
    memcpy(memory + cubin_bytes + report_bytes, &trailer, sizeof trailer);
    *result = memory;
    return TW_OK;
}

tw_status tw_nvrtc_compile(const char *source, int architecture, const char *const *more_options,
                           void **result, size_t *bytes) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d%s", architecture, architecture == 90 ? "a" : "");
    const char *options[MAX_OPTIONS] = { target, "-std=c++17", "-default-device", "--fmad=false",
                                         "--ptxas-options=-v" };
    int count = 5;
    if (found.major > 12 || found.minor >= 9)
        options[count++] = "--no-cache"; /* its hits would come with no report */
    if (!more_options && (found.major > 12 || found.minor >= 4))
        options[count++] = "--minimal";
    while (more_options && *more_options && count < MAX_OPTIONS)
        options[count++] = *more_options++;
    struct _nvrtcProgram *program;
    if (nvrtc.nvrtcCreateProgram(&program, source, "tilewright.cu", 0, NULL, NULL) != 0)
        return TW_OUT_OF_MEMORY();
    const tw_status status =
        collect(program, nvrtc.nvrtcCompileProgram(program, count, options) == 0, result, bytes);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
