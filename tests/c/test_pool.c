/* The thread pool: every task runs once, whatever else the process does meanwhile. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/pool.h"
#include "fixtures.h"

enum { MOST_TASKS = 8, PATIENCE_S = 20, CORES = 3, SIZE = 256, ELEMENTS = SIZE * SIZE };

static const tw_context own_pool = { sizeof own_pool };

/* Stands in for the system's, to count threads and to refuse them. */
static _Atomic int threads_made, most_threads = INT32_MAX;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    int (*real)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    *(void **)&real = dlsym(RTLD_NEXT, "pthread_create");
    return threads_made++ < most_threads ? real(thread, attributes, start, argument) : EAGAIN;
}

static void count_run(void *runs, int i) { ((int *)runs)[i]++; }

static bool runs_each_once(int count) {
    int runs[MOST_TASKS] = { 0 };
    tw_parallel_for(&own_pool, count, count_run, runs);
    for (int i = 0; i < MOST_TASKS; i++)
        if (runs[i] != (i < count))
            return false;
    return true;
}

typedef struct {
    int count;
    _Atomic int arrived;
    pthread_t threads[MOST_TASKS];
} meeting;

/* Real tasks never wait for each other. These do, so that the caller cannot take them all. */
static void meet(void *argument, int i) {
    meeting *m = argument;
    m->threads[i] = pthread_self();
    m->arrived++;
    for (const time_t start = time(NULL); m->arrived < m->count && time(NULL) < start + PATIENCE_S / 4;)
        sched_yield();
}

static bool runs_side_by_side(int count) {
    meeting m = { count };
    tw_parallel_for(&own_pool, count, meet, &m);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            if (pthread_equal(m.threads[i], m.threads[j]))
                return false;
    return pthread_equal(m.threads[0], pthread_self());
}

