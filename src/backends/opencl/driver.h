/* OpenCL 1.2, loaded at run time. These few declarations stand in for CL/cl.h, and a test checks them against
 * it. */
#pragma once
#include "base/status.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
typedef struct _cl_platform_id *tw_cl_platform;
typedef struct _cl_device_id *tw_cl_device;
typedef struct _cl_context *tw_cl_context;
typedef struct _cl_command_queue *tw_cl_queue;
typedef struct _cl_mem *tw_cl_buffer;
typedef struct _cl_program *tw_cl_program;
typedef struct _cl_kernel *tw_cl_kernel;
typedef struct _cl_event *tw_cl_event;
// NOLINTEND(bugprone-reserved-identifier)

/* How every query ends: the room for the answer, the answer, and its size. */
#define TW_CL_ANSWER size_t, void *, size_t *
/* How every command ends: the events to wait for, and its own. */
#define TW_CL_EVENTS unsigned, const tw_cl_event *, tw_cl_event *

// clang-format off
#define TW_OPENCL_FUNCTIONS(X)                                                                              \
    X(int, clGetPlatformIDs, unsigned, tw_cl_platform *, unsigned *)                                        \
    X(int, clGetDeviceIDs, tw_cl_platform, uint64_t, unsigned, tw_cl_device *, unsigned *)                  \
    X(int, clGetDeviceInfo, tw_cl_device, unsigned, TW_CL_ANSWER)                                           \
    X(tw_cl_context, clCreateContext, const intptr_t *, unsigned, const tw_cl_device *,                     \
      void (*)(const char *, const void *, size_t, void *), void *, int *)                                  \
    X(tw_cl_queue, clCreateCommandQueue, tw_cl_context, tw_cl_device, uint64_t, int *)                      \
    X(int, clFlush, tw_cl_queue)                                                                            \
    X(int, clFinish, tw_cl_queue)                                                                           \
    X(tw_cl_buffer, clCreateBuffer, tw_cl_context, uint64_t, size_t, void *, int *)                         \
    X(int, clReleaseMemObject, tw_cl_buffer)                                                                \
    X(int, clEnqueueReadBuffer, tw_cl_queue, tw_cl_buffer, unsigned, size_t, size_t, void *, TW_CL_EVENTS)  \
    X(int, clEnqueueWriteBuffer, tw_cl_queue, tw_cl_buffer, unsigned, size_t, size_t, const void *,         \
      TW_CL_EVENTS)                                                                                         \
    X(int, clEnqueueCopyBuffer, tw_cl_queue, tw_cl_buffer, tw_cl_buffer, size_t, size_t, size_t,            \
      TW_CL_EVENTS)                                                                                         \
    X(void *, clEnqueueMapBuffer, tw_cl_queue, tw_cl_buffer, unsigned, uint64_t, size_t, size_t,            \
      TW_CL_EVENTS, int *)                                                                                  \
    X(int, clEnqueueUnmapMemObject, tw_cl_queue, tw_cl_buffer, void *, TW_CL_EVENTS)                        \
    X(int, clEnqueueMarkerWithWaitList, tw_cl_queue, TW_CL_EVENTS)                                          \
    X(int, clWaitForEvents, unsigned, const tw_cl_event *)                                                  \
    X(int, clGetEventProfilingInfo, tw_cl_event, unsigned, TW_CL_ANSWER)                                    \
    X(int, clReleaseEvent, tw_cl_event)                                                                     \
    X(tw_cl_program, clCreateProgramWithSource, tw_cl_context, unsigned, const char **, const size_t *,     \
      int *)                                                                                                \
    X(tw_cl_program, clCreateProgramWithBinary, tw_cl_context, unsigned, const tw_cl_device *,              \
      const size_t *, const unsigned char **, int *, int *)                                                 \
    X(int, clBuildProgram, tw_cl_program, unsigned, const tw_cl_device *, const char *,                     \
      void (*)(tw_cl_program, void *), void *)                                                              \
    X(int, clGetProgramBuildInfo, tw_cl_program, tw_cl_device, unsigned, TW_CL_ANSWER)                      \
    X(int, clGetProgramInfo, tw_cl_program, unsigned, TW_CL_ANSWER)                                         \
    X(int, clReleaseProgram, tw_cl_program)                                                                 \
    X(int, clCreateKernelsInProgram, tw_cl_program, unsigned, tw_cl_kernel *, unsigned *)                   \
    X(int, clGetKernelWorkGroupInfo, tw_cl_kernel, tw_cl_device, unsigned, TW_CL_ANSWER)                    \
    X(int, clSetKernelArg, tw_cl_kernel, unsigned, size_t, const void *)                                    \
    X(int, clEnqueueNDRangeKernel, tw_cl_queue, tw_cl_kernel, unsigned, const size_t *, const size_t *,     \
      const size_t *, TW_CL_EVENTS)

