/* The CUDA driver, loaded at run time. These few declarations stand in for cuda.h, and a test checks them
 * against it. Enumerations are passed as unsigned. */
#pragma once
#include "base/status.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUkern_st;
struct CUlaunchConfig_st;
struct CUlib_st;
struct CUmemPoolHandle_st;
struct CUmemPoolProps_st;
struct CUstream_st;
struct CUtensorMap_st;

// clang-format off
#define TW_CUDA_FUNCTIONS(X)                                                                                \
    X(cuInit, unsigned)                                                                                     \
    X(cuDriverGetVersion, int *)                                                                            \
    X(cuGetErrorString, unsigned, const char **)                                                            \
    X(cuDeviceGetCount, int *)                                                                              \
    X(cuDeviceGet, int *, int)                                                                              \
    X(cuDeviceGetName, char *, int, int)                                                                    \
    X(cuDeviceGetAttribute, int *, unsigned, int)                                                           \
    X(cuDevicePrimaryCtxRetain, struct CUctx_st **, int)                                                    \
    X(cuCtxGetDevice, int *)                                                                                \
    X(cuCtxPushCurrent, struct CUctx_st *)                                                                  \
    X(cuCtxPopCurrent, struct CUctx_st **)                                                                  \
    X(cuMemAlloc, unsigned long long *, size_t)                                                             \
    X(cuMemFree, unsigned long long)                                                                        \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                            \
    X(cuMemFreeHost, void *)                                                                                \
    X(cuMemPoolCreate, struct CUmemPoolHandle_st **, const struct CUmemPoolProps_st *)                      \
    X(cuMemPoolSetAttribute, struct CUmemPoolHandle_st *, unsigned, void *)                                 \
    X(cuMemAllocFromPoolAsync, unsigned long long *, size_t, struct CUmemPoolHandle_st *,                   \
      struct CUstream_st *)                                                                                 \
    X(cuMemFreeAsync, unsigned long long, struct CUstream_st *)                                             \
    X(cuMemcpyAsync, unsigned long long, unsigned long long, size_t, struct CUstream_st *)                  \
    X(cuEventCreate, struct CUevent_st **, unsigned)                                                        \
    X(cuEventRecord, struct CUevent_st *, struct CUstream_st *)                                             \
    X(cuEventQuery, struct CUevent_st *)                                                                    \
    X(cuEventSynchronize, struct CUevent_st *)                                                              \
    X(cuEventElapsedTime, float *, struct CUevent_st *, struct CUevent_st *)                                \
    X(cuEventDestroy, struct CUevent_st *)                                                                  \
    X(cuStreamCreate, struct CUstream_st **, unsigned)                                                      \
    X(cuStreamDestroy, struct CUstream_st *)                                                                \
    X(cuStreamWaitEvent, struct CUstream_st *, struct CUevent_st *, unsigned)                               \
    X(cuStreamSynchronize, struct CUstream_st *)                                                            \
    X(cuStreamIsCapturing, struct CUstream_st *, unsigned *)                                                \
    X(cuThreadExchangeStreamCaptureMode, unsigned *)                                                        \
    X(cuLibraryLoadData, struct CUlib_st **, const void *, unsigned *, void **, unsigned, unsigned *,       \
      void **, unsigned)                                                                                    \
    X(cuLibraryGetKernel, struct CUkern_st **, struct CUlib_st *, const char *)                             \
    X(cuKernelSetAttribute, unsigned, int, struct CUkern_st *, int)                                         \
    X(cuLaunchKernelEx, const struct CUlaunchConfig_st *, struct CUfunc_st *, void **, void **)             \
    X(cuTensorMapEncodeTiled, struct CUtensorMap_st *, unsigned, uint32_t, void *, const uint64_t *,        \
      const uint64_t *, const uint32_t *, const uint32_t *, unsigned, unsigned, unsigned, unsigned)         \
    X(cuTensorMapEncodeIm2col, struct CUtensorMap_st *, unsigned, uint32_t, void *, const uint64_t *,       \
      const uint64_t *, const int *, const int *, uint32_t, uint32_t, const uint32_t *, unsigned, unsigned, \
      unsigned, unsigned)                                                                                   \
    X(cuTensorMapReplaceAddress, struct CUtensorMap_st *, void *)

#define TW_CUDA_CONSTANTS(X)                                      \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                \
    X(CUDA_ERROR_NOT_READY, 600)                                  \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                         \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)               \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                  \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)            \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                      \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)           \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)           \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)  \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)         \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                   \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)   \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                           \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                             \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                               \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                       \
    X(CU_STREAM_NON_BLOCKING, 1)                                  \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                          \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                           \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                          \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                          \
    X(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 11)                       \
    X(CU_TENSOR_MAP_SWIZZLE_32B, 1)                               \
    X(CU_TENSOR_MAP_SWIZZLE_64B, 2)                               \
    X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                              \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)
// clang-format on

#define TW_CUDA_CONSTANT(name, value) TW_##name = (value),
enum { TW_CUDA_CONSTANTS(TW_CUDA_CONSTANT) };

/* CUlaunchAttribute, CUlaunchConfig and CUmemPoolProps. */
typedef struct {
    unsigned id;
    _Alignas(8) int value[16];
} tw_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    struct CUstream_st *stream;
    const tw_launch_attribute *attributes;
    unsigned attribute_count;
} tw_launch_config;

typedef struct {
    unsigned type, handle_types, location_type;
    int location;
    uint64_t unused[9];
} tw_pool_properties;

#define TW_CUDA_POINTER(name, ...) unsigned (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
typedef struct {
    TW_CUDA_FUNCTIONS(TW_CUDA_POINTER)
    int version; /* 13000 for CUDA 13.0 */
} tw_cuda_driver;

/* Usable once tw_load_cuda_driver has succeeded. */
extern tw_cuda_driver tw_cuda;

/* Loads and starts the driver, the first time. A failure says what is missing and how to get it. */
tw_status tw_load_cuda_driver(void);

/* Calls a driver function, and yields a status. */
#define TW_CUDA_CALL(function, ...) tw_cuda_status(#function, tw_cuda.function(__VA_ARGS__))
tw_status tw_cuda_status(const char *function, unsigned result);

/* While another stream is being captured, the driver forbids calls that might synchronise, such as
 * allocating. Ours touch no captured stream, so they are bracketed by these. */
unsigned tw_cuda_relax_capture(void);
void tw_cuda_restore_capture(unsigned mode);
