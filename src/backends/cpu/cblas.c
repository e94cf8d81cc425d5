#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr and RTLD_DEFAULT
#include "backends/cpu/cblas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/search.h"
#include "base/settings.h"

enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };

/* Builds rename their functions so that several can live in one process. */
typedef struct {
    const char *sgemm, *dgemm;
    bool has_64_bit_integers;
} naming;

static const naming namings[] = {
    { "cblas_sgemm", "cblas_dgemm", false },
    { "cblas_sgemm64_", "cblas_dgemm64_", true },
    { "scipy_cblas_sgemm", "scipy_cblas_dgemm", false },
    { "scipy_cblas_sgemm64_", "scipy_cblas_dgemm64_", true },
};

static const char *const tuned_libraries[] = { "libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4" };
static const char *const wheels[] = { "scipy_openblas*/lib/libscipy_openblas*.so",
                                      "numpy.libs/lib*openblas*.so", "scipy.libs/lib*openblas*.so" };

static struct {
    void *sgemm, *dgemm;
    bool has_64_bit_integers;
    char file[1024]; /* empty until one is found */
} found;

/* Loading */

/* Our own BLAS would call back into this library, for ever. It may hide behind a link's name. */
static bool is_ours(const void *function) {
    Dl_info info;
    char *path = function && dladdr(function, &info) ? realpath(info.dli_fname, NULL) : NULL;
    const bool ours = path && strstr(strrchr(path, '/'), "/libtilewright");
    free(path);
    return ours;
}

/* A plain CBLAS may only wrap the Fortran functions, and then gets ours if that is preloaded. */
static bool leads_back_here(const naming *names, const void *dgemm) {
    return is_ours(dgemm) || (names == &namings[0] && is_ours(dlsym(RTLD_DEFAULT, "dgemm_")));
}

static bool try_file(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    for (const naming *names = namings; library && names < namings + TW_COUNT(namings); names++) {
        found.sgemm = dlsym(library, names->sgemm);
        found.dgemm = dlsym(library, names->dgemm);
        found.has_64_bit_integers = names->has_64_bit_integers;
        if (found.sgemm && found.dgemm && !leads_back_here(names, found.dgemm)) {
            snprintf(found.file, sizeof found.file, "%s", path);
            return true;
        }
    }
    return false;
}

/* libblas.so.3 comes last, since it is often the reference implementation, which is slow. */
static void search(void) {
    for (int i = 0; i < TW_COUNT(tuned_libraries); i++)
        if (try_file(tuned_libraries[i]))
            return;
    for (int i = 0; i < TW_COUNT(wheels); i++)
        if (tw_search_packages(wheels[i], try_file))
            return;
    try_file("libblas.so.3");
}

static void load(void) {
    const char *named = tw_setting("TILEWRIGHT_BLAS");
    if (named)
        try_file(named);
    else
        search();
}

tw_status tw_load_cblas(const char **file) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *file = found.file;
    if (*found.file)
        return TW_OK;
    const char *named = tw_setting("TILEWRIGHT_BLAS");
    return TW_FAIL(TW_UNAVAILABLE,
                   "no BLAS: %s%s. Install OpenBLAS or run `pip install scipy-openblas32`, or set "
                   "TILEWRIGHT_BLAS to another library that has cblas_sgemm and cblas_dgemm",
                   named ? "TILEWRIGHT_BLAS names no usable one in " : "none was found", named ? named : "");
}

/* Calling */

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define DEFINE_CALL(name, function, real, integer)                                                          \
    static void name(const tw_cblas_shape *s, double alpha, const void *a, const void *b, double beta,      \
                     void *c) {                                                                             \
        void (*gemm)(unsigned, unsigned, unsigned, integer, integer, integer, real, const real *, integer,  \
                     const real *, integer, real, real *, integer);                                         \
        *(void **)&gemm = found.function;                                                                   \
        gemm(ROW_MAJOR, s->transposes_a ? TRANSPOSED : AS_STORED, s->transposes_b ? TRANSPOSED : AS_STORED, \
             (integer)s->m, (integer)s->n, (integer)s->k, (real)alpha, a, (integer)s->lda, b,               \
             (integer)s->ldb, (real)beta, c, (integer)s->ldc);                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_CALL(sgemm_32, sgemm, float, int32_t)
DEFINE_CALL(sgemm_64, sgemm, float, int64_t)
DEFINE_CALL(dgemm_32, dgemm, double, int32_t)
DEFINE_CALL(dgemm_64, dgemm, double, int64_t)

void tw_cblas_gemm(const tw_cblas_shape *shape, double alpha, const void *a, const void *b, double beta,
                   void *c) {
    if (shape->type == TW_F32)
        (found.has_64_bit_integers ? sgemm_64 : sgemm_32)(shape, alpha, a, b, beta, c);
    else
        (found.has_64_bit_integers ? dgemm_64 : dgemm_32)(shape, alpha, a, b, beta, c);
}