#define TW_OPENCL_ERRORS(X)                         \
    X(CL_DEVICE_NOT_AVAILABLE, -2)                  \
    X(CL_COMPILER_NOT_AVAILABLE, -3)                \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)         \
    X(CL_OUT_OF_RESOURCES, -5)                      \
    X(CL_OUT_OF_HOST_MEMORY, -6)                    \
    X(CL_PROFILING_INFO_NOT_AVAILABLE, -7)          \
    X(CL_BUILD_PROGRAM_FAILURE, -11)                \
    X(CL_INVALID_VALUE, -30)                        \
    X(CL_INVALID_BUILD_OPTIONS, -43)                \
    X(CL_INVALID_WORK_GROUP_SIZE, -54)              \
    X(CL_INVALID_BUFFER_SIZE, -61)

#define TW_OPENCL_CONSTANTS(X)                      \
    TW_OPENCL_ERRORS(X)                             \
    X(CL_DEVICE_TYPE_CPU, 1 << 1)                   \
    X(CL_DEVICE_TYPE_GPU, 1 << 2)                   \
    X(CL_DEVICE_TYPE_ACCELERATOR, 1 << 3)           \
    X(CL_DEVICE_TYPE, 0x1000)                       \
    X(CL_DEVICE_VENDOR_ID, 0x1001)                  \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)          \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)        \
    X(CL_DEVICE_MAX_CLOCK_FREQUENCY, 0x100C)        \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)         \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)           \
    X(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E)      \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)             \
    X(CL_DEVICE_NAME, 0x102B)                       \
    X(CL_DRIVER_VERSION, 0x102D)                    \
    X(CL_DEVICE_VERSION, 0x102F)                    \
    X(CL_DEVICE_PLATFORM, 0x1031)                   \
    X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)           \
    X(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, 0x103A)  \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)  \
    X(CL_CONTEXT_PLATFORM, 0x1084)                  \
    X(CL_QUEUE_PROFILING_ENABLE, 1 << 1)            \
    X(CL_MEM_READ_WRITE, 1 << 0)                    \
    X(CL_MEM_READ_ONLY, 1 << 2)                     \
    X(CL_MEM_COPY_HOST_PTR, 1 << 5)                 \
    X(CL_MAP_READ, 1 << 0)                          \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165)              \
    X(CL_PROGRAM_BINARIES, 0x1166)                  \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)                 \
    X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0)            \
    X(CL_KERNEL_LOCAL_MEM_SIZE, 0x11B2)             \
    X(CL_KERNEL_PRIVATE_MEM_SIZE, 0x11B4)           \
    X(CL_PROFILING_COMMAND_END, 0x1283)
// clang-format on

#define TW_OPENCL_CONSTANT(name, value) TW_##name = (value),
enum { TW_OPENCL_CONSTANTS(TW_OPENCL_CONSTANT) };

#define TW_OPENCL_POINTER(result, name, ...) \
    result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
typedef struct {
    TW_OPENCL_FUNCTIONS(TW_OPENCL_POINTER)
} tw_opencl_functions;

/* Usable once tw_list_opencl_devices has succeeded. */
extern tw_opencl_functions tw_cl;

enum { TW_MAX_OPENCL_DEVICES = 32 };

/* Every platform's devices, GPUs first: at least one. The first call loads the library. A failure says what
 * is missing and how to get it. */
tw_status tw_list_opencl_devices(const tw_cl_device **devices, int *count);

/* Calls a function that returns an error code, and yields a status. */
#define TW_CL_CALL(function, ...) tw_opencl_status(#function, tw_cl.function(__VA_ARGS__))
tw_status tw_opencl_status(const char *function, int error);

/* A command's last arguments, where the queue's order is all that it needs. */
#define TW_CL_IN_ORDER 0, NULL, NULL
