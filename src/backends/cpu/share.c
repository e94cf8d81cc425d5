#include "backends/cpu/share.h"

#include <math.h>
#include <stdatomic.h>

#include "base/machine.h"
#include "base/pool.h"

#define SECONDS_PER_CALL 1e-7
#define SECONDS_PER_TEAM 1.5e-6 /* with workers that are still spinning */
#define SECONDS_PER_THREAD 3e-7

typedef struct {
    _Alignas(TW_CACHE_LINE) _Atomic int64_t next;
    int64_t end;
} task_run;

struct tw_share {
    task_run *runs; /* by thread */
    int threads, current, unfinished;
};

typedef struct {
    const tw_team *team;
    const tw_kernel *kernel;
    const tw_value *buffers;
    task_run *runs; /* the workspace starts with these, and the threads' scratch follows */
} job;

size_t tw_team_workspace_bytes(const tw_team *team) {
    return (size_t)team->threads * (sizeof(task_run) + team->scratch_bytes);
}

static void work_as(void *argument, int thread) {
    const job *j = argument;
    const int threads = j->team->threads;
    char *scratch = (char *)(j->runs + threads) + (size_t)thread * j->team->scratch_bytes;
    j->team->work(j->kernel, j->buffers, scratch, &(tw_share){ j->runs, threads, thread, threads });
}

void tw_team_run(const tw_team *team, const tw_kernel *kernel, const tw_value *buffers,
                 const tw_context *context) {
    task_run *runs = context->workspace;
    for (int i = 0; i < team->threads; i++) {
        atomic_init(&runs[i].next, i ? runs[i - 1].end : 0);
        runs[i].end = tw_ceil_div(team->tasks * (i + 1), team->threads);
    }
    tw_parallel_for(context, team->threads, work_as, &(job){ team, kernel, buffers, runs });
}

bool tw_take_task(tw_share *share, int64_t *task) {
    for (; share->unfinished > 0; share->unfinished--) {
        task_run *run = &share->runs[share->current];
        if (atomic_load_explicit(&run->next, memory_order_relaxed) < run->end) {
            *task = atomic_fetch_add_explicit(&run->next, 1, memory_order_relaxed);
            if (*task < run->end)
                return true;
        }
        share->current = (share->current + 1) % share->threads;
    }
    return false;
}

double tw_launch_seconds(int threads) {
    return SECONDS_PER_CALL + (threads > 1 ? SECONDS_PER_TEAM + SECONDS_PER_THREAD * threads : 0);
}

int tw_worthwhile_threads(double seconds, const tw_target *target) {
    const int best = (int)fmax(1, fmin(sqrt(seconds / SECONDS_PER_THREAD), target->cores));
    return tw_launch_seconds(best) + seconds / best < tw_launch_seconds(1) + seconds ? best : 1;
}
