#include "plan/tune.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "plan/recipe.h"
#include "plan/rig.h"
#include "plan/trials.h"

#define USUAL_BUDGET_S 10.0
#define USUAL_THRESHOLD_S 10e-6
#define SAMPLE_S 2e-3           /* calls are timed in batches of about this long */
#define AFFORDABLE_ORACLE_S 0.1 /* for the reference solver */
#define OUT_OF_THE_RACE 1.5     /* times the best so far: not worth more rounds */

enum { MAX_CALLS_PER_SAMPLE = 256, FEWEST_ROUNDS = 3 };

typedef struct {
    const tw_tuning *tuning;
    tw_arena *arena;
    double began_s, deadline_s;
    tw_trials trials;
    tw_rig *rig;
    tw_sample want, got;
    bool is_stopped; /* by the progress callback */
} tuner;

/* The answer comes from another algorithm than any candidate's, where one is quick enough: the reference
 * solver, or else the GPU's plain kernel. Failing both, it comes from our own first choice. */
static tw_status choose_oracle(const tuner *t, tw_program *program, tw_device **device) {
    const tw_tuning *tuning = t->tuning;
    const tw_filter *known = &tuning->program->filter;
    const tw_target host = tw_limit_target(tuning->program, &tuning->host->target);
    tw_selection by_reference;
    *device = tuning->host;
    TW_TRY(tw_parse_filter("reference", known->solvers, known->solver_count, t->arena, &program->filter));
    TW_TRY(tw_select(program, tuning->job, &host, &by_reference));
    if (by_reference.seconds <= AFFORDABLE_ORACLE_S)
        return TW_OK;
    if (tuning->device->id.kind == TW_CUDA)
        *device = tuning->device;
    TW_TRY(tw_parse_filter(*device == tuning->host ? "own" : "general,own", known->solvers,
                           known->solver_count, t->arena, &program->filter));
    if (*device != tuning->host)
        return TW_OK;
    tw_selection by_own;
    TW_TRY(tw_select(program, tuning->job, &host, &by_own));
    if (by_own.seconds > t->deadline_s - t->began_s && tuning->device == tuning->host)
        program->filter = *known; /* only another library is fast enough */
    return TW_OK;
}

static tw_status ask_oracle(tuner *t, void *stream) {
    tw_program *program;
    tw_device *device;
    TW_TRY(TW_NEW(t->arena, program, 1));
    program->graph = t->tuning->program->graph;
    program->threads = t->tuning->program->threads;
    program->strict = t->tuning->program->strict;
    TW_TRY(choose_oracle(t, program, &device));
    tw_plan *plan = NULL;
    tw_status status =
        tw_open_rig(t->rig, program, t->tuning->job, device, device == t->tuning->device ? stream : NULL);
    if (status == TW_OK)
        status = tw_rig_plan(t->rig, NULL, NULL, &plan);
    if (status == TW_OK)
        status = tw_rig_sample(t->rig, plan, &t->want);
    tw_plan_free(plan);
    tw_close_rig(t->rig);
    return status;
}

/* One candidate, which a call would run unchecked anyway, is only timed. */
static bool is_unopposed(const tuner *t) {
    bool is_usual = t->trials.count == 1;
    for (int i = 0; i < t->trials.selection.cut.piece_count; i++)
        is_usual &= t->trials.selection.pieces[i]->best->solver->kind != TW_ON_REQUEST;
    return is_usual;
}

static tw_status check(tuner *t, tw_trial *trial) {
    TW_TRY(tw_rig_plan(t->rig, trial->cuts, trial->kernels, &trial->plan));
    TW_TRY(tw_rig_sample(t->rig, trial->plan, &t->got));
    return is_unopposed(t) ? TW_OK : tw_compare_samples(t->tuning->job, &t->got, &t->want);
}

static tw_status take_sample(tuner *t, tw_trial *trial) {
    const double guess_s = trial->sample_count ? tw_median_s(trial) : trial->estimate_s;
    double seconds;
    TW_TRY(tw_rig_time(t->rig, trial->plan,
                       (int)fmin(1 + SAMPLE_S / guess_s, trial->sample_count ? MAX_CALLS_PER_SAMPLE : 8),
                       &seconds));
    tw_add_sample(trial, seconds);
    return TW_OK;
}

/* A failure is the trial's, and the search goes on. */
static void note_failure(tuner *t, tw_trial *trial, tw_status status) {
    if (status == TW_OK)
        return;
    trial->problem = tw_arena_copy(t->arena, tw_last_error(), strlen(tw_last_error()) + 1);
    trial->problem = trial->problem ? trial->problem : "out of memory";
}

/* The budget never stops it before one candidate has passed. */
static void check_trials(tuner *t) {
    const tw_tune_options *options = &t->tuning->options;
    bool has_passed = false;
    for (int i = 0; i < t->trials.count; i++) {
        tw_trial *trial = &t->trials.at[i];
        t->is_stopped =
            t->is_stopped ||
            (options->progress && options->progress(options->argument, i, t->trials.count, trial->name));
        if (t->is_stopped && i > 0)
            trial->problem = "not tried: the search was stopped";
        else if (has_passed && tw_now_s() + trial->compile_s > t->deadline_s)
            trial->problem = trial->compile_s ? "not tried: compiling it would take longer than the budget"
                                              : "not tried: the budget was spent";
        else
            note_failure(t, trial, check(t, trial));
        has_passed |= !trial->problem;
    }
}

