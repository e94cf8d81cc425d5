/* Every exported name: each routine, for each type, under each naming. */
#include "routines.h"

/* The prefix, the suffix, the integers, and the least leading dimension. The scipy_ names are those of the
 * OpenBLAS in PyPI's SciPy and NumPy, whose gemm lets an empty matrix have 0 there. SciPy relies on that. */
#define NAMINGS(FORTRAN, CBLAS)       \
    FORTRAN(, _, int32_t, 1)          \
    FORTRAN(, _64_, int64_t, 1)       \
    FORTRAN(scipy_, _, int32_t, 0)    \
    FORTRAN(scipy_, _64_, int64_t, 0) \
    CBLAS(cblas_, , int32_t, 1)       \
    CBLAS(cblas_, _64, int64_t, 1)    \
    CBLAS(cblas_, 64_, int64_t, 1)    \
    CBLAS(scipy_cblas_, , int32_t, 0) \
    CBLAS(scipy_cblas_, 64_, int64_t, 0)

/* Fortran's flags are letters of either case. Any other becomes a value that is illegal. */
static const unsigned char forms[256] = {
    ['N'] = AS_STORED,  ['n'] = AS_STORED,  ['T'] = TRANSPOSED,
    ['t'] = TRANSPOSED, ['C'] = TRANSPOSED, ['c'] = TRANSPOSED,
};
static const unsigned char halves[256] = { ['U'] = UPPER, ['u'] = UPPER, ['L'] = LOWER, ['l'] = LOWER };

typedef const unsigned char *letter;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

/* Fortran also passes the letters' lengths, last. C callers often do not, so they are never read. */
#define FORTRAN_ROUTINES(prefix, suffix, integer, real, e)                                                   \
    TW_API void prefix##gemm##suffix(letter a_form, letter b_form, const integer *m, const integer *n,       \
                                     const integer *k, const real *alpha, const real *a, const integer *lda, \
                                     const real *b, const integer *ldb, const real *beta, real *c,           \
                                     const integer *ldc) {                                                   \
        gemm(&e, COLUMN_MAJOR, forms[*a_form], forms[*b_form], *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta,  \
             c, *ldc);                                                                                       \
    }                                                                                                        \
    TW_API void prefix##gemv##suffix(letter form, const integer *m, const integer *n, const real *alpha,     \
                                     const real *a, const integer *lda, const real *x, const integer *incx,  \
                                     const real *beta, real *y, const integer *incy) {                       \
        gemv(&e, COLUMN_MAJOR, forms[*form], *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);            \
    }                                                                                                        \
    TW_API void prefix##syrk##suffix(letter half, letter form, const integer *n, const integer *k,           \
                                     const real *alpha, const real *a, const integer *lda, const real *beta, \
                                     real *c, const integer *ldc) {                                          \
        syrk(&e, COLUMN_MAJOR, halves[*half], forms[*form], *n, *k, *alpha, a, *lda, *beta, c, *ldc);        \
    }

#define CBLAS_ROUTINES(prefix, suffix, integer, real, e)                                                   \
    TW_API void prefix##gemm##suffix(int order, int a_form, int b_form, integer m, integer n, integer k,   \
                                     real alpha, const real *a, integer lda, const real *b, integer ldb,   \
                                     real beta, real *c, integer ldc) {                                    \
        gemm(&e, order, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                     \
    }                                                                                                      \
    TW_API void prefix##gemv##suffix(int order, int form, integer m, integer n, real alpha, const real *a, \
                                     integer lda, const real *x, integer incx, real beta, real *y,         \
                                     integer incy) {                                                       \
        gemv(&e, order, form, m, n, alpha, a, lda, x, incx, beta, y, incy);                                \
    }                                                                                                      \
    TW_API void prefix##syrk##suffix(int order, int half, int form, integer n, integer k, real alpha,      \
                                     const real *a, integer lda, real beta, real *c, integer ldc) {        \
        syrk(&e, order, half, form, n, k, alpha, a, lda, beta, c, ldc);                                    \
    }

#define FOR_TYPE(ROUTINES, prefix, suffix, integer, real, ...)  \
    static const entry prefix##entry##suffix = { __VA_ARGS__ }; \
    ROUTINES(prefix, suffix, integer, real, prefix##entry##suffix)

#define FOR_BOTH_TYPES(ROUTINES, prefix, suffix, integer, ...)                 \
    FOR_TYPE(ROUTINES, prefix##s, suffix, integer, float, TW_F32, __VA_ARGS__) \
    FOR_TYPE(ROUTINES, prefix##d, suffix, integer, double, TW_F64, __VA_ARGS__)

/* The handlers are weak references, and not ours: the loader binds each to the program's own, or else to its
 * BLAS library's, or else to NULL. */
#define FORTRAN(prefix, suffix, integer, least_leading)                                       \
    __attribute__((weak)) void prefix##xerbla##suffix(const char *, const integer *, size_t); \
    static bool tell_##prefix##xerbla##suffix(const char *name, int position) {               \
        if (prefix##xerbla##suffix)                                                           \
            prefix##xerbla##suffix(name, &(integer){ position }, FORTRAN_NAME_LENGTH);        \
        return prefix##xerbla##suffix != NULL;                                                \
    }                                                                                         \
    FOR_BOTH_TYPES(FORTRAN_ROUTINES, prefix, suffix, integer, least_leading, tell_##prefix##xerbla##suffix)

#define CBLAS(prefix, suffix, integer, least_leading)                                                     \
    __attribute__((weak)) void prefix##xerbla##suffix(integer, const char *, const char *, ...);          \
    static bool tell_##prefix##xerbla##suffix(const char *name, int position) {                           \
        if (prefix##xerbla##suffix)                                                                       \
            prefix##xerbla##suffix(position, name, "");                                                   \
        return prefix##xerbla##suffix != NULL;                                                            \
    }                                                                                                     \
    FOR_BOTH_TYPES(CBLAS_ROUTINES, prefix, suffix, integer, least_leading, tell_##prefix##xerbla##suffix, \
                   .is_cblas = true)

// NOLINTEND(bugprone-macro-parentheses)

NAMINGS(FORTRAN, CBLAS)
