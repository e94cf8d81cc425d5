/* Stands in for NVRTC, and takes no time. Its cubin is the start of the source. */
#include "fault.h"

#define EXPORT __attribute__((visibility("default")))
#define REPORT "ptxas info: 0 bytes stack frame, 0 bytes spill stores, 32 registers\n"

enum { CUBIN_BYTES = 512 };

EXPORT int nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = getenv("TEST_OLDER_NVRTC") ? 8 : 9;
    return 0;
}

EXPORT int nvrtcCreateProgram(char **program, const char *source, const char *name, int header_count,
                              const char *const *headers, const char *const *header_names) {
    if (is_struck("compile", __func__))
        return 1;
    *program = calloc(1, CUBIN_BYTES);
    snprintf(*program, CUBIN_BYTES, "%s", source);
    return 0;
}

EXPORT int nvrtcCompileProgram(char *program, int count, const char *const *options) {
    return is_struck("compile", __func__);
}

EXPORT int nvrtcGetProgramLogSize(char *program, size_t *bytes) {
    *bytes = sizeof REPORT;
    return 0;
}

EXPORT int nvrtcGetProgramLog(char *program, char *log) {
    memcpy(log, REPORT, sizeof REPORT);
    return 0;
}

EXPORT int nvrtcGetCUBINSize(char *program, size_t *bytes) {
    *bytes = CUBIN_BYTES;
    return 0;
}

EXPORT int nvrtcGetCUBIN(char *program, char *cubin) {
    memcpy(cubin, program, CUBIN_BYTES / 2);
    if (is_struck("compile", __func__))
        return 1;
    memcpy(cubin, program, CUBIN_BYTES);
    return 0;
}

EXPORT int nvrtcDestroyProgram(char **program) {
    free(*program);
    return 0;
}
