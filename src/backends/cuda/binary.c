#include "backends/cuda/binary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/nvrtc.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/stats.h"
#include "jit/binaries.h"
#include "jit/files.h"

typedef struct {
    tw_kept_binary kept;
    struct CUkern_st *kernel;
    uint64_t prepared_devices;
} entry;

/* Takes over `compiled`, which is laid out as tw_nvrtc_compile leaves it. */
static tw_status keep_in_memory(tw_digest key, char *compiled, size_t bytes, const tw_binary **binary) {
    entry *e = malloc(sizeof *e);
    if (!e) {
        free(compiled);
        return TW_OUT_OF_MEMORY();
    }
    uint64_t cubin_bytes;
    memcpy(&cubin_bytes, compiled + bytes - sizeof cubin_bytes, sizeof cubin_bytes);
    *e = (entry){ .kept.binary = { compiled, cubin_bytes, compiled + cubin_bytes } };
    *binary = tw_keep_binary(&e->kept, key);
    return TW_OK;
}

static tw_status compile_afresh(const tw_solver *solver, const tw_target *target, const char *source,
                                const char *const *options, void **compiled, size_t *bytes) {
    if (solver->compile_s > 0)
        tw_notify("compiling a %s kernel, which takes about %.0f s; it is then cached", solver->name,
                  solver->compile_s);
    tw_text whole = { 0 };
    tw_expand_includes(source, &whole);
    tw_status status = tw_text_status(&whole);
    if (status == TW_OK)
        status = tw_nvrtc_compile(whole.data, target->architecture, options, compiled, bytes);
    tw_text_free(&whole);
    return status;
}

/* The kernel's name is the one that profilers show, where the source defines it; else its solver's. */
static tw_cache_label label_of(const tw_solver *solver, const tw_target *target, const char *source) {
    static const char definition[] = "#define KERNEL ";
    const char *defined = strstr(source, definition);
    const char *name = defined ? defined + strlen(definition) : solver->name;
    tw_cache_label label = { "" };
    snprintf(label.kernel, sizeof label.kernel, "%.*s", (int)strcspn(name, "\n"), name);
    snprintf(label.architecture, sizeof label.architecture, "sm_%d", target->architecture);
    return label;
}

/* No lock is held while compiling: two threads may do the same work, but neither waits for another's. */
tw_status tw_cuda_compile_with(const tw_candidate *candidate, const tw_target *target, const char *source,
                               const char *const *options, const char *version, const tw_binary **binary) {
    const tw_nvrtc_info *compiler;
    TW_TRY(tw_load_nvrtc(&compiler));
    tw_digest key = tw_embedded_digest();
    tw_digest_add_string(&key, TW_VERSION); /* stands for the compiler's options, and an entry's layout */
    tw_digest_add_integer(&key, compiler->major * 1000 + compiler->minor);
    tw_digest_add_integer(&key, target->architecture);
    tw_digest_add_string(&key, version);
    tw_digest_add_string(&key, source);
    tw_digest_add_integer(&key, tw_fresh_start());

    size_t bytes = 0;
    *binary = tw_find_binary(key);
    void *compiled = *binary ? NULL : tw_cache_read(key, &bytes);
    if (*binary || compiled) {
        tw_count(TW_CACHE_HITS);
    } else {
        const tw_cache_label label = label_of(candidate->solver, target, source);
        if (target->is_strict)
            return tw_report_miss(candidate->solver, label.architecture);
        TW_TRY(compile_afresh(candidate->solver, target, source, options, &compiled, &bytes));
        tw_count(TW_COMPILES);
        tw_cache_write(key, &label, compiled, bytes);
    }
    return compiled ? keep_in_memory(key, compiled, bytes, binary) : TW_OK;
}

tw_status tw_cuda_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                          const tw_binary **binary) {
    return tw_cuda_compile_with(candidate, target, source, NULL, "", binary);
}

int tw_spilled_bytes(const tw_binary *binary) {
    static const char before_it[] = "bytes stack frame, ";
    long spilled = 0;
    for (const char *at = binary->report; (at = strstr(at, before_it)); at++)
        spilled += strtol(at + strlen(before_it), NULL, 10);
    return (int)spilled;
}

/* ptxas only mentions in passing that it serialised wgmma or ignored setmaxnreg. */
bool tw_lost_pipelining(const tw_binary *binary) {
    return strstr(binary->report, "Potential Performance Loss") != NULL;
}

static tw_status prepare(entry *e, const char *name, int device_index, unsigned shared_bytes) {
    if (!e->kernel) {
        struct CUlib_st *library;
        TW_TRY(TW_CUDA_CALL(cuLibraryLoadData, &library, e->kept.binary.image, NULL, NULL, 0, NULL, NULL, 0));
        TW_TRY(TW_CUDA_CALL(cuLibraryGetKernel, &e->kernel, library, name));
    }
    int handle;
    TW_TRY(TW_CUDA_CALL(cuDeviceGet, &handle, device_index));
    TW_TRY(TW_CUDA_CALL(cuKernelSetAttribute, TW_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        (int)shared_bytes, e->kernel, handle));
    e->prepared_devices |= UINT64_C(1) << device_index;
    return TW_OK;
}

tw_status tw_cuda_load(const tw_binary *binary, const char *name, const tw_device *device,
                       tw_launcher *launcher) {
    entry *e = (entry *)binary;
    tw_status status = TW_OK;
    tw_lock(TW_LOCK_BINARIES);
    if (!(e->prepared_devices >> device->id.index & 1)) {
        const unsigned mode = tw_cuda_relax_capture();
        status = prepare(e, name, device->id.index, launcher->shared_bytes);
        tw_cuda_restore_capture(mode);
    }
    launcher->function = (struct CUfunc_st *)e->kernel;
    tw_unlock(TW_LOCK_BINARIES);
    launcher->may_start_early = device->target.architecture >= 90;
    return status;
}

tw_status tw_cuda_launch(const tw_launcher *launcher, void **parameters, void *stream) {
    const tw_launch_attribute attributes[] = {
        { TW_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, { 1 } },
        { TW_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, { (int)launcher->cluster, 1, 1 } },
    };
    const tw_launch_config config = { { launcher->blocks, 1, 1 },
                                      { launcher->threads, 1, 1 },
                                      launcher->shared_bytes,
                                      stream,
                                      attributes,
                                      launcher->may_start_early + (launcher->cluster > 1) };
    return TW_CUDA_CALL(cuLaunchKernelEx, (const struct CUlaunchConfig_st *)&config, launcher->function,
                        parameters, NULL);
}