/* The trials take turns, so that a slow spell of the machine falls on all of them. */
static void race(tuner *t) {
    double best_s = INFINITY;
    const int rounds = is_unopposed(t) ? 1 : TW_ROUNDS;
    for (int round = 0; round < rounds && (round < FEWEST_ROUNDS || tw_now_s() < t->deadline_s); round++)
        for (int turn = 0; turn < t->trials.count; turn++) {
            const int i = round % 2 ? t->trials.count - 1 - turn : turn;
            tw_trial *trial = &t->trials.at[i];
            if (trial->problem || (i > 0 && round > 0 && trial->samples[0] > OUT_OF_THE_RACE * best_s))
                continue;
            note_failure(t, trial, take_sample(t, trial));
            best_s = trial->problem ? best_s : fmin(best_s, trial->samples[0]);
        }
}

static tw_status measure(void *argument, void *stream) {
    tuner *t = argument;
    TW_TRY(TW_NEW(t->arena, t->rig, 1));
    if (!is_unopposed(t))
        TW_TRY(ask_oracle(t, stream));
    const tw_status status =
        tw_open_rig(t->rig, t->tuning->program, t->tuning->job, t->tuning->device, stream);
    if (status == TW_OK) {
        check_trials(t);
        race(t);
    }
    for (int i = 0; i < t->trials.count; i++)
        tw_plan_free(t->trials.at[i].plan);
    tw_close_rig(t->rig);
    return status;
}

static void print_trial(tw_text *report, const tw_trial *trial) {
    tw_text_printf(report, "{\"name\": \"%s\", \"cuts\": \"%s\", \"kernels\": \"%s\", \"estimate_s\": %.4g, ",
                   trial->name, trial->cuts, trial->kernels, trial->estimate_s);
    if (trial->problem) {
        tw_text_put(report, "\"seconds\": null, \"problem\": ");
        tw_text_json_string(report, trial->problem);
        tw_text_put(report, "}");
    } else {
        tw_text_printf(report, "\"seconds\": %.4g, \"problem\": null}", tw_median_s(trial));
    }
}

static tw_status print_report(const tuner *t, const char *outcome, const tw_saved_choice *choice,
                              const char *path, tw_text *report) {
    tw_text_printf(report,
                   "{\"outcome\": \"%s\", \"basis\": \"%s\", \"cuts\": \"%s\", \"kernels\": ", outcome,
                   tw_basis_names[choice->basis], choice->cuts);
    tw_text_json_string(report, choice->kernels);
    tw_text_printf(report, ", \"seconds\": %.4g, \"spent_s\": %.4g, \"target\": ", choice->seconds,
                   tw_now_s() - t->began_s);
    tw_text_json_string(report, choice->target);
    tw_text_put(report, ", \"file\": ");
    tw_text_json_string(report, path);
    tw_text_put(report, ",\n \"trials\": [");
    for (int i = 0; t->rig && i < t->trials.count; i++) {
        tw_text_put(report, i ? ",\n  " : "\n  ");
        print_trial(report, &t->trials.at[i]);
    }
    tw_text_put(report, "]}\n");
    return tw_text_status(report);
}

/* Binds what a call would run, so that the default is not a candidate whose library is missing. If that
 * fails, its trial will say why. */
static tw_status learn_rejections(const tw_tuning *tuning) {
    tw_plan *plan;
    TW_TRY(tw_new_plan(tuning->program, &plan));
    plan->device = tuning->device;
    tw_plan_build_from(plan, tuning->job, NULL, NULL);
    tw_plan_free(plan);
    return TW_OK;
}

tw_status tw_tune_job(const tw_tuning *tuning, tw_text *report) {
    const tw_tune_options *options = &tuning->options;
    const tw_target target = tw_limit_target(tuning->program, &tuning->device->target);
    tuner t = { tuning, tuning->job->bound->arena, tw_now_s() };
    t.deadline_s = t.began_s + (options->seconds > 0 ? options->seconds : USUAL_BUDGET_S);
    tw_saved_choice choice;
    const char *path;
    TW_TRY(tw_file_under(tuning->program, tuning->job, &target, &choice, &path));
    if (options->pin) /* even a pin that cannot run can be replaced */
        TW_TRY(tw_find_choice(path, true, t.arena, &choice));
    else
        TW_TRY(tw_recall(tuning->program, tuning->job, &target, path, &choice, &(tw_selection){ 0 }));
    if ((choice.basis == TW_PINNED && !options->pin) || (choice.basis == TW_MEASURED && tuning->is_implicit))
        return print_report(&t, "already chosen", &choice, path, report);

    TW_TRY(learn_rejections(tuning));
    TW_TRY(tw_list_trials(tuning->program, tuning->job, &target, options->cuts != 0, &t.trials));
    const tw_trial *usual = &t.trials.at[0];
    if (!options->pin &&
        usual->estimate_s < (options->min_seconds != 0 ? options->min_seconds : USUAL_THRESHOLD_S)) {
        choice = (tw_saved_choice){ TW_PREDICTED, choice.target, .cuts = usual->cuts,
                                    .kernels = usual->kernels, .seconds = usual->estimate_s };
        return print_report(&t, "too small", &choice, path, report);
    }
    TW_TRY(tuning->device->aside(tuning->device, measure, &t));
    if (t.is_stopped && choice.basis != TW_PREDICTED) /* part of a search must not undo a whole one */
        return print_report(&t, "already chosen", &choice, path, report);
    TW_TRY(tw_pick_winner(&t.trials, tuning->job, &choice));
    choice.basis = options->pin ? TW_PINNED : TW_MEASURED;
    TW_TRY(tw_save_choice(path, &choice));
    const bool is_usual =
        strcmp(choice.cuts, usual->cuts) == 0 && strcmp(choice.kernels, usual->kernels) == 0;
    return print_report(&t, is_usual ? "kept the default" : "improved", &choice, path, report);
}
