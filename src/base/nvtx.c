#include "base/nvtx.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/search.h"
#include "base/settings.h"

static int (*push)(const char *), (*pop)(void);

static bool try_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *(void **)&pop = library ? dlsym(library, "nvtxRangePop") : NULL;
    *(void **)&push = pop ? dlsym(library, "nvtxRangePushA") : NULL;
    return push != NULL;
}

/* A tool attaches through this variable. The library's name changed with CUDA 13. */
bool tw_start_nvtx(void) {
    return tw_setting("NVTX_INJECTION64_PATH") &&
           (try_library("libnvtx3interop.so.1") || try_library("libnvToolsExt.so.1") ||
            tw_search_packages("nvidia/cu13/lib/libnvtx3interop.so.1", try_library) ||
            tw_search_packages("nvidia/nvtx/lib/libnvToolsExt.so.1", try_library) ||
            try_library("/usr/local/cuda/lib64/libnvtx3interop.so.1"));
}

void tw_nvtx_push(const char *name, const char *detail) {
    char message[256];
    if (!push)
        return;
    snprintf(message, sizeof message, "%s %s", detail, name);
    push(message);
}

void tw_nvtx_pop(void) {
    if (push)
        pop();
}
