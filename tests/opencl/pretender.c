/* Stands in front of the real OpenCL library, and makes its device a small GPU with no f64. What is not
 * defined here is found in that library. EXTRA_LINE, if it is defined, is added to every kernel. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

#ifndef EXTRA_LINE
#define EXTRA_LINE ""
#endif

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

enum { MOST_ITEMS = 32, LOCAL_BYTES = 2048, LARGEST_BUFFER = 1 << 20 };

static const struct {
    cl_device_info name;
    cl_ulong value;
} answers[] = { { CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU },
                { CL_DEVICE_DOUBLE_FP_CONFIG, 0 },
                { CL_DEVICE_MAX_WORK_GROUP_SIZE, MOST_ITEMS },
                { CL_DEVICE_LOCAL_MEM_SIZE, LOCAL_BYTES },
                { CL_DEVICE_MAX_MEM_ALLOC_SIZE, LARGEST_BUFFER } };

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *answer, size_t *size) {
    const cl_int error = REAL(clGetDeviceInfo)(device, name, room, answer, size);
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++)
        if (answers[i].name == name && answer && error == CL_SUCCESS)
            memcpy(answer, &answers[i].value, sizeof(cl_ulong));
    return error;
}

/* Neither the word `double` nor a literal that makes a float one will compile. */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *error) {
    const char *parts[] = { "#define double there_is_no_f64\n"
                            "#pragma clang diagnostic error \"-Wdouble-promotion\"\n" EXTRA_LINE "\n",
                            strings[0] };
    return REAL(clCreateProgramWithSource)(context, 2, parts, NULL, error);
}

/* Without our options, which would silence that pragma. */
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *argument) {
    return REAL(clBuildProgram)(program, count, devices, "-cl-std=CL1.2", notify, argument);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *all_items, const size_t *items, cl_uint waits,
                              const cl_event *events, cl_event *event) {
    cl_ulong local_bytes = 0;
    clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    if (*items > MOST_ITEMS)
        return CL_INVALID_WORK_GROUP_SIZE;
    if (local_bytes > LOCAL_BYTES)
        return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, all_items, items, waits, events, event);
}
