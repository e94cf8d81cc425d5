/* The declarations that a C program would take from its own cblas.h. */
#pragma once

enum { ROWS = 101, COLUMNS = 102, PLAIN = 111, TRANSPOSE = 112, CONJUGATE = 113, UPPER = 121, LOWER = 122 };

#define DECLARE(x, real)                                                                                    \
    void cblas_##x##gemm(int order, int a_form, int b_form, int m, int n, int k, real alpha, const real *a, \
                         int lda, const real *b, int ldb, real beta, real *c, int ldc);                     \
    void cblas_##x##gemv(int order, int form, int m, int n, real alpha, const real *a, int lda,             \
                         const real *v, int incv, real beta, real *y, int incy);                            \
    void cblas_##x##syrk(int order, int half, int form, int n, int k, real alpha, const real *a, int lda,   \
                         real beta, real *c, int ldc);
DECLARE(s, float)
DECLARE(d, double)
