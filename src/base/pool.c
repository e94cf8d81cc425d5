/* The library's own threads. They serve one caller at a time, and any other caller works alone.
 *
 * The caller offers task i to worker i, runs task 0, and then takes back each offer that still stands.
 * So a worker that is slow to wake, or never started, delays nobody. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/machine.h"

/* Long enough to bridge a host's work between two calls, and too short to be felt by other programs. */
#define SPIN_SECONDS 3e-4

enum { SPINS_PER_YIELD = 64 };

typedef enum { IDLE, OFFERED, WORKING, DISMISSED } worker_state;

typedef void task_function(void *argument, int i);

typedef struct {
    _Alignas(2 * TW_CACHE_LINE) _Atomic worker_state state; /* lines are fetched in pairs */
    _Atomic bool is_asleep;
    task_function *task;
    void *argument;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} worker;

/* Whoever sets `is_taken` owns the rest. Worker 0 stands for that caller, and is never started. */
static struct {
    _Atomic bool is_taken;
    bool cannot_grow;
    int started;
    worker workers[TW_MAX_THREADS];
} pool;

/* Yields now and then, since the thread that we wait for may be waiting for this core. */
static void spin(unsigned spins) {
    if (spins % SPINS_PER_YIELD == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool change_state(worker *w, worker_state from, worker_state to) {
    return atomic_compare_exchange_strong(&w->state, &from, to);
}

/* A worker's side */

/* Wakes at any signal, even if the offer is taken back by then: more calls are likely to follow. */
static void sleep_until_called(worker *self) {
    pthread_mutex_lock(&self->mutex);
    self->is_asleep = true;
    if (self->state == IDLE)
        pthread_cond_wait(&self->wake, &self->mutex); // NOLINT(bugprone-spuriously-wake-up-functions)
    self->is_asleep = false;
    pthread_mutex_unlock(&self->mutex);
}

static void spin_until_called(worker *self) {
    const double deadline = tw_now_s() + SPIN_SECONDS;
    for (unsigned spins = 1; self->state == IDLE && (spins % SPINS_PER_YIELD || tw_now_s() < deadline);
         spins++)
        spin(spins);
}

static void *serve(void *argument) {
    worker *self = argument;
    while (self->state != DISMISSED) {
        spin_until_called(self);
        if (self->state == IDLE) {
            sleep_until_called(self);
        } else if (change_state(self, OFFERED, WORKING)) {
            self->task(self->argument, (int)(self - pool.workers));
            self->state = IDLE;
        }
    }
    return NULL;
}

/* The caller's side */

static void call(worker *w, worker_state state) {
    w->state = state;
    if (!w->is_asleep)
        return;
    pthread_mutex_lock(&w->mutex); /* once we have it, the worker is in its wait or past it */
    pthread_mutex_unlock(&w->mutex);
    pthread_cond_signal(&w->wake);
}

/* The host's signals are for the host's threads, but a fault must still reach its handler. */
static bool start(worker *w) {
    *w = (worker){ .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER };
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const bool has_started = pthread_create(&w->thread, NULL, serve, w) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

/* Returns how many workers there are, up to `wanted`. */
static int hire(int wanted) {
    while (pool.started < tw_min(wanted, TW_MAX_THREADS - 1) && !pool.cannot_grow) {
        if (start(&pool.workers[pool.started + 1]))
            pool.started++;
        else
            pool.cannot_grow = true;
    }
    return (int)tw_min(pool.started, wanted);
}

static void run_on_pool(int count, task_function *task, void *argument) {
    const int hired = hire(count - 1);
    for (int i = 1; i <= hired; i++) {
        pool.workers[i].task = task;
        pool.workers[i].argument = argument;
        call(&pool.workers[i], OFFERED);
    }
    task(argument, 0);
    for (int i = 1; i < count; i++)
        if (i > hired || change_state(&pool.workers[i], OFFERED, IDLE))
            task(argument, i);
    for (int i = 1; i <= hired; i++)
        for (unsigned spins = 1; pool.workers[i].state != IDLE; spins++)
            spin(spins);
}

static bool take_pool(void) { return !atomic_exchange(&pool.is_taken, true); }

void tw_parallel_for(const tw_context *context, int count, task_function *task, void *argument) {
    if (count > 1 && context->parallel_for) {
        context->parallel_for(context->pool, count, task, argument);
    } else if (count > 1 && take_pool()) {
        run_on_pool(count, task, argument);
        pool.is_taken = false;
    } else {
        for (int i = 0; i < count; i++)
            task(argument, i);
    }
}

/* The life of the process */

/* A child of fork has neither the workers nor the thread that may have been using them. */
static void forget_workers(void) {
    pool.started = 0;
    pool.cannot_grow = false;
    pool.is_taken = false;
}

__attribute__((constructor)) static void watch_for_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* No worker may outlive its code at dlclose. The pool stays taken, so later calls work alone. */
__attribute__((destructor)) static void dismiss_workers(void) {
    if (!take_pool())
        return; /* the process is exiting in the middle of a call */
    for (int i = 1; i <= pool.started; i++)
        call(&pool.workers[i], DISMISSED);
    for (int i = 1; i <= pool.started; i++)
        pthread_join(pool.workers[i].thread, NULL);
}
