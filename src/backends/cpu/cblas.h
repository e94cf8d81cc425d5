/* The system's CBLAS, found and loaded at run time. */
#pragma once
#include "base/status.h"

/* Finds it, the first time, and gives its file's name. A failure says how to get one. */
tw_status tw_load_cblas(const char **file);

/* c = alpha * (a @ b) + beta * c, in row-major order. No size may exceed INT32_MAX. */
typedef struct {
    tw_type type; /* f32 or f64 */
    bool transposes_a, transposes_b;
    int64_t m, n, k, lda, ldb, ldc;
} tw_cblas_shape;

void tw_cblas_gemm(const tw_cblas_shape *shape, double alpha, const void *a, const void *b, double beta,
                   void *c);
