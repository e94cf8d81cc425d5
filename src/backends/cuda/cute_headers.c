/* Finds the headers that a CuTe kernel includes: CUTLASS's, and through them CUDA's and CCCL's. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/cuda/cute.h"
#include "backends/cuda/nvrtc.h"
#include "base/search.h"
#include "base/settings.h"

enum { PATH_BYTES = 1280 };

/* Each is empty until it is found. */
static char cutlass[PATH_BYTES], cuda[PATH_BYTES], cccl[PATH_BYTES];
static tw_cute_headers found;

static bool join(char *path, const char *folder, const char *name) {
    return folder && snprintf(path, PATH_BYTES, "%s/%s", folder, name) < PATH_BYTES;
}

/* Takes root/include for `folder`, if `witness` is in it. */
static bool take(char *folder, const char *root, const char *witness) {
    char candidate[PATH_BYTES], file[PATH_BYTES];
    if (!*folder && join(candidate, root, "include") && join(file, candidate, witness) &&
        access(file, R_OK) == 0)
        memcpy(folder, candidate, sizeof candidate);
    return *folder;
}

static bool try_cutlass(const char *root) { return take(cutlass, root, "cute/tensor.hpp"); }

/* The two may be in different wheels, and CUDA 13 keeps CCCL in a folder of its own. */
static bool try_toolkit(const char *root) {
    take(cuda, root, "cuda_fp16.h");
    take(cccl, root, "cccl/cuda/std/utility");
    take(cccl, root, "cuda/std/utility");
    return *cuda && *cccl;
}

/* Headers from beside NVRTC are the likeliest to suit it. */
static void find_toolkit(void) {
    const tw_nvrtc_info *compiler;
    char beside[PATH_BYTES];
    if (tw_load_nvrtc(&compiler) == TW_OK && join(beside, compiler->folder, "..") && try_toolkit(beside))
        return;
    if (!tw_search_packages("nvidia/cu*", try_toolkit) && !try_toolkit(tw_setting("CUDA_HOME")))
        try_toolkit("/usr/local/cuda");
}

static long version_part(const char *text, const char *definition) {
    const char *at = strstr(text, definition);
    return at ? strtol(at + strlen(definition), NULL, 10) : 0;
}

static void read_version(void) {
    char path[PATH_BYTES], text[8192] = { 0 };
    FILE *file = join(path, cutlass, "cutlass/version.h") ? fopen(path, "r") : NULL;
    if (!file)
        return;
    if (fread(text, 1, sizeof text - 1, file) > 0)
        snprintf(found.version, sizeof found.version, "%ld.%ld.%ld",
                 version_part(text, "#define CUTLASS_MAJOR"), version_part(text, "#define CUTLASS_MINOR"),
                 version_part(text, "#define CUTLASS_PATCH"));
    fclose(file);
}

static void add_folder(int place, const char *folder, const char *below) {
    static char options[TW_COUNT(found.options)][PATH_BYTES + 16];
    snprintf(options[place], sizeof options[place], "-I%s%s", folder, below);
    found.options[place] = options[place];
}

static void find(void) {
    const char *named = tw_setting("TILEWRIGHT_CUTLASS_DIR");
    if (named ? try_cutlass(named) : tw_search_packages("cutlass_library/source", try_cutlass))
        read_version();
    find_toolkit();
    add_folder(0, cutlass, "");
    add_folder(1, cuda, "");
    add_folder(2, cccl, "");
    add_folder(3, cccl, "/cccl");
    found.options[4] = "-DNDEBUG";
    found.options[5] = "--diag-suppress=177"; /* under NVRTC, CuTe has variables that it does not use */
}

tw_status tw_find_cute_headers(const tw_cute_headers **headers) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find);
    *headers = &found;
    const char *named = tw_setting("TILEWRIGHT_CUTLASS_DIR");
    if (!*found.version && named)
        return TW_FAIL(TW_UNAVAILABLE,
                       "no CUTLASS: TILEWRIGHT_CUTLASS_DIR is %s, which does not hold include/cute and "
                       "include/cutlass. Correct it, or unset it and run `pip install nvidia-cutlass`",
                       named);
    if (!*found.version)
        return TW_FAIL(TW_UNAVAILABLE,
                       "no CUTLASS: its headers were not found. Run `pip install nvidia-cutlass`, "
                       "or set TILEWRIGHT_CUTLASS_DIR to the folder that holds its include/");
    if (!*cuda || !*cccl)
        return TW_FAIL(TW_UNAVAILABLE,
                       "CUTLASS needs %s headers, which were not found. Run `pip install nvidia-cuda-runtime "
                       "'nvidia-cuda-cccl<13.1'` (for CUDA 12, add -cu12 to each), or set CUDA_HOME",
                       *cuda ? "CCCL's" : "CUDA's");
    return TW_OK;
}

void tw_diagnose_cute(tw_text *report) {
    const tw_cute_headers *headers;
    if (tw_find_cute_headers(&headers) == TW_OK)
        tw_text_printf(report, "  CUTLASS: %s, in %s\n", headers->version, cutlass);
    else
        tw_text_printf(report, "  %s\n", tw_last_error());
}
