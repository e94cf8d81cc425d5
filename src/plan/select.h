/* Chooses a cut, and a candidate for each of its problems, by the solvers' own estimates. It is a pure
 * function of the program, the tensors' descriptions and the target. */
#pragma once
#include "fuse/cut.h"
#include "plan/choices.h"
#include "plan/program.h"

typedef struct tw_choice tw_choice;

typedef struct {
    const tw_solver *solver;
    const tw_candidate *candidate;
    int preference; /* lower comes first, whatever the estimate */
    double seconds; /* with the children that run on every call */
    const tw_offers *offers;
    const tw_choice *children[TW_MAX_CHILDREN];
} tw_option;

typedef struct {
    const tw_solver *solver;
    const char *reason;
    bool is_listed;
} tw_objection;

/* One kernel: everything that was offered for a problem, and the best of it. */
struct tw_choice {
    const tw_problem *problem;
    bool once;
    int option_count, objection_count;
    tw_option *options;
    tw_objection *objections;
    const tw_option *best; /* NULL if nothing applies */
};

typedef struct {
    tw_fusion fusions[TW_MAX_PROGRAM_PRODUCTS];
    tw_cut cut;
    const tw_choice **pieces; /* one for each of the cut's */
    int step_count;
    const tw_choice **steps; /* in running order, children included */
    double seconds;          /* estimated */
    tw_basis basis;
    double measured_s;
} tw_selection;

/* The selection lives in the job's arena. */
tw_status tw_select(const tw_program *program, const tw_job *job, const tw_target *target,
                    tw_selection *selection);

/* Takes this cut, and for each piece the best candidate that the same pattern of `wanted` allows, among all
 * that tuning may choose. With `wanted` NULL, it takes the best that the solver list allows. */
tw_status tw_follow(const tw_program *program, const tw_job *job, const tw_target *target,
                    const tw_fusion *fusions, const tw_filter *wanted, tw_selection *selection);

/* Whether some solver could run a cut with TW_REDUCED. */
bool tw_may_reduce_products(const tw_program *program, const tw_target *target);

bool tw_option_precedes(const tw_option *a, const tw_option *b);
