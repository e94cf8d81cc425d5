/* Tilewright: one line of tensor math becomes fused kernels for the CPU or a GPU.
 *
 *     tw_constant constants[] = { { "w", tw_matrix(w, TW_F32, 3072, 768) },
 *                                 { "b", tw_vector(b, TW_F32, 3072) } };
 *     tw_program *layer;
 *     if (tw_compile("gelu(x @ w.T + b)", constants, 2, NULL, &layer) != TW_OK)
 *         return fail(tw_last_error());
 *     tw_tensor in = tw_matrix(x, TW_F32, rows, 768), out = tw_matrix(y, TW_F32, rows, 3072);
 *     tw_status status = tw_run(layer, &in, 1, &out, 1, NULL);
 *
 * No function exits, aborts or prints. Programs and plans can be shared between threads.
 * This header is valid C99 and C++. */
#ifndef TILEWRIGHT_H
#define TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_VERSION "0.1.0"

#ifdef __GNUC__
#define TW_API __attribute__((visibility("default")))
#else
#define TW_API
#endif

/* Errors */

typedef enum {
    TW_OK = 0,
    TW_BAD_VALUE = 1,   /* a syntax error, a wrong name, shape or option, or input past a limit */
    TW_BAD_TYPE = 2,    /* element types that do not go together */
    TW_BAD_INDEX = 3,   /* an index or axis out of range */
    TW_UNSUPPORTED = 4, /* valid, but no allowed solver takes it */
    TW_UNAVAILABLE = 5, /* a device or library is missing */
    TW_NO_MEMORY = 6,
    TW_FAILED = 7 /* the driver, the compiler or the system failed */
} tw_status;

/* Why this thread's last failing call failed. Valid until its next call. */
TW_API const char *tw_last_error(void);

/* Tensors */

enum { TW_MAX_RANK = 8, TW_MAX_INPUTS = 64, TW_MAX_OUTPUTS = 16 };

typedef enum {
    TW_F64 = 0,
    TW_F32 = 1,
    TW_F16 = 2,
    TW_BF16 = 3,
    TW_F8E4M3 = 4,
    TW_F8E5M2 = 5,
    TW_I8 = 6,
    TW_U8 = 7,
    TW_I32 = 8,
    TW_I64 = 9,
    TW_BOOL = 10
} tw_type;

/* The type's name in the notation, and its size in bytes. NULL and 0 if it is no type. */
TW_API const char *tw_type_name(tw_type type);
TW_API int tw_type_size(tw_type type);

typedef enum {
    TW_NUMBER = -1, /* no memory: the value is in the tensor's `number` */
    TW_CPU = 0,
    TW_CUDA = 1,
    TW_OPENCL = 2 /* plug-ins' devices follow */
} tw_device_kind;

typedef struct {
    tw_device_kind kind;
    int index;
} tw_device_id;

/* Element (i, j, ...) is at data[i * strides[0] + j * strides[1] + ...]. Strides count elements; an
 * input's may be zero or negative. */
typedef struct {
    void *data;
    tw_type type;
    tw_device_id device;
    int rank;
    int64_t sizes[TW_MAX_RANK], strides[TW_MAX_RANK];
    union {
        double real;     /* TW_F64 */
        int64_t integer; /* TW_I64 and TW_BOOL */
    } number;
} tw_tensor;

/* Dense row-major tensors in host memory. Set `device` afterwards for memory on a GPU. */
TW_API tw_tensor tw_dense(const void *data, tw_type type, int rank, const int64_t *sizes);
TW_API tw_tensor tw_matrix(const void *data, tw_type type, int64_t rows, int64_t columns);
TW_API tw_tensor tw_vector(const void *data, tw_type type, int64_t size);

/* Numbers stand for inputs on any device. Like Python's, they adopt the type of what they meet. */
TW_API tw_tensor tw_real(double value);
TW_API tw_tensor tw_integer(int64_t value);

/* Programs */

typedef struct tw_program tw_program;

/* An input that the caller promises not to change. Its memory is borrowed until the program is freed. */
typedef struct {
    const char *name;
    tw_tensor tensor;
} tw_constant;

typedef enum { TW_MATH_EXACT = 0, TW_MATH_TF32 = 1, TW_MATH_FAST = 2 } tw_math;

