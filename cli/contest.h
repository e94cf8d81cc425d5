/* Solvers side by side on one call: each is checked, and then they are timed in turns on the same tensors. */
#pragma once
#include "timing.h"

typedef enum {
    CORRECT,
    TRUSTED, /* the reference is too slow, so the others are checked against this one */
    WRONG,
    OBJECTED,
    FAILED
} standing;

typedef struct {
    const char *name, *solver; /* as shown, and as a solver list */
    const char *ran;           /* its kernels' solvers */
    standing standing;
    const char *reason; /* empty unless it is wrong, objected or failed */
    timing timing;
    double flops_per_s;
    double ratio; /* of its time to that of the first contender that ran */
} contender;

typedef struct {
    const char *label, *device;
    const char *oracle; /* the name of what the results were checked against; empty if none ran */
    int count;
    contender *contenders;
} contest;

static inline bool was_timed(const contender *one) { return one->standing <= WRONG; }

/* Loads the call. A contender's failure is its standing, and not the contest's. The result is in `arena`. */
tw_status hold_contest(call *c, tw_arena *arena, contest *result);

/* Loads the call, and runs each contender that was timed a few more times, for the profiler to see. */
tw_status replay_contest(call *c, const contest *held);
