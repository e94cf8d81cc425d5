#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr
#include "backends/cuda/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/driver.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, PATH_BYTES = 1200 };

static struct {
    TW_NVRTC_FUNCTIONS(TW_CUDA_POINTER)
} nvrtc;

static tw_nvrtc_info found;
static int newest_usable; /* a driver cannot load what a later major version compiled */

/* The folder of the library or program that holds `address`; empty if that is not known. */
static void folder_of(const void *address, char *folder, size_t size) {
    Dl_info info;
    const char *slash = dladdr(address, &info) && info.dli_fname ? strrchr(info.dli_fname, '/') : NULL;
    snprintf(folder, size, "%.*s", slash ? (int)(slash - info.dli_fname) : 0, slash ? info.dli_fname : "");
}

static bool try_file(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
#define RESOLVE(name, ...)                                            \
    if (!library || !(*(void **)&nvrtc.name = dlsym(library, #name))) \
        return false;
    TW_NVRTC_FUNCTIONS(RESOLVE)
    nvrtc.nvrtcVersion(&found.major, &found.minor);
    /* NVRTC opens its builtins by bare name, which finds a wheel's only if they are loaded already. */
    char builtins[PATH_BYTES];
    folder_of(*(void **)&nvrtc.nvrtcVersion, found.folder, sizeof found.folder);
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

/* NVIDIA's wheels, as seen from a Python package, from its lib or bin folder, or from an environment's. */
static bool try_wheels(void) {
    static const char *const routes[] = { "..", "../..", "../lib/python3*/site-packages" };
    char own[sizeof found.folder], pattern[PATH_BYTES];
    folder_of(&found, own, sizeof own);
    bool loaded = false;
    for (int i = 0; *own && i < TW_COUNT(routes) && !loaded; i++) {
        glob_t folders = { 0 };
        snprintf(pattern, sizeof pattern, "%s/%s/nvidia/cu*/lib", own, routes[i]);
        glob(pattern, 0, NULL, &folders);
        for (size_t j = 0; j < folders.gl_pathc && !loaded; j++)
            loaded = try_folder(folders.gl_pathv[j]);
        globfree(&folders);
    }
    return loaded;
}

static void load(void) {
    const char *named = getenv("TILEWRIGHT_NVRTC_DIR");
    newest_usable =
        tw_load_cuda_driver() == TW_OK ? (int)tw_min(tw_cuda.version / 1000, NEWEST_MAJOR) : NEWEST_MAJOR;
    if (named && *named)
        try_folder(named);
    else if (!try_wheels() && !try_folder(""))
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

tw_status tw_nvrtc_compile(const char *source, int architecture, void **result, size_t *bytes) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d%s", architecture, architecture == 90 ? "a" : "");
    /* The last two came with 12.4 and 12.9. NVRTC's own cache is off because its hits have no report. */
    const char *const options[] = { target,         "-std=c++17",         "-default-device",
                                    "--fmad=false", "--ptxas-options=-v", "--minimal",
                                    "--no-cache" };
    const int option_count =
        TW_COUNT(options) - (found.major == 12 ? (found.minor < 4) + (found.minor < 9) : 0);
    struct _nvrtcProgram *program;
    if (nvrtc.nvrtcCreateProgram(&program, source, "tilewright.cu", 0, NULL, NULL) != 0)
        return TW_OUT_OF_MEMORY();
    const tw_status status =
        collect(program, nvrtc.nvrtcCompileProgram(program, option_count, options) == 0, result, bytes);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
