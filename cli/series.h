/* The calls that a command line stands for: one, or each step of its ranges, or each line of a workload. */
#pragma once
#include "call.h"

/* What a workload's line may set for itself. */
#define CALL_OPTIONS (OPTION(DEVICE) | OPTION(SOLVER) | OPTION(MATH) | OPTION(THREADS) | OPTION(INVARIANT))

/* One argument list. */
typedef struct {
    request request;
    const char *label; /* may be empty */
    int line;
    int64_t steps; /* 0 if it has no range */
} sweep;

typedef struct {
    const request *request;
    tw_arena arena;
    const char *workload; /* NULL if the command line is the one sweep */
    int sweep_count;
    sweep *sweeps;
    int64_t call_count;
} series;

/* Fills a series that has only its request. Every call is checked, so that bad input stops all work. */
tw_status read_series(series *s);
void free_series(series *s);

/* The form of the output follows what was typed, and not how many calls that comes to. */
static inline bool is_lone_call(const series *s) { return !s->workload && s->sweeps[0].steps == 0; }

/* Describes each call in turn, visits it and frees it. Stops at the first failure, and says whose it is. */
tw_status for_each_call(const series *s, tw_status (*visit)(call *, void *argument), void *argument);

/* Prints a lone call's report as it is, and several under their labels. */
tw_status report_each(const series *s, tw_status (*report)(call *, tw_text *out), tw_text *out);
