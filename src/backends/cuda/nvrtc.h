/* NVRTC, found and loaded at run time. These declarations stand in for nvrtc.h, and a test checks them. */
#pragma once
#include "base/text.h"

struct _nvrtcProgram; // NOLINT(bugprone-reserved-identifier)

// clang-format off
#define TW_NVRTC_FUNCTIONS(X)                                                                               \
    X(nvrtcVersion, int *, int *)                                                                           \
    X(nvrtcCreateProgram, struct _nvrtcProgram **, const char *, const char *, int, const char *const *,    \
      const char *const *)                                                                                  \
    X(nvrtcCompileProgram, struct _nvrtcProgram *, int, const char *const *)                                \
    X(nvrtcGetProgramLogSize, struct _nvrtcProgram *, size_t *)                                             \
    X(nvrtcGetProgramLog, struct _nvrtcProgram *, char *)                                                   \
    X(nvrtcGetCUBINSize, struct _nvrtcProgram *, size_t *)                                                  \
    X(nvrtcGetCUBIN, struct _nvrtcProgram *, char *)                                                        \
    X(nvrtcDestroyProgram, struct _nvrtcProgram **)
// clang-format on

typedef struct {
    int major, minor;
    char folder[1024];
} tw_nvrtc_info;

/* Finds NVRTC, the first time. A failure says how to get it. */
tw_status tw_load_nvrtc(const tw_nvrtc_info **info);

/* Compiles whole source for a compute capability such as 90. `*result`, for free(), is the cubin, then the
 * compiler's report and its terminator, and last the cubin's size as a uint64_t. `more_options` ends with
 * NULL; it is NULL itself for a source that needs no headers. */
tw_status tw_nvrtc_compile(const char *source, int architecture, const char *const *more_options,
                           void **result, size_t *bytes);
