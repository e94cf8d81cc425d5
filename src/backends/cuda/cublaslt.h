/* cuBLASLt, found and loaded at run time. These declarations stand in for cublasLt.h, and a test checks them
 * against it. Enumerations are passed as unsigned. */
#pragma once
#include "backends/cuda/driver.h"
#include "tilewright/plugin.h"

struct cublasLtContext;

/* Descriptors live in the caller's memory. They grow between releases, so ours have room to spare. */
typedef struct {
    uint64_t opaque[64];
} tw_lt_operation;

typedef struct {
    uint64_t opaque[32];
} tw_lt_layout, tw_lt_preference;

typedef struct {
    uint64_t opaque[8];
} tw_lt_algorithm;

typedef struct {
    tw_lt_algorithm algorithm;
    size_t workspace_bytes;
    unsigned status, unused[5];
} tw_lt_suggestion;

// clang-format off
#define TW_CUBLAS_FUNCTIONS(X)                                                                              \
    X(cublasLtCreate, struct cublasLtContext **)                                                            \
    X(cublasLtGetProperty, unsigned, int *)                                                                 \
    X(cublasLtMatmulDescInit_internal, tw_lt_operation *, size_t, unsigned, unsigned)                       \
    X(cublasLtMatmulDescSetAttribute, tw_lt_operation *, unsigned, const void *, size_t)                    \
    X(cublasLtMatrixLayoutInit_internal, tw_lt_layout *, size_t, unsigned, uint64_t, uint64_t, int64_t)     \
    X(cublasLtMatrixLayoutSetAttribute, tw_lt_layout *, unsigned, const void *, size_t)                     \
    X(cublasLtMatmulPreferenceInit_internal, tw_lt_preference *, size_t)                                    \
    X(cublasLtMatmulPreferenceSetAttribute, tw_lt_preference *, unsigned, const void *, size_t)             \
    X(cublasLtMatmulAlgoGetHeuristic, struct cublasLtContext *, tw_lt_operation *, tw_lt_layout *,          \
      tw_lt_layout *, tw_lt_layout *, tw_lt_layout *, tw_lt_preference *, int, tw_lt_suggestion *, int *)   \
    X(cublasLtMatmul, struct cublasLtContext *, tw_lt_operation *, const void *, const void *,              \
      tw_lt_layout *, const void *, tw_lt_layout *, const void *, const void *, tw_lt_layout *, void *,     \
      tw_lt_layout *, const tw_lt_algorithm *, void *, size_t, struct CUstream_st *)

#define TW_CUBLAS_CONSTANTS(X)                          \
    X(MAJOR_VERSION, 0)                                 \
    X(MINOR_VERSION, 1)                                 \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                    \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15)                  \
    X(CUDA_R_32F, 0)                                    \
    X(CUDA_R_64F, 1)                                    \
    X(CUDA_R_16F, 2)                                    \
    X(CUDA_R_8I, 3)                                     \
    X(CUDA_R_32I, 10)                                   \
    X(CUDA_R_16BF, 14)                                  \
    X(CUDA_R_8F_E4M3, 28)                               \
    X(CUDA_R_8F_E5M2, 29)                               \
    X(CUBLAS_OP_N, 0)                                   \
    X(CUBLAS_OP_T, 1)                                   \
    X(CUBLAS_COMPUTE_32F, 68)                           \
    X(CUBLAS_COMPUTE_64F, 70)                           \
    X(CUBLAS_COMPUTE_32I, 72)                           \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                 \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)            \
    X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)   \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                   \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                   \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                 \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)             \
    X(CUBLASLT_EPILOGUE_DEFAULT, 1)                     \
    X(CUBLASLT_EPILOGUE_BIAS, 4)                        \
    X(CUBLASLT_EPILOGUE_GELU, 32)                       \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)      \
    X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)    \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)    \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)    \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)    \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)    \
    X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)
// clang-format on

enum { TW_CUBLAS_CONSTANTS(TW_CUDA_CONSTANT) };

typedef struct {
    TW_CUBLAS_FUNCTIONS(TW_CUDA_POINTER)
    int major, minor;
    char folder[1024];
} tw_cublas_library;

/* Usable once tw_load_cublas has succeeded. */
extern tw_cublas_library tw_cublas;

/* Finds cuBLASLt, the first time. A failure says how to get it. */
tw_status tw_load_cublas(void);
/* The GPU's one handle, which threads and streams can share. The device must have been entered. */
tw_status tw_cublas_handle(const tw_device *device, struct cublasLtContext **handle);

/* Calls a function of the library, and yields a status. */
#define TW_CUBLAS_CALL(function, ...) tw_cublas_status(#function, tw_cublas.function(__VA_ARGS__))
tw_status tw_cublas_status(const char *function, unsigned result);
