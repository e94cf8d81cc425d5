/* The libraries that race, each through its fastest interface. A process runs only one of them, for one
 * product, so their state is static and is never freed. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "race.h"

static product job;

/* Tilewright */

static struct {
    tw_plan *plan;
    tw_value values[3];
} own;

static tw_status start_ours(const contender *self, const product *p, const conditions *given) {
    const tw_options options = { sizeof options, .solver = "own", .threads = given->threads };
    const tw_constant constants[] = { { "w", tw_matrix(p->b, p->type, p->n, p->k) },
                                      { "q", tw_matrix(p->nibbles, TW_U8, p->n, p->k / 2) },
                                      { "s", tw_matrix(p->scales, TW_F32, p->n, p->k / SCALE_GROUP) } };
    tw_program *program;
    tw_begin_fresh(); /* so that no saved choice applies */
    if (self == &ours)
        TW_TRY(tw_compile(p->is_layer ? "x @ w.T" : "a @ b", constants, p->is_layer, &options, &program));
    else if (p->is_quantised)
        TW_TRY(tw_compile("x @ dequant(unpack_i4(q), s).T", constants + 1, 2, &options, &program));
    else
        return TW_UNSUPPORTED;
    const tw_tensor inputs[] = { tw_matrix(p->a, p->type, p->m, p->k), tw_matrix(p->b, p->type, p->k, p->n) };
    const tw_tensor output = tw_matrix(p->c, p->type, p->m, p->n);
    own.values[0].address = p->a;
    own.values[1].address = p->b;
    own.values[tw_input_count(program)].address = p->c;
    return tw_prepare(program, inputs, tw_input_count(program), &output, 1, &own.plan);
}

static void repeat_ours(int64_t calls) {
    while (calls--)
        tw_plan_run_at(own.plan, own.values, NULL);
}

const contender ours = { "ours", start_ours, repeat_ours };
const contender ours_4_bit = { "ours-i4", start_ours, repeat_ours };

/* Loading the others */

static void *library;

