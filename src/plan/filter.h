/* The `solver` option: which solvers may run, and in what order of preference. */
#pragma once
#include "solver/solver.h"

enum { TW_MAX_SOLVERS = 64 };

typedef struct {
    uint64_t solvers;   /* a bit for each that it matches */
    uint64_t by_tuning; /* and for each that it allows tuning to choose */
    int knob_count;
    struct {
        const char *name;
        long value;
    } knobs[TW_MAX_KNOBS];
} tw_pattern;

typedef struct {
    int solver_count, pattern_count;
    const tw_solver *solvers; /* all that exist */
    tw_pattern *patterns;
    const char *text; /* the list, without spaces */
} tw_filter;

/* list := pattern {',' pattern};  pattern := ('auto' | 'own' | name | glob) {':' knob '=' integer} */
tw_status tw_parse_filter(const char *list, const tw_solver *solvers, int solver_count, tw_arena *arena,
                          tw_filter *filter);

/* The place of the first pattern that allows the candidate, or TW_NONE. NULL stands for any candidate. */
int tw_filter_place(const tw_filter *filter, int solver, const tw_candidate *candidate, bool by_tuning);
bool tw_pattern_allows(const tw_pattern *pattern, const tw_candidate *candidate);

/* Writes the pattern that allows only this candidate. */
void tw_print_candidate(tw_text *text, const tw_solver *solver, const tw_candidate *candidate);
