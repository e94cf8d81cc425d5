#include "backends/opencl/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/settings.h"

#define HOW_TO_GET_ONE "Install your GPU's, such as intel-opencl-icd, or pocl-opencl-icd for the CPU"

enum { MAX_PLATFORMS = 16 };

tw_opencl_functions tw_cl;
static tw_cl_device found[TW_MAX_OPENCL_DEVICES];
static unsigned found_count;
static char failure[512];

static const char *name_of(int error) {
#define NAME(name, value) \
    case value: return #name;
    switch (error) {
        TW_OPENCL_ERRORS(NAME)
    default: return "an error";
    }
}

tw_status tw_opencl_status(const char *function, int error) {
    if (error == 0)
        return TW_OK;
    const bool lacks_memory =
        error == TW_CL_MEM_OBJECT_ALLOCATION_FAILURE || error == TW_CL_OUT_OF_HOST_MEMORY;
    return TW_FAIL(lacks_memory ? TW_NO_MEMORY : TW_FAILED, "OpenCL: %s (%d) in %s", name_of(error), error,
                   function);
}

static tw_status load_library(void) {
    const char *chosen = tw_setting("TILEWRIGHT_OPENCL"), *path = chosen ? chosen : "libOpenCL.so.1";
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return TW_FAIL(TW_UNAVAILABLE, "no OpenCL driver: %s cannot be loaded. " HOW_TO_GET_ONE, path);
#define RESOLVE(result, name, ...)                        \
    if (!(*(void **)&tw_cl.name = dlsym(library, #name))) \
        return TW_FAIL(TW_UNAVAILABLE, "%s is not OpenCL 1.2 or later: it lacks %s", path, #name);
    TW_OPENCL_FUNCTIONS(RESOLVE)
    return TW_OK;
}

static void add_devices(tw_cl_platform platform, uint64_t type) {
    const unsigned room = TW_MAX_OPENCL_DEVICES - found_count;
    unsigned count;
    if (room && tw_cl.clGetDeviceIDs(platform, type, room, found + found_count, &count) == 0)
        found_count += (unsigned)tw_min(count, room);
}

static tw_status find_devices(void) {
    static const uint64_t types[] = { TW_CL_DEVICE_TYPE_GPU, TW_CL_DEVICE_TYPE_ACCELERATOR,
                                      TW_CL_DEVICE_TYPE_CPU };
    tw_cl_platform platforms[MAX_PLATFORMS];
    unsigned count = 0;
    TW_TRY(load_library());
    if (tw_cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != 0)
        count = 0;
    for (int type = 0; type < TW_COUNT(types); type++)
        for (int platform = 0; platform < tw_min(count, MAX_PLATFORMS); platform++)
            add_devices(platforms[platform], types[type]);
    return found_count ? TW_OK : TW_FAIL(TW_UNAVAILABLE, "no OpenCL driver offers a device. " HOW_TO_GET_ONE);
}

static void start(void) {
    if (find_devices() != TW_OK)
        snprintf(failure, sizeof failure, "%s", tw_last_error());
}

tw_status tw_list_opencl_devices(const tw_cl_device **devices, int *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    *devices = found;
    *count = (int)found_count;
    return *failure ? TW_FAIL(TW_UNAVAILABLE, "%s", failure) : TW_OK;
}