static bool holds_in_child(bool (*test)(void)) {
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        _exit(!test());
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static void every_task_runs_once(void) {
    for (int call = 0; call < 20000; call++)
        CHECK(runs_each_once(call % (MOST_TASKS + 1)));
}

static void workers_are_kept_between_calls(void) {
    CHECK(runs_side_by_side(MOST_TASKS));
    const int made = threads_made;
    CHECK(runs_side_by_side(MOST_TASKS));
    CHECK_EQUAL(threads_made, made);
}

static void idle_workers_sleep_and_wake(void) {
    const struct timespec pause = { .tv_nsec = 100000000 };
    CHECK(runs_side_by_side(4));
    nanosleep(&pause, NULL);
    const clock_t before = clock();
    nanosleep(&pause, NULL);
    CHECK(clock() - before < CLOCKS_PER_SEC / 100);
    CHECK(runs_side_by_side(4));
}

static void run_backwards(void *calls, int count, void (*task)(void *, int), void *argument) {
    ++*(int *)calls;
    while (count-- > 0)
        task(argument, count);
}

static void a_host_can_bring_its_own(void) {
    int calls = 0, runs[3] = { 0 };
    tw_parallel_for(&(tw_context){ .parallel_for = run_backwards, .pool = &calls }, 3, count_run, runs);
    CHECK(calls == 1 && runs[0] == 1 && runs[1] == 1 && runs[2] == 1);
}

static void call_again(void *failures, int i) { *(_Atomic int *)failures += !runs_each_once(3); }

static void a_task_can_call_it_again(void) {
    _Atomic int failures = 0;
    tw_parallel_for(&own_pool, 4, call_again, &failures);
    CHECK_EQUAL(failures, 0);
}

static void *call_often(void *failures) {
    for (int call = 0; call < 500; call++)
        call_again(failures, 0);
    return NULL;
}

static void many_threads_can_call_at_once(void) {
    pthread_t callers[20];
    _Atomic int failures = 0;
    for (int i = 0; i < TW_COUNT(callers); i++)
        CHECK(pthread_create(&callers[i], NULL, call_often, &failures) == 0);
    for (int i = 0; i < TW_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK_EQUAL(failures, 0);
}

static bool has_workers(void) { return runs_side_by_side(3); }

static _Atomic bool should_stop;

static void *keep_calling(void *unused) {
    while (!should_stop)
        runs_each_once(4);
    return NULL;
}

static void a_fork_in_the_middle_of_a_call_gets_new_workers(void) {
    pthread_t caller;
    CHECK(pthread_create(&caller, NULL, keep_calling, NULL) == 0);
    int good = 0;
    for (int i = 0; i < 20; i++)
        good += holds_in_child(has_workers);
    should_stop = true;
    pthread_join(caller, NULL);
    CHECK_EQUAL(good, 20);
    CHECK(has_workers());
}

static bool works_with_no_worker(void) {
    most_threads = threads_made = 0;
    return runs_each_once(4) && runs_each_once(MOST_TASKS) && threads_made == 1;
}

static bool works_with_one_worker(void) {
    most_threads = threads_made + 1;
    return runs_each_once(MOST_TASKS) && runs_side_by_side(2);
}

static void threads_may_be_refused(void) {
    CHECK(holds_in_child(works_with_no_worker));
    CHECK(holds_in_child(works_with_one_worker));
}

/* Whole products */

/* Each number of rows is a new plan, so callers also meet in the planner's locks. */
static bool multiplies(int64_t rows, float value) {
    float *values = calloc(ELEMENTS, 3 * sizeof *values);
    if (!values)
        return false;
    const tw_tensor a = tw_matrix(values, TW_F32, rows, SIZE),
                    b = tw_matrix(values + ELEMENTS, TW_F32, SIZE, SIZE);
    const tw_tensor c = tw_matrix((float *)b.data + ELEMENTS, TW_F32, rows, SIZE);
    fill(a.data, ELEMENTS, value);
    fill(b.data, ELEMENTS, 1);
    fill(c.data, ELEMENTS, -1);
    const bool is_right =
        tw_gemm(1, &a, &b, 0, &c, NULL) == TW_OK && all_equal(c.data, rows * SIZE, value * SIZE);
    free(values);
    return is_right;
}

static bool multiplies_on_every_core(void) {
    threads_made = 0;
    return multiplies(SIZE, 1) && threads_made > 0 && threads_made < CORES;
}

static bool multiplies_with_no_worker(void) {
    most_threads = threads_made = 0;
    return multiplies(SIZE, 1) && threads_made == 1;
}

static void a_product_keeps_within_the_cores_and_needs_none(void) {
    CHECK(holds_in_child(multiplies_on_every_core));
    CHECK(holds_in_child(multiplies_with_no_worker));
}

static void *keep_multiplying(void *failures) {
    static _Atomic int callers;
    const float own_value = (float)callers++;
    for (int call = 0; call < 10 || !should_stop; call++)
        *(_Atomic int *)failures += !multiplies(SIZE - call % 100, own_value);
    return NULL;
}

static void many_threads_can_multiply_at_once(void) {
    pthread_t callers[20];
    _Atomic int failures = 0;
    should_stop = true;
    for (int i = 0; i < TW_COUNT(callers); i++)
        CHECK(pthread_create(&callers[i], NULL, keep_multiplying, &failures) == 0);
    for (int i = 0; i < TW_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK_EQUAL(failures, 0);
}

static void both_sides_of_a_fork_can_multiply(void) {
    pthread_t caller;
    _Atomic int failures = 0;
    should_stop = false;
    CHECK(pthread_create(&caller, NULL, keep_multiplying, &failures) == 0);
    for (int i = 0; i < 10; i++)
        failures += !holds_in_child(multiplies_on_every_core) + !multiplies(SIZE, 2);
    should_stop = true;
    pthread_join(caller, NULL);
    CHECK_EQUAL(failures, 0);
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", (char[]){ '0' + CORES, '\0' }, 1);
    RUN(every_task_runs_once);
    RUN(workers_are_kept_between_calls);
    RUN(idle_workers_sleep_and_wake);
    RUN(a_host_can_bring_its_own);
    RUN(a_task_can_call_it_again);
    RUN(many_threads_can_call_at_once);
    RUN(a_fork_in_the_middle_of_a_call_gets_new_workers);
    RUN(threads_may_be_refused);
    RUN(a_product_keeps_within_the_cores_and_needs_none);
    RUN(many_threads_can_multiply_at_once);
    RUN(both_sides_of_a_fork_can_multiply);
    return finish();
}
