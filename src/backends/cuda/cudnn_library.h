/* cuDNN 9, found and loaded at run time. These declarations stand in for cudnn_graph.h, and a test checks
 * them against it. Enumerations are passed as unsigned, and descriptors as void *. */
#pragma once
#include "backends/cuda/driver.h"
#include "tilewright/plugin.h"

struct cudnnContext;

// clang-format off
#define TW_CUDNN_FUNCTIONS(X)                                                           \
    X(cudnnGetProperty, unsigned, int *)                                                \
    X(cudnnCreate, struct cudnnContext **)                                              \
    X(cudnnSetStream, struct cudnnContext *, struct CUstream_st *)                      \
    X(cudnnBackendCreateDescriptor, unsigned, void **)                                  \
    X(cudnnBackendDestroyDescriptor, void *)                                            \
    X(cudnnBackendSetAttribute, void *, unsigned, unsigned, int64_t, const void *)      \
    X(cudnnBackendGetAttribute, void *, unsigned, unsigned, int64_t, int64_t *, void *) \
    X(cudnnBackendFinalize, void *)                                                     \
    X(cudnnBackendExecute, struct cudnnContext *, void *, void *)

#define TW_CUDNN_CONSTANTS(X)                                     \
    X(CUDNN_STATUS_BAD_PARAM, 2000)                               \
    X(CUDNN_STATUS_INTERNAL_ERROR, 4000)                          \
    X(CUDNN_DATA_FLOAT, 0)                                        \
    X(CUDNN_DATA_DOUBLE, 1)                                       \
    X(CUDNN_DATA_HALF, 2)                                         \
    X(CUDNN_DATA_BFLOAT16, 9)                                     \
    X(CUDNN_CROSS_CORRELATION, 1)                                 \
    X(CUDNN_HEUR_MODE_FALLBACK, 2)                                \
    X(CUDNN_HEUR_MODE_A, 3)                                       \
    X(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                    \
    X(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                         \
    X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                      \
    X(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                     \
    X(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                 \
    X(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10) \
    X(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                \
    X(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                  \
    X(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                        \
    X(CUDNN_TYPE_HANDLE, 0)                                       \
    X(CUDNN_TYPE_DATA_TYPE, 1)                                    \
    X(CUDNN_TYPE_INT64, 3)                                        \
    X(CUDNN_TYPE_FLOAT, 4)                                        \
    X(CUDNN_TYPE_DOUBLE, 5)                                       \
    X(CUDNN_TYPE_VOID_PTR, 6)                                     \
    X(CUDNN_TYPE_CONVOLUTION_MODE, 7)                             \
    X(CUDNN_TYPE_HEUR_MODE, 8)                                    \
    X(CUDNN_TYPE_NUMERICAL_NOTE, 11)                              \
    X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                          \
    X(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                      \
    X(CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                      \
    X(CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                      \
    X(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                 \
    X(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                  \
    X(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                   \
    X(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                   \
    X(CUDNN_ATTR_ENGINEHEUR_MODE, 200)                            \
    X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                 \
    X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                         \
    X(CUDNN_ATTR_ENGINECFG_ENGINE, 300)                           \
    X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                      \
    X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)               \
    X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)              \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)        \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)         \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)    \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)            \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)            \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)            \
    X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                      \
    X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                         \
    X(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                      \
    X(CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                           \
    X(CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                          \
    X(CUDNN_ATTR_TENSOR_STRIDES, 903)                             \
    X(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                           \
    X(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                   \
    X(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                \
    X(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)                    \
    X(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                     \
    X(CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                        \
    X(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, 9)
// clang-format on

enum { TW_CUDNN_CONSTANTS(TW_CUDA_CONSTANT) };

typedef struct {
    TW_CUDNN_FUNCTIONS(TW_CUDA_POINTER)
    int major, minor;
    char folder[1024];
} tw_cudnn_library;

/* Usable once tw_load_cudnn has succeeded. */
extern tw_cudnn_library tw_cudnn;

/* Finds cuDNN, the first time. A failure says how to get it. */
tw_status tw_load_cudnn(void);
/* The GPU's one handle. The device must have been entered, and TW_LOCK_CUDNN be held, for this and every use.
 */
tw_status tw_cudnn_handle(const tw_device *device, struct cudnnContext **handle);

/* Calls a function of the library, and yields a status. */
#define TW_CUDNN_CALL(function, ...) tw_cudnn_status(#function, tw_cudnn.function(__VA_ARGS__))
tw_status tw_cudnn_status(const char *function, unsigned result);
