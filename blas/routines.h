/* The three routines, with CBLAS's arguments at their widest. Every exported name leads to one of them. */
#pragma once
#include "entry.h"

/* CBLAS's values. */
enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102 };
enum { AS_STORED = 111, TRANSPOSED = 112, CONJUGATE_TRANSPOSED = 113 };
enum { UPPER = 121, LOWER = 122 };

void gemm(const entry *e, int order, int a_form, int b_form, int64_t m, int64_t n, int64_t k, double alpha,
          const void *a, int64_t lda, const void *b, int64_t ldb, double beta, void *c, int64_t ldc);

void gemv(const entry *e, int order, int form, int64_t m, int64_t n, double alpha, const void *a, int64_t lda,
          const void *x, int64_t incx, double beta, void *y, int64_t incy);

void syrk(const entry *e, int order, int half, int form, int64_t n, int64_t k, double alpha, const void *a,
          int64_t lda, double beta, void *c, int64_t ldc);
