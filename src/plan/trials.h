/* The recipes that tuning tries for a job, and the choice among them once they are timed. */
#pragma once
#include "plan/plan.h"

enum { TW_ROUNDS = 7 };

typedef struct {
    const char *cuts, *kernels;
    const char *name; /* of what it changes */
    int piece;        /* the one whose kernel it changes; TW_NONE for the default, and for another cut */
    const tw_option *option; /* that kernel */
    double estimate_s, compile_s;

    const char *problem; /* why it is out, or NULL */
    tw_plan *plan;
    int sample_count;
    double samples[TW_ROUNDS]; /* ascending */
} tw_trial;

typedef struct {
    tw_selection selection; /* the default's */
    int count;
    tw_trial *at; /* the default first, and then by promise */
} tw_trials;

/* They live in the job's arena. */
tw_status tw_list_trials(const tw_program *program, const tw_job *job, const tw_target *target,
                         bool with_cuts, tw_trials *trials);

void tw_add_sample(tw_trial *trial, double seconds);
double tw_median_s(const tw_trial *trial);

/* Sets the choice's cuts, kernels and seconds. The default stays unless it is out, or clearly beaten. */
tw_status tw_pick_winner(const tw_trials *trials, const tw_job *job, tw_saved_choice *choice);
