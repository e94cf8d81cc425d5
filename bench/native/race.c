/* Each contender has a process, so that no two thread pools or sets of symbols meet. A process stops itself
 * after every turn, spinning threads and all, and is continued for its next. */
#define _GNU_SOURCE
#include "race.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define TURN_SECONDS 0.008

/* In memory that both processes share. */
typedef struct {
    pid_t process; /* 0 once it has left the race */
    result outcome;
    double rounds[MAX_ROUNDS];
} lane;

/* A contender's process */

static double time_calls(const contender *c, int64_t calls) {
    const double start = tw_now_s();
    c->repeat(calls);
    return tw_now_s() - start;
}

static int64_t calls_per_turn(const contender *c) {
    int64_t calls = 1;
    double seconds;
    while ((seconds = time_calls(c, calls)) < TURN_SECONDS / 4)
        calls *= 2;
    return 1 + (int64_t)((double)calls * TURN_SECONDS / seconds);
}

static tw_status compete(const contender *c, const product *p, const conditions *given, lane *own) {
    TW_TRY(c->start(c, p, given));
    spoil_output(p);
    c->repeat(1);
    if (!c->is_ceiling && !is_output_right(p))
        return TW_FAIL(TW_FAILED, "its result is wrong");
    const int64_t calls = calls_per_turn(c);
    for (int round = 0; round < given->rounds; round++) {
        raise(SIGSTOP);
        /* Refills the caches and wakes the threads, unless one call is too long for that to matter. */
        if (round == 0 || own->rounds[round - 1] < 8 * TURN_SECONDS)
            c->repeat(tw_ceil_div(calls, 2));
        own->rounds[round] = time_calls(c, calls) / (double)calls;
    }
    return TW_OK;
}

static _Noreturn void run_lane(const contender *c, const product *p, const conditions *given, lane *own) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    own->outcome.status = compete(c, p, given, own);
    snprintf(own->outcome.reason, sizeof own->outcome.reason, "%s", tw_last_error());
    _exit(0);
}

/* The referee's process */

static void await_turn(lane *l) {
    int how = 0;
    if (l->process > 0 && waitpid(l->process, &how, WUNTRACED) > 0 && WIFSTOPPED(how))
        return;
    if (l->process < 0 || how != 0)
        l->outcome = (result){ TW_FAILED, "its process failed" };
    l->process = 0;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

tw_status race(const product *p, const conditions *given, const contender *const *field, int count,
               result *results) {
    const size_t bytes = (size_t)count * sizeof(lane);
    lane *lanes = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (lanes == MAP_FAILED)
        return TW_OUT_OF_MEMORY();
    fflush(NULL);
    for (int i = 0; i < count; i++) {
        const pid_t process = fork();
        if (process == 0)
            run_lane(field[i], p, given, &lanes[i]);
        lanes[i].process = process;
        await_turn(&lanes[i]);
    }
    for (int round = 0; round < given->rounds; round++)
        for (int i = 0; i < count; i++) {
            lane *next = &lanes[round % 2 ? count - 1 - i : i];
            if (next->process && kill(next->process, SIGCONT) == 0)
                await_turn(next);
        }
    for (int i = 0; i < count; i++) {
        qsort(lanes[i].rounds, (size_t)given->rounds, sizeof(double), ascending);
        results[i] = lanes[i].outcome;
        results[i].seconds = lanes[i].rounds[given->rounds / 2];
    }
    munmap(lanes, bytes);
    return TW_OK;
}
