/* Shares numbered tasks among threads. Each thread has a run of neighbouring tasks, which it is likely to
 * find in its cache on the next call too, and then helps with the others' runs. None ever waits. */
#pragma once
#include "solver/solver.h"

typedef struct tw_share tw_share;

/* Called once for each thread. `scratch` is the thread's own part of the workspace. */
typedef void tw_share_work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share);

typedef struct {
    tw_share_work *work;
    int threads;
    int64_t tasks;
    size_t scratch_bytes; /* for each thread: a multiple of the cache line */
} tw_team;

size_t tw_team_workspace_bytes(const tw_team *team);
void tw_team_run(const tw_team *team, const tw_kernel *kernel, const tw_value *buffers,
                 const tw_context *context);

/* False once every task has been taken. */
bool tw_take_task(tw_share *share, int64_t *task);

/* The size of the fewest equal parts that are at most about `most`, as a multiple of `unit`. */
static inline int64_t tw_even_part(int64_t whole, int64_t most, int64_t unit) {
    return tw_round_up(tw_ceil_div(whole, tw_ceil_div(whole, tw_max(most, unit))), unit);
}

/* The number of threads that finishes this much of one core's work soonest. */
int tw_worthwhile_threads(double seconds, const tw_target *target);
/* What it takes to start them, and to learn that they have ended. */
double tw_launch_seconds(int threads);
