/* What products need of the machine: little stack, little workspace, and no luck in the timing of threads. */
#include <pthread.h>

#include "fixtures.h"
#include "trials.h"

#ifdef __SANITIZE_ADDRESS__ /* its frames are larger */
enum { STACK_BYTES = 1024 << 10, REPEATS = 5 };
#else
enum { STACK_BYTES = 256 << 10, REPEATS = 50 };
#endif

enum { MOST_WORKSPACE_PER_THREAD = 8 << 20 };

/* The tuner's trial runs must not add to the caller's output. */
static void the_first_call_may_tune_and_accumulate(void) {
    enum { SIZE = 256 };
    static float ones[SIZE * SIZE], sums[SIZE * SIZE];
    fill(ones, TW_COUNT(ones), 1);
    fill(sums, TW_COUNT(sums), 1);
    const tw_tensor tensors[] = { tw_matrix(ones, TW_F32, SIZE, SIZE), tw_matrix(sums, TW_F32, SIZE, SIZE) };
    tw_program *program;
    tw_begin_fresh();
    CHECK_OK(
        tw_compile("a @ a + c", NULL, 0, &(tw_options){ sizeof(tw_options), "own", .tune = true }, &program));
    const int64_t launches = tw_stat(TW_LAUNCHES);
    CHECK_OK(tw_run(program, tensors, 2, &tensors[1], 1, NULL));
    CHECK_THAT(tw_stat(TW_LAUNCHES) > launches + 1, "nothing was tuned");
    tw_end_fresh();
    tw_program_free(program);
    CHECK(all_equal(sums, TW_COUNT(sums), SIZE + 1));
}

static void every_kernel_fits_the_stack(void) {
    FOR_EACH_PAIRING (types) {
        check_against_reference(plain_product(types, 1, 70, 1101));
        check_against_reference(plain_product(types, 20, 20, 20));
    }
}

static void *run_on_small_stack(void *unused) {
    RUN(the_first_call_may_tune_and_accumulate);
    RUN(every_kernel_fits_the_stack);
    return NULL;
}

/* Rounding errors grow as the root of the depth, and each is at most half an ulp of the sum so far. */
static void check_near(const double *values, const double *exact, int64_t count, int64_t depth) {
    for (int64_t i = 0; i < count; i++)
        CHECK_THAT(fabs(values[i] - exact[i]) <= sqrt((double)depth) * 0x1p-23 * exact[i], "%.9g is not %.9g",
                   values[i], exact[i]);
}

static void a_sum_that_threads_may_split_is_repeatable(void) {
    enum { SIDE = 16, DEPTH = 65536 };
    static setup s;
    trial t = plain_product(&pairings[0], SIDE, SIDE, DEPTH);
    t.operands[0].values = t.operands[1].values = FRACTIONS;
    double *exact = result_of(&t, "reference");
    set_up(&s, &t, 0, NULL);
    list_candidates(&s);
    for (int i = 0; i < s.candidate_count; i++) {
        double *first = result_of(&t, s.candidates[i]);
        check_near(first, exact, (int64_t)SIDE * SIDE, DEPTH);
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            s.arrangement = repeat % 5 ? 0 : HOSTS_POOL;
            run_alone(&s, s.candidates[i]);
            check_and_spoil(&s, s.candidates[i], first);
        }
        free(first);
    }
    tear_down(&s);
    free(exact);
}

/* Plans read no data, so these tensors have none. */
static void check_workspace(const pairing *types, const int64_t size[3], int arrangement, int threads) {
    const tw_tensor a = tw_matrix(NULL, types->left, size[0], size[2]),
                    b = tw_matrix(NULL, types->right, size[2], size[1]);
    const tw_tensor inputs[] = {
        arrangement & LEFT_BY_COLUMNS ? transposed(tw_matrix(NULL, a.type, size[2], size[0])) : a,
        arrangement & WEIGHTS_BY_COLUMNS ? transposed(tw_matrix(NULL, b.type, size[1], size[2])) : b,
    };
    const tw_options options = { sizeof options, "own", .threads = threads };
    tw_program *program;
    tw_plan *plan;
    CHECK_OK(tw_compile("relu(a @ b)", NULL, 0, &options, &program));
    CHECK_OK(tw_prepare(program, inputs, 2, NULL, 0, &plan));
    const size_t bytes = tw_plan_workspace_bytes(plan);
    tw_plan_free(plan);
    tw_program_free(program);
    CHECK_THAT(bytes <= (size_t)threads * MOST_WORKSPACE_PER_THREAD,
               "%s %" PRId64 "x%" PRId64 "x%" PRId64 ", arrangement %d, takes %zu bytes on %d threads",
               tw_type_name(a.type), size[0], size[1], size[2], arrangement, bytes, threads);
}

static void workspace_does_not_grow_with_the_problem(void) {
    static const int64_t sizes[][3] = {
        { 4096, 4096, 4096 },    { 1 << 20, 1 << 20, 1 << 20 }, { 1, 1 << 22, 1 << 22 },
        { 8, 1 << 22, 1 << 22 }, { 1 << 22, 1, 1 << 22 },       { 16, 16, INT64_C(1) << 33 },
        { 1000, 1000, 1 << 24 }, { INT64_C(1) << 33, 64, 64 },  { 64, INT64_C(1) << 33, 64 },
    };
    FOR_EACH_PAIRING (types)
        for (int i = 0; i < TW_COUNT(sizes); i++)
            for (int arrangement = 0; arrangement < CONSTANT_WEIGHTS; arrangement++)
                for (int threads = 1; threads <= 64; threads *= 8)
                    check_workspace(types, sizes[i], arrangement, threads);
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "64", 1);
    pthread_attr_t small_stack;
    pthread_t thread;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    if (pthread_create(&thread, &small_stack, run_on_small_stack, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small_stack);
    RUN(a_sum_that_threads_may_split_is_repeatable);
    RUN(workspace_does_not_grow_with_the_problem);
    return finish();
}
