/* The programs that a BLAS finds itself in: with small stacks, many threads, forks, and no memory. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cblas.h"
#include "fixtures.h"

static _Atomic long allowance = -1, refusals; /* a negative allowance has no end */

static bool granted(void) {
    if (allowance > 0)
        return allowance--;
    refusals += allowance == 0;
    return allowance < 0;
}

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

enum { SIZE = 200, ELEMENTS = SIZE * SIZE, THREADS = 8, SMALL_STACK = 256 << 10 };

typedef struct {
    float value, a[ELEMENTS], c[ELEMENTS];
} caller;

static caller callers[THREADS];
static _Atomic int mistakes;
static _Atomic bool should_stop;

/* Each routine adds to what the last has left, so a call that does nothing, or runs twice, shows. */
static bool computes_rightly(caller *me, int n) {
    const float sum = me->value * me->value * SIZE;
    fill(me->a, ELEMENTS, me->value);
    fill(me->c, ELEMENTS, NAN);
    cblas_sgemm(ROWS, PLAIN, PLAIN, n, n, SIZE, 1, me->a, SIZE, me->a, SIZE, 0, me->c, n);
    cblas_sgemm(ROWS, TRANSPOSE, PLAIN, n, n, SIZE, 1, me->a, SIZE, me->a, SIZE, 1, me->c, n);
    cblas_ssyrk(ROWS, UPPER, PLAIN, n, SIZE, 2, me->a, SIZE, 1, me->c, n);
    cblas_sgemv(ROWS, PLAIN, n, SIZE, -1, me->a, SIZE, me->a, 1, 2, me->c, 1);
    bool is_right = all_equal(me->c, n, 7 * sum);
    for (int i = 1; i < n; i++)
        is_right &= all_equal(me->c + i * n, i, 2 * sum) && all_equal(me->c + i * n + i, n - i, 4 * sum);
    return is_right;
}

static void *call_with_many_shapes(void *me) {
    for (int n = SIZE; n > 0; n -= 13)
        mistakes += !computes_rightly(me, n);
    return NULL;
}

static void *call_until_stopped(void *me) {
    while (!should_stop)
        call_with_many_shapes(me);
    return NULL;
}

static pthread_t start(void *(*work)(void *), int number) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, SMALL_STACK) == 0);
    callers[number].value = (float)number + 1;
    CHECK(pthread_create(&thread, &attributes, work, &callers[number]) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static bool ends_well(pid_t child) {
    int ending;
    return child > 0 && waitpid(child, &ending, 0) == child && ending == 0;
}

/* In a child each time, so that every call is the process's first. */
static void memory_may_run_out_at_any_request(void) {
    enum { NEVER_RAN_OUT = 3 };
    long granted_requests = 0;
    for (int ending = 0; ending == 0; granted_requests += 1 + granted_requests / 8) {
        if (fork() == 0) {
            allowance = granted_requests;
            callers[0].value = 3;
            _exit(!computes_rightly(&callers[0], 90) ? 1 : refusals ? 0 : NEVER_RAN_OUT);
        }
        CHECK(wait(&ending) > 0);
        CHECK_THAT(ending == 0 || (WIFEXITED(ending) && WEXITSTATUS(ending) == NEVER_RAN_OUT),
                   "wrong after %ld requests", granted_requests);
    }
    CHECK(granted_requests > 10);
}

static void threads_with_small_stacks_race_from_the_first_call(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start(call_with_many_shapes, i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK_EQUAL(mistakes, 0);
}

static void a_fork_may_come_in_the_middle_of_a_call(void) {
    const pthread_t busy = start(call_until_stopped, 1);
    for (int round = 0; round < 20; round++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(!computes_rightly(&callers[0], SIZE));
        }
        mistakes += !ends_well(child) || !computes_rightly(&callers[0], SIZE);
    }
    should_stop = true;
    pthread_join(busy, NULL);
    CHECK_EQUAL(mistakes, 0);
}

/* The steps of an LU factorisation, whose operands interleave with their result. */
static void update_trailing_block(float *matrix, int done) {
    const int rest = SIZE - done;
    float *below = matrix + done, *right = matrix + done * SIZE, *trailing = right + done;
    cblas_sgemm(COLUMNS, PLAIN, PLAIN, rest, rest, done, -1, below, SIZE, right, SIZE, 1, trailing, SIZE);
    cblas_ssyrk(COLUMNS, UPPER, TRANSPOSE, rest, done, -1, right, SIZE, 1, trailing, SIZE);
    cblas_sgemv(COLUMNS, TRANSPOSE, done, rest, -1, right, SIZE, below, SIZE, 1, trailing + 1, SIZE);
}

static void disjoint_blocks_of_one_matrix_are_not_copied(void) {
    for (int done = 1; done < SIZE - 1; done += 49) {
        update_trailing_block(callers[0].a, done);
        allowance = 0;
        update_trailing_block(callers[0].a, done);
        allowance = -1;
        CHECK_EQUAL(refusals, 0);
    }
}

int main(void) {
    RUN(memory_may_run_out_at_any_request);
    RUN(threads_with_small_stacks_race_from_the_first_call);
    RUN(a_fork_may_come_in_the_middle_of_a_call);
    RUN(disjoint_blocks_of_one_matrix_are_not_copied);
    return finish();
}
