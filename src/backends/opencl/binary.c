#include "backends/opencl/binary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/lock.h"
#include "base/settings.h"
#include "base/stats.h"
#include "jit/binaries.h"
#include "jit/files.h"

/* Its image is the driver's to keep. */
typedef struct {
    tw_kept_binary kept;
    tw_cl_kernel kernel;
    size_t most_items;
    char report[128];
} entry;

static tw_status fill_entry(const tw_opencl_device *device, tw_cl_program program, entry *e) {
    uint64_t local_bytes, private_bytes;
    TW_TRY(TW_CL_CALL(clCreateKernelsInProgram, program, 1, &e->kernel, NULL));
    TW_TRY(TW_CL_CALL(clGetKernelWorkGroupInfo, e->kernel, device->handle, TW_CL_KERNEL_WORK_GROUP_SIZE,
                      sizeof e->most_items, &e->most_items, NULL));
    TW_TRY(TW_CL_CALL(clGetKernelWorkGroupInfo, e->kernel, device->handle, TW_CL_KERNEL_LOCAL_MEM_SIZE,
                      sizeof local_bytes, &local_bytes, NULL));
    TW_TRY(TW_CL_CALL(clGetKernelWorkGroupInfo, e->kernel, device->handle, TW_CL_KERNEL_PRIVATE_MEM_SIZE,
                      sizeof private_bytes, &private_bytes, NULL));
    snprintf(e->report, sizeof e->report,
             "%" PRIu64 " bytes of local memory, %" PRIu64 " of private memory, up to %zu work-items\n",
             local_bytes, private_bytes, e->most_items);
    e->kept.binary.report = e->report;
    return TW_OK;
}

static tw_status keep_in_memory(const tw_opencl_device *device, tw_cl_program program, tw_digest key,
                                const tw_binary **binary) {
    entry *e = calloc(1, sizeof *e);
    const tw_status status = e ? fill_entry(device, program, e) : TW_OUT_OF_MEMORY();
    if (status != TW_OK) {
        free(e);
        return status;
    }
    *binary = tw_keep_binary(&e->kept, key);
    return TW_OK;
}

/* Warnings are off, because some drivers count them on the process's stderr. */
static tw_status build(const tw_opencl_device *device, tw_cl_program program) {
    const char *options = tw_traits_of(&device->device.target).divides_exactly
                              ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                              : "-cl-std=CL1.2 -w";
    return TW_CL_CALL(clBuildProgram, program, 1, &device->handle, options, NULL, NULL);
}

static tw_status fail_with_log(const tw_opencl_device *device, tw_cl_program program, tw_status status) {
    size_t bytes = 0;
    tw_cl.clGetProgramBuildInfo(program, device->handle, TW_CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
        tw_cl.clGetProgramBuildInfo(program, device->handle, TW_CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    tw_set_error("%s. The log of %s:\n%s", tw_last_error(), device->device.target.name, log ? log : "");
    free(log);
    return status;
}

static tw_status build_from_source(const tw_opencl_device *device, const char *source,
                                   tw_cl_program *program) {
    tw_text whole = { 0 };
    tw_expand_includes(source, &whole);
    int error = TW_CL_OUT_OF_HOST_MEMORY;
    if (!whole.failed)
        *program =
            tw_cl.clCreateProgramWithSource(device->context, 1, &(const char *){ whole.data }, NULL, &error);
    tw_text_free(&whole);
    TW_TRY(tw_opencl_status("clCreateProgramWithSource", error));
    const tw_status status = build(device, *program);
    return status == TW_OK ? TW_OK : fail_with_log(device, *program, status);
}

/* NULL if there is no entry, or the driver does not take it. */
static tw_cl_program read_from_disk(const tw_opencl_device *device, tw_digest key) {
    size_t bytes;
    unsigned char *image = tw_cache_read(key, &bytes);
    if (!image)
        return NULL;
    tw_cl_program program = tw_cl.clCreateProgramWithBinary(device->context, 1, &device->handle, &bytes,
                                                            &(const unsigned char *){ image }, NULL, NULL);
    free(image);
    if (!program || build(device, program) == TW_OK)
        return program;
    tw_cl.clReleaseProgram(program);
    return NULL;
}

static void write_to_disk(tw_cl_program program, tw_digest key, const tw_solver *solver) {
    tw_cache_label label = { .architecture = "opencl" };
    snprintf(label.kernel, sizeof label.kernel, "%s", solver->name);
    size_t bytes = 0;
    tw_cl.clGetProgramInfo(program, TW_CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    unsigned char *image = bytes ? malloc(bytes) : NULL;
    if (image && tw_cl.clGetProgramInfo(program, TW_CL_PROGRAM_BINARIES, sizeof image, &image, NULL) == 0)
        tw_cache_write(key, &label, image, bytes);
    free(image);
}

static tw_status find_program(const tw_opencl_device *device, const tw_solver *solver,
                              const tw_target *target, const char *source, tw_digest key,
                              tw_cl_program *program) {
    if ((*program = read_from_disk(device, key))) {
        tw_count(TW_CACHE_HITS);
        return TW_OK;
    }
    if (target->is_strict)
        return tw_report_miss(solver, target->name);
    TW_TRY(build_from_source(device, source, program));
    tw_count(TW_COMPILES);
    write_to_disk(*program, key, solver);
    return TW_OK;
}

static tw_digest key_of(const tw_opencl_device *device, const char *source) {
    tw_digest key = tw_embedded_digest();
    tw_digest_add_string(&key, TW_VERSION); /* stands for the compiler's options */
    tw_digest_add_string(&key, device->device.target.name);
    tw_digest_add_integer(&key, device->device.target.architecture);
    tw_digest_add_string(&key, device->driver);
    tw_digest_add_string(&key, source);
    tw_digest_add_integer(&key, tw_fresh_start());
    return key;
}

/* No lock is held while compiling: two threads may do the same work, but neither waits for another's. */
tw_status tw_opencl_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                            const tw_binary **binary) {
    const tw_opencl_traits traits = tw_traits_of(target);
    if (!traits.is_present)
        return TW_FAIL(TW_UNAVAILABLE,
                       "only a device's own driver compiles OpenCL kernels: use --device opencl "
                       "on that machine, in place of --target");
    tw_device *opened;
    TW_TRY(tw_open_opencl(traits.index, &opened));
    const tw_opencl_device *device = (const tw_opencl_device *)opened;
    const tw_digest key = key_of(device, source);
    if ((*binary = tw_find_binary(key))) {
        tw_count(TW_CACHE_HITS);
        return TW_OK;
    }
    tw_cl_program program = NULL;
    tw_status status = find_program(device, candidate->solver, target, source, key, &program);
    if (status == TW_OK)
        status = keep_in_memory(device, program, key, binary);
    if (program)
        tw_cl.clReleaseProgram(program); /* its kernel holds it */
    return status;
}

tw_status tw_opencl_kernel_of(const tw_binary *binary, size_t items, tw_cl_kernel *kernel) {
    const entry *e = (const entry *)binary;
    *kernel = e->kernel;
    if (items > e->most_items)
        return TW_FAIL(TW_UNSUPPORTED, "it needs %zu work-items, and as compiled it has room for %zu", items,
                       e->most_items);
    return TW_OK;
}