static tw_status load(const contender *self, const product *p, const conditions *given) {
    static const char *const thread_settings[] = { "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                                   "MKL_NUM_THREADS", "BLIS_NUM_THREADS" };
    char text[4096];
    snprintf(text, sizeof text, "%d", given->threads);
    for (int i = 0; i < TW_COUNT(thread_settings); i++)
        setenv(thread_settings[i], text, 1);
    const bool is_in_folder = given->peers && self->library[0] != '/';
    snprintf(text, sizeof text, "%s/%s", is_in_folder ? given->peers : "", self->library);
    library = dlopen(is_in_folder ? text : self->library, RTLD_LAZY);
    job = *p;
    return library ? TW_OK : TW_FAIL(TW_UNAVAILABLE, "%s", dlerror());
}

static tw_status find(const char *name, void *function) {
    *(void **)function = dlsym(library, name);
    return *(void **)function ? TW_OK : TW_FAIL(TW_UNAVAILABLE, "%s", dlerror());
}

#define FIND(function) TW_TRY(find(#function, &function))

/* CBLAS, with gemv for a single row */

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

#define GEMM_PARAMETERS(real) \
    int, int, int, int, int, int, real, const void *, int, const void *, int, real, void *, int
#define GEMV_PARAMETERS(real) \
    int, int, int, int, real, const void *, int, const void *, int, real, void *, int

static void (*cblas_sgemm)(GEMM_PARAMETERS(float)), (*cblas_dgemm)(GEMM_PARAMETERS(double));
static void (*cblas_sgemv)(GEMV_PARAMETERS(float)), (*cblas_dgemv)(GEMV_PARAMETERS(double));

static tw_status start_blas(const contender *self, const product *p, const conditions *given) {
    TW_TRY(load(self, p, given));
    FIND(cblas_sgemm);
    FIND(cblas_dgemm);
    FIND(cblas_sgemv);
    FIND(cblas_dgemv);
    return TW_OK;
}

static void repeat_blas(int64_t calls) {
    const int m = (int)job.m, n = (int)job.n, k = (int)job.k;
    const int b_rows = job.is_layer ? n : k, ldb = job.is_layer ? k : n;
    const int in_gemm = job.is_layer ? TRANSPOSED : AS_IS, in_gemv = job.is_layer ? AS_IS : TRANSPOSED;
    while (calls--)
        if (m == 1 && job.type == TW_F32)
            cblas_sgemv(ROW_MAJOR, in_gemv, b_rows, ldb, 1, job.b, ldb, job.a, 1, 0, job.c, 1);
        else if (m == 1)
            cblas_dgemv(ROW_MAJOR, in_gemv, b_rows, ldb, 1, job.b, ldb, job.a, 1, 0, job.c, 1);
        else if (job.type == TW_F32)
            cblas_sgemm(ROW_MAJOR, AS_IS, in_gemm, m, n, k, 1, job.a, k, job.b, ldb, 0, job.c, n);
        else
            cblas_dgemm(ROW_MAJOR, AS_IS, in_gemm, m, n, k, 1, job.a, k, job.b, ldb, 0, job.c, n);
}

const contender our_blas = { "ours-blas", start_blas, repeat_blas, BUILD_FOLDER "/libtilewright_blas.so" };
const contender openblas = { "openblas", start_blas, repeat_blas, "libopenblas.so.0" };
const contender mkl = { "mkl", start_blas, repeat_blas, "libmkl_rt.so" };
const contender blis = { "blis", start_blas, repeat_blas, "libblis.so.4" };

/* oneDNN 3, with b reordered beforehand into the layout that its matmul asks for */

enum { DNNL_CPU = 1, DNNL_IN_ORDER = 1, DNNL_F32 = 3, DNNL_MAX_RANK = 12, DNNL_QUERY_WEIGHTS = 131 };
enum { DNNL_ANY_LAYOUT = 1, DNNL_BY_ROWS = 3, DNNL_SOURCE = 1, DNNL_DESTINATION = 17, DNNL_WEIGHTS = 33 };

typedef struct {
    int role;
    void *memory;
} dnnl_argument;

static int (*dnnl_engine_create)(void **engine, int kind, size_t index);
static int (*dnnl_stream_create)(void **stream, void *engine, unsigned flags);
static int (*dnnl_memory_desc_create_with_tag)(void **layout, int rank, const int64_t *sizes, int type,
                                               int tag);
static size_t (*dnnl_memory_desc_get_size)(void *layout);
static int (*dnnl_memory_create)(void **memory, void *layout, void *engine, void *data);
static int (*dnnl_matmul_primitive_desc_create)(void **description, void *engine, void *a, void *b,
                                                void *bias, void *c, void *attributes);
static int (*dnnl_reorder_primitive_desc_create)(void **description, void *from, void *from_engine, void *to,
                                                 void *to_engine, void *attributes);
static void *(*dnnl_primitive_desc_query_md)(void *description, int query, int index);
static int (*dnnl_primitive_create)(void **primitive, void *description);
static int (*dnnl_primitive_execute)(void *primitive, void *stream, int count,
                                     const dnnl_argument *arguments);

static struct {
    void *engine, *stream, *matmul;
    dnnl_argument arguments[3];
} dnnl;

/* These two give NULL on failure, which the next call then refuses. */
static void *dnnl_layout(int64_t rows, int64_t columns, int tag) {
    void *layout = NULL;
    dnnl_memory_desc_create_with_tag(&layout, 2, (int64_t[DNNL_MAX_RANK]){ rows, columns }, DNNL_F32, tag);
    return layout;
}

static dnnl_argument dnnl_bind(int role, void *layout, void *data) {
    dnnl_argument argument = { role };
    if (data)
        dnnl_memory_create(&argument.memory, layout, dnnl.engine, data);
    return argument;
}

static bool prepare_onednn(const product *p) {
    void *a = dnnl_layout(p->m, p->k, DNNL_BY_ROWS), *b = dnnl_layout(p->k, p->n, DNNL_BY_ROWS);
    void *c = dnnl_layout(p->m, p->n, DNNL_BY_ROWS), *any_b = dnnl_layout(p->k, p->n, DNNL_ANY_LAYOUT);
    void *description, *reorder;
    if (dnnl_engine_create(&dnnl.engine, DNNL_CPU, 0) ||
        dnnl_stream_create(&dnnl.stream, dnnl.engine, DNNL_IN_ORDER) ||
        dnnl_matmul_primitive_desc_create(&description, dnnl.engine, a, any_b, NULL, c, NULL) ||
        dnnl_primitive_create(&dnnl.matmul, description))
        return false;
    void *packed = dnnl_primitive_desc_query_md(description, DNNL_QUERY_WEIGHTS, 0);
    dnnl.arguments[0] = dnnl_bind(DNNL_SOURCE, a, p->a);
    dnnl.arguments[1] = dnnl_bind(DNNL_WEIGHTS, packed, allocate(dnnl_memory_desc_get_size(packed)));
    dnnl.arguments[2] = dnnl_bind(DNNL_DESTINATION, c, p->c);
    const dnnl_argument ends[] = { dnnl_bind(DNNL_SOURCE, b, copy_b_by_rows(p)),
                                   { DNNL_DESTINATION, dnnl.arguments[1].memory } };
    return !dnnl_reorder_primitive_desc_create(&description, b, dnnl.engine, packed, dnnl.engine, NULL) &&
           !dnnl_primitive_create(&reorder, description) &&
           !dnnl_primitive_execute(reorder, dnnl.stream, 2, ends);
}

static tw_status start_onednn(const contender *self, const product *p, const conditions *given) {
    if (p->type != TW_F32)
        return TW_UNSUPPORTED; /* it has no f64 on a CPU */
    TW_TRY(load(self, p, given));
    FIND(dnnl_engine_create);
    FIND(dnnl_stream_create);
    FIND(dnnl_memory_desc_create_with_tag);
    FIND(dnnl_memory_desc_get_size);
    FIND(dnnl_memory_create);
    FIND(dnnl_matmul_primitive_desc_create);
    FIND(dnnl_reorder_primitive_desc_create);
    FIND(dnnl_primitive_desc_query_md);
    FIND(dnnl_primitive_create);
    FIND(dnnl_primitive_execute);
    return prepare_onednn(p) ? TW_OK : TW_FAIL(TW_FAILED, "it refuses this product");
}

static void repeat_onednn(int64_t calls) {
    while (calls--)
        dnnl_primitive_execute(dnnl.matmul, dnnl.stream, TW_COUNT(dnnl.arguments), dnnl.arguments);
}

const contender onednn = { "onednn", start_onednn, repeat_onednn, "libdnnl.so.3" };

/* libxsmm 1: one generated kernel, on one thread. It is column-major, so it computes c.T = b.T @ a.T. */

enum { XSMM_MOST_ELEMENTS = 1 << 19 }; /* of an operand, since the kernel does not block for the caches */

typedef void xsmm_kernel(const void *a, const void *b, void *c, ...);

static xsmm_kernel *generated;

static tw_status start_libxsmm(const contender *self, const product *p, const conditions *given) {
    if (tw_max(p->m, p->n) * p->k > XSMM_MOST_ELEMENTS)
        return TW_UNSUPPORTED;
    xsmm_kernel *(*dispatch)(int m, int n, int k, const int *lda, const int *ldb, const int *ldc,
                             const void *alpha, const void *beta, const int *flags, const int *prefetch);
    TW_TRY(load(self, p, given));
    TW_TRY(find(p->type == TW_F32 ? "libxsmm_smmdispatch" : "libxsmm_dmmdispatch", &dispatch));
    const void *beta = p->type == TW_F32 ? (void *)&(float){ 0 } : &(double){ 0 };
    generated = dispatch((int)p->n, (int)p->m, (int)p->k, NULL, NULL, NULL, NULL, beta, NULL, &(int){ 0 });
    job.b = copy_b_by_rows(p);
    return generated && job.b ? TW_OK : TW_FAIL(TW_UNAVAILABLE, "it has no kernel for this product");
}

static void repeat_libxsmm(int64_t calls) {
    while (calls--)
        generated(job.b, job.a, job.c);
}

const contender libxsmm = { "libxsmm", start_libxsmm, repeat_libxsmm, "libxsmm.so.1" };
