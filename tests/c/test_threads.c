/* Callers on many threads at once. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "fixtures.h"

enum { THREADS = 16, CALLS = 60, SIZE = 64, ELEMENTS = SIZE * SIZE };

typedef struct {
    int number;
    float a[ELEMENTS], c[ELEMENTS];
} caller;

static float ones[ELEMENTS];
static tw_program *shared;
static pthread_barrier_t start;
static _Atomic int mistakes;

static void run_callers(void *(*work)(void *)) {
    static caller callers[THREADS];
    pthread_t threads[THREADS];
    mistakes = 0;
    fill(ones, ELEMENTS, 1);
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        callers[i].number = i;
        fill(callers[i].a, ELEMENTS, (float)i);
        CHECK(pthread_create(&threads[i], NULL, work, &callers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start);
    CHECK_EQUAL(mistakes, 0);
}

/* The rows change on each call, so that threads race to make plans as well as to find them. */
static void *call_the_shared_program(void *argument) {
    caller *me = argument;
    pthread_barrier_wait(&start);
    for (int64_t rows = 1; rows <= CALLS; rows++) {
        const tw_tensor in = tw_matrix(me->a, TW_F32, rows, SIZE), out = tw_matrix(me->c, TW_F32, rows, SIZE);
        fill(me->c, ELEMENTS, NAN);
        mistakes += tw_run(shared, &in, 1, &out, 1, NULL) != TW_OK ||
                    !all_equal(me->c, rows * SIZE, (float)(2 * SIZE * SIZE * me->number));
    }
    return NULL;
}

static void threads_share_a_program_and_its_constants(void) {
    const tw_constant constant = { "w", tw_matrix(ones, TW_F32, SIZE, SIZE) };
    CHECK_OK(tw_compile("relu(x @ (w + 1)) @ w", &constant, 1, NULL, &shared));
    run_callers(call_the_shared_program);
    tw_program_free(shared);
}

/* There are more shapes than a program keeps plans for, so one thread evicts a plan that another is running.
 * Meanwhile others explain, tune, and begin and end profiles. */
static void *do_everything(void *argument) {
    caller *me = argument;
    const tw_tune_options briefly = { sizeof briefly, 1e-9, -1 };
    pthread_barrier_wait(&start);
    for (int call = 0; call < CALLS; call++) {
        const int64_t rows = 1 + (call + me->number) % 3, padding = me->number + THREADS * call;
        tw_tensor in = tw_matrix(me->a, TW_F32, rows, SIZE), out = tw_matrix(me->c, TW_F32, rows, SIZE);
        in.strides[0] += padding;
        char *text = NULL;
        if (me->number == 1)
            mistakes += tw_explain(shared, &in, 1, &out, 1, NULL, TW_EXPLAIN_JSON, &text) != TW_OK;
        if (me->number == 2)
            mistakes += (call % 2 ? tw_end_profile(NULL, NULL, &text) : tw_begin_profile()) != TW_OK;
        if (me->number > 13 && call % 30 == 29)
            mistakes += tw_tune(shared, &in, 1, &out, 1, &briefly, &text) != TW_OK;
        tw_free(text);
        mistakes += tw_run(shared, &in, 1, &out, 1, NULL) != TW_OK ||
                    !all_equal(me->c, rows * SIZE, (float)(SIZE * me->number));
    }
    return NULL;
}

static void threads_evict_explain_tune_and_profile_at_once(void) {
    const tw_constant constant = { "w", tw_matrix(ones, TW_F32, SIZE, SIZE) };
    tw_begin_fresh(); /* no choice is saved for other tests to find */
    CHECK_OK(tw_compile("x @ w", &constant, 1, &(tw_options){ sizeof(tw_options), "own" }, &shared));
    run_callers(do_everything);
    tw_program_free(shared);
    tw_end_fresh();
}

static void *call_gemm(void *argument) {
    caller *me = argument;
    const tw_tensor a = tw_matrix(me->a, TW_F32, SIZE, SIZE), b = tw_matrix(ones, TW_F32, SIZE, SIZE);
    const tw_tensor c = tw_matrix(me->c, TW_F32, SIZE, SIZE);
    pthread_barrier_wait(&start);
    for (int call = 1; call <= CALLS; call++)
        mistakes += tw_gemm(1, &a, &b, call > 1, &c, NULL) != TW_OK ||
                    !all_equal(me->c, ELEMENTS, (float)(call * SIZE * me->number));
    return NULL;
}

static void threads_call_gemm_from_its_first_use(void) { run_callers(call_gemm); }

static void *fail_with_own_message(void *argument) {
    char name[32], text[40];
    snprintf(name, sizeof name, "function_%d_", ((caller *)argument)->number);
    snprintf(text, sizeof text, "%s(x)", name);
    tw_program *program;
    mistakes += tw_compile(text, NULL, 0, NULL, &program) != TW_BAD_VALUE;
    pthread_barrier_wait(&start);
    mistakes += !strstr(tw_last_error(), name);
    return NULL;
}

static void each_thread_has_its_own_error(void) { run_callers(fail_with_own_message); }

int main(void) {
    RUN(threads_call_gemm_from_its_first_use);
    RUN(threads_share_a_program_and_its_constants);
    RUN(threads_evict_explain_tune_and_profile_at_once);
    RUN(each_thread_has_its_own_error);
    return finish();
}