/* Zero is every field's default: `tw_options options = { sizeof options };` */
typedef struct {
    size_t size;        /* sizeof(tw_options), so that the struct can grow */
    const char *solver; /* "auto", "own", or a list of names and globs in order of preference */
    const char *device; /* "cpu", "cuda", "cuda:1" or "opencl"; host tensors are copied there and back on
                           each call, which then waits. NULL: where the tensors are */
    tw_math math;
    int threads;         /* the most CPU threads that one call uses; 0: every usable core */
    int invariant;       /* a row's bits do not depend on the other rows, strides or threads */
    int copy_constants;  /* copy the constants now, instead of borrowing them */
    int tune;            /* tune each new shape that has no saved choice, as tw_tune does by default */
    int strict;          /* fail where a kernel is in no cache, instead of compiling it */
    const char *choices; /* the file of saved choices; NULL: the usual one, which tw_doctor names */
} tw_options;

/* Parses `text`. Kernels are chosen and compiled when a call first brings their shapes. */
TW_API tw_status tw_compile(const char *text, const tw_constant *constants, int constant_count,
                            const tw_options *options, tw_program **program);

/* Free a program after its plans, and after the last CUDA graph that captured it. NULL is allowed. */
TW_API void tw_program_free(tw_program *program);

/* A call's inputs are the program's names that are not constants, in order of first appearance. */
TW_API int tw_input_count(const tw_program *program);
TW_API const char *tw_input_name(const tw_program *program, int index);
TW_API int tw_output_count(const tw_program *program);

/* Describes the outputs that these inputs give, as dense tensors with no data: row-major, or channels last
 * where a convolution's input is. Reads no data. */
TW_API tw_status tw_infer(const tw_program *program, const tw_tensor *inputs, int input_count,
                          tw_tensor *outputs, int output_count);

/* What one call borrows. Zero is every field's default. */
typedef struct {
    size_t size;     /* sizeof(tw_context) */
    void *stream;    /* a CUstream */
    void *workspace; /* on the program's device, aligned to 16 bytes; NULL: the library's own */
    size_t workspace_bytes;
    /* Runs task(argument, i) for every i < count, on any threads, and returns when all have ended. */
    void (*parallel_for)(void *pool, int count, void (*task)(void *argument, int i), void *argument);
    void *pool;
} tw_context;

/* Computes the outputs, converting each to its tensor's type. An output may be exactly an input that is
 * only read elementwise, and may overlap nothing else. On a GPU it returns once the work is queued. */
TW_API tw_status tw_run(tw_program *program, const tw_tensor *inputs, int input_count,
                        const tw_tensor *outputs, int output_count, const tw_context *context);

/* A GPU finds a bad index or offset only after the call has returned. The program's next call on that stream
 * then fails, if the GPU has got that far. This waits for the context's stream, and reports a fault that any
 * call or graph has met, once. It waits for nothing if no call so far could have left one. */
TW_API tw_status tw_check(tw_program *program, const tw_context *context);

/* c = alpha * (a @ b) + beta * c. As in BLAS, beta = 0 does not read c, and alpha = 0 reads neither a
 * nor b. */
TW_API tw_status tw_gemm(double alpha, const tw_tensor *a, const tw_tensor *b, double beta,
                         const tw_tensor *c, const tw_context *context);

/* Plans: the kernels for one set of types, shapes, strides and alignments */

typedef struct tw_plan tw_plan;

/* Finds or makes the plan that tw_run would use. Reads no data. With `outputs` NULL, they are as
 * tw_infer describes them, and aligned to 16 bytes. */
TW_API tw_status tw_prepare(tw_program *program, const tw_tensor *inputs, int input_count,
                            const tw_tensor *outputs, int output_count, tw_plan **plan);
TW_API void tw_plan_free(tw_plan *plan);

/* An output's description, with no data; NULL if there is no such output. */
TW_API const tw_tensor *tw_plan_output(const tw_plan *plan, int index);
TW_API size_t tw_plan_workspace_bytes(const tw_plan *plan);

/* As tw_run, for tensors that differ from the plan's only in their data. Never compiles. */
TW_API tw_status tw_plan_run(tw_plan *plan, const tw_tensor *inputs, int input_count,
                             const tw_tensor *outputs, int output_count, const tw_context *context);

/* One value. Floats of every width are held in `real`; integers and bools in `integer`. */
typedef union {
    double real;
    int64_t integer;
    void *address;
} tw_value;

