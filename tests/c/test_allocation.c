/* When the library allocates, and what it does when it cannot. The linker sends its requests here. */
#include <errno.h>
#include <math.h>
#include <stdatomic.h>

#include "fixtures.h"

static _Atomic long requests, failing_request = TW_NONE;

static bool granted(void) { return requests++ != failing_request; }

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);

void *__wrap_malloc(size_t bytes) { return granted() ? __real_malloc(bytes) : NULL; }
void *__wrap_calloc(size_t count, size_t bytes) { return granted() ? __real_calloc(count, bytes) : NULL; }
void *__wrap_realloc(void *memory, size_t bytes) { return granted() ? __real_realloc(memory, bytes) : NULL; }
void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return granted() ? __real_aligned_alloc(alignment, bytes) : NULL;
}
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    return granted() ? __real_posix_memalign(memory, alignment, bytes) : ENOMEM;
}

enum { SIZE = 96, ELEMENTS = SIZE * SIZE };
static float x[ELEMENTS], w[ELEMENTS], y[ELEMENTS];

static tw_tensor square(const float *values) { return tw_matrix(values, TW_F32, SIZE, SIZE); }

static void a_warm_call_allocates_nothing(void) {
    static const char *const texts[] = { "gelu(x @ w.T + x)", "relu(x @ w) @ x", "silu(x @ w) * (x @ w.T)",
                                         "x * w + 1", "f16(x) @ f16(w)" };
    const tw_constant constant = { "w", square(w) };
    const tw_tensor in = square(x), out = square(y);
    for (int i = 0; i < TW_COUNT(texts); i++) {
        tw_program *program;
        CHECK_OK(tw_compile(texts[i], &constant, 1, NULL, &program));
        const long cold = requests;
        CHECK_OK(tw_run(program, &in, 1, &out, 1, NULL));
        const long warm = requests;
        for (int call = 0; call < 3; call++)
            CHECK_OK(tw_run(program, &in, 1, &out, 1, NULL));
        CHECK_THAT(warm > cold && requests == warm, "%s allocated %ld times", texts[i], requests - warm);
        tw_program_free(program);
    }
}

static void a_warm_gemm_allocates_nothing(void) {
    const tw_tensor a = square(x), b = square(w), c = square(y);
    long warm = 0;
    for (int round = 0; round < 2; round++) {
        warm = requests;
        CHECK_OK(tw_gemm(1 + round, &a, &b, 0, &c, NULL));
        CHECK_OK(tw_gemm(2, &a, &b, 1 + round, &c, NULL));
        CHECK_OK(tw_gemm(0, &a, &b, 1 + round, &c, NULL));
    }
    CHECK_EQUAL(requests, warm);
}

/* Repeats a step that ran out of memory, which must have left everything fit to try again. */
#define CHECK_RECOVERS(call)                            \
    do {                                                \
        const tw_status first = (call);                 \
        CHECK(first == TW_OK || first == TW_NO_MEMORY); \
        if (first != TW_OK)                             \
            CHECK_OK(call);                             \
    } while (0)

static void compile_explain_and_run(void) {
    const tw_constant constant = { "w", square(w) };
    const tw_options options = { sizeof options, .copy_constants = 1 };
    const tw_tensor in = square(x), out = square(y);
    tw_program *program;
    char *text;
    fill(y, ELEMENTS, NAN);
    CHECK_RECOVERS(tw_compile("(x + x) @ (w * 0.5)", &constant, 1, &options, &program));
    CHECK_RECOVERS(tw_explain(program, &in, 1, NULL, 0, NULL, TW_EXPLAIN_JSON, &text));
    tw_free(text);
    CHECK_RECOVERS(tw_run(program, &in, 1, &out, 1, NULL));
    CHECK(is_product(&out, &in, &constant.tensor, NULL));
    tw_program_free(program);
}

static void each_allocation_may_fail(void) {
    fill_with_small_integers(x, ELEMENTS, 1);
    fill_with_small_integers(w, ELEMENTS, 2);
    long nth = 0;
    do {
        failing_request = requests + nth++;
        compile_explain_and_run();
    } while (requests > failing_request);
    failing_request = TW_NONE;
    CHECK(nth > 10);
}

int main(void) {
    RUN(a_warm_call_allocates_nothing);
    RUN(a_warm_gemm_allocates_nothing);
    RUN(each_allocation_may_fail);
    return finish();
}