/* As tw_plan_run, for a call so short that checking it would take longer. It is given only a value for each
 * input and then each output: a tensor's data, or a number. It trusts that the tensors are as the plan's
 * were, on its device. An output may be an input only if it is the one output. tw_stat may miss such launches
 * when threads make them at once. */
TW_API tw_status tw_plan_run_at(tw_plan *plan, const tw_value *values, const tw_context *context);

/* Choosing by measurement */

typedef struct {
    size_t size;        /* sizeof(tw_tune_options) */
    double seconds;     /* the budget, after which no more candidates are started; 0: 10 */
    double min_seconds; /* calls estimated to be shorter are left alone; 0: 10 us; negative: none are */
    int cuts;           /* also measure unfused cuts of the program */
    int pin;            /* save the result as pinned: it is then obeyed or fails, and is not tuned again */
    /* Called before each candidate. Returning nonzero ends the search, and keeps what is known. */
    int (*progress)(void *argument, int done, int total, const char *candidate);
    void *argument;
} tw_tune_options;

/* Checks and times the likeliest candidates of every allowed solver, on random tensors of its own, and saves
 * the fastest in the program's choices file. Reads no data, and `outputs` may be NULL. If `report` is not
 * NULL it receives JSON, for tw_free. */
TW_API tw_status tw_tune(tw_program *program, const tw_tensor *inputs, int input_count,
                         const tw_tensor *outputs, int output_count, const tw_tune_options *options,
                         char **report);

/* Caches */

/* Compiles into the disk cache every kernel that this call is likely to get on `target`, as for tw_explain.
 */
TW_API tw_status tw_build_ahead(tw_program *program, const tw_tensor *inputs, int input_count,
                                const tw_tensor *outputs, int output_count, const char *target);

/* Between these the process behaves as on a new machine: it forgets its plans and compiled kernels, and
 * neither reads nor writes the disk cache or saved choices. Plans in hand stay valid. They nest. */
TW_API void tw_begin_fresh(void);
TW_API void tw_end_fresh(void);

/* Profiling */

/* Times every kernel that the process runs, on any device, until tw_end_profile. */
TW_API tw_status tw_begin_profile(void);
/* Waits for those kernels. Each of these that is not NULL receives text, for tw_free: a table by kernel,
 * the same as JSON, and a trace of every launch in Chrome's format. */
TW_API tw_status tw_end_profile(char **table, char **json, char **trace);

/* Reports */

typedef enum {
    TW_EXPLAIN_TEXT = 0, /* the kernels, the candidates for each, and the other solvers' objections */
    TW_EXPLAIN_JSON = 1,
    TW_EXPLAIN_SOURCE = 2,  /* each generated kernel's whole source */
    TW_EXPLAIN_COMPILER = 3 /* compiles each kernel, and gives the compiler's report */
} tw_explain_format;

/* Says what a call would run. Reads no data, and `outputs` may be NULL. `target` names hardware that need
 * not be present, such as "sm_90" or "avx2"; NULL is the call's own device. Free `*text` with tw_free. */
TW_API tw_status tw_explain(tw_program *program, const tw_tensor *inputs, int input_count,
                            const tw_tensor *outputs, int output_count, const char *target,
                            tw_explain_format format, char **text);

/* Lists the devices and libraries found, and how to get the missing ones. Free `*text` with tw_free. */
TW_API tw_status tw_doctor(char **text);
TW_API void tw_free(char *text);

/* Has `listener` told before a compile that will take many seconds. NULL, the default, is silence. */
TW_API void tw_listen(void (*listener)(const char *message));

/* Loads a plug-in: see tilewright/plugin.h. Those listed in TILEWRIGHT_PLUGINS are loaded unasked. */
TW_API tw_status tw_load_plugin(const char *path);

typedef enum {
    TW_LAUNCHES = 0,   /* kernels run */
    TW_COMPILES = 1,   /* kernels compiled */
    TW_CACHE_HITS = 2, /* kernels found compiled, in memory or on disk */
    TW_FALLBACKS = 3   /* runs of the slow `reference` solver */
} tw_counter;

/* A count since the process began. */
TW_API int64_t tw_stat(tw_counter counter);
TW_API const char *tw_version(void);

#ifdef __cplusplus
}
#endif
#endif
