#include "plan/trials.h"

#include <stdlib.h>
#include <string.h>

#include "plan/recipe.h"

enum { PER_SOLVER = 6 };
#define WORTH_TRYING 3.0 /* times the best estimate */
#define CLEAR_WIN 0.97   /* of the default's time */

static tw_status add_trial(tw_trials *trials, const tw_job *job, const tw_selection *selection, int piece,
                           const tw_option *option) {
    tw_arena *arena = job->bound->arena;
    tw_trial trial = { .piece = piece, .option = option, .estimate_s = selection->seconds };
    tw_text text = { 0 };
    tw_print_cuts(&text, selection->fusions, job->bound->product_count);
    TW_TRY(tw_text_keep(&text, arena, &trial.cuts));
    tw_print_kernels(&text, selection, piece, option);
    TW_TRY(tw_text_keep(&text, arena, &trial.kernels));
    trial.name = trial.kernels;
    if (option) {
        trial.estimate_s += option->seconds - selection->pieces[piece]->best->seconds;
        trial.compile_s =
            option->solver == selection->pieces[piece]->best->solver ? 0 : option->solver->compile_s;
        tw_print_candidate(&text, option->solver, option->candidate);
        TW_TRY(tw_text_keep(&text, arena, &trial.name));
    }
    TW_TRY(TW_GROW(arena, trials->at, trials->count));
    trials->at[trials->count++] = trial;
    return TW_OK;
}

static bool is_worth_trying(const tw_choice *piece, const tw_option *option) {
    int better = 0;
    for (const tw_option *other = piece->options; other < piece->options + piece->option_count; other++)
        better += other->solver == option->solver &&
                  (other->seconds < option->seconds || (other->seconds == option->seconds && other < option));
    /* Each solver's best is tried whatever its estimate, in case all those ahead of it are wrong. */
    const bool is_near = option->seconds <= WORTH_TRYING * piece->best->seconds;
    return option != piece->best &&
           (is_near ? better < PER_SOLVER : better == 0 && option->solver->kind == TW_OWN);
}

static tw_status add_other_cuts(tw_trials *trials, const tw_program *program, const tw_job *job,
                                const tw_target *target) {
    const tw_fusion last = tw_may_reduce_products(program, target) ? TW_REDUCED : TW_UNFUSED;
    for (int product = 0; product < job->bound->product_count; product++)
        for (tw_fusion fusion = TW_FUSED; fusion <= last; fusion++) {
            tw_fusion fusions[TW_MAX_PROGRAM_PRODUCTS];
            memcpy(fusions, trials->selection.fusions, sizeof fusions);
            fusions[product] = tw_with_looseness(fusions[product], fusion);
            tw_selection other;
            const tw_status status = tw_follow(program, job, target, fusions, NULL, &other);
            if (status == TW_NO_MEMORY)
                return status;
            if (status == TW_OK && other.cut.piece_count != trials->selection.cut.piece_count)
                TW_TRY(add_trial(trials, job, &other, TW_NONE, NULL));
        }
    return TW_OK;
}

static int by_promise(const void *first, const void *second) {
    const tw_trial *a = first, *b = second;
    if (a->compile_s != b->compile_s)
        return a->compile_s < b->compile_s ? -1 : 1;
    return a->estimate_s != b->estimate_s ? (a->estimate_s < b->estimate_s ? -1 : 1)
                                          : strcmp(a->kernels, b->kernels);
}

tw_status tw_list_trials(const tw_program *program, const tw_job *job, const tw_target *target,
                         bool with_cuts, tw_trials *trials) {
    *trials = (tw_trials){ 0 };
    TW_TRY(tw_select(program, job, target, &trials->selection));
    TW_TRY(add_trial(trials, job, &trials->selection, TW_NONE, NULL));
    /* Asked for by name, the same selection also lists the solvers that only tuning may choose. */
    TW_TRY(
        tw_follow_words(program, job, target, trials->at[0].cuts, trials->at[0].kernels, &trials->selection));
    for (int i = 0; i < trials->selection.cut.piece_count; i++) {
        const tw_choice *piece = trials->selection.pieces[i];
        for (int option = 0; option < piece->option_count && !piece->once; option++)
            if (is_worth_trying(piece, &piece->options[option]))
                TW_TRY(add_trial(trials, job, &trials->selection, i, &piece->options[option]));
    }
    if (with_cuts)
        TW_TRY(add_other_cuts(trials, program, job, target));
    qsort(trials->at + 1, (size_t)trials->count - 1, sizeof *trials->at, by_promise);
    return TW_OK;
}

void tw_add_sample(tw_trial *trial, double seconds) {
    int at = trial->sample_count++;
    for (; at > 0 && trial->samples[at - 1] > seconds; at--)
        trial->samples[at] = trial->samples[at - 1];
    trial->samples[at] = seconds;
}

double tw_median_s(const tw_trial *trial) { return trial->samples[trial->sample_count / 2]; }

static bool is_timed(const tw_trial *trial) { return !trial->problem && trial->sample_count > 0; }

/* By a margin, and with the middle halves of their samples apart. */
static bool clearly_beats(const tw_trial *trial, const tw_trial *usual) {
    return tw_median_s(trial) < CLEAR_WIN * tw_median_s(usual) && trial->sample_count >= 3 &&
           trial->samples[trial->sample_count * 3 / 4] < usual->samples[usual->sample_count / 4];
}

/* Among the trials that change this piece, or that are whole cuts; NULL if the default stands. */
static const tw_trial *winner_for(const tw_trials *trials, int piece) {
    const tw_trial *usual = &trials->at[0], *best = NULL;
    for (const tw_trial *trial = usual + 1; trial < trials->at + trials->count; trial++)
        if (trial->piece == piece && is_timed(trial) && (!is_timed(usual) || clearly_beats(trial, usual)) &&
            (!best || tw_median_s(trial) < tw_median_s(best)))
            best = trial;
    return best;
}

/* Each kernel's gain is its own, so those of different kernels add. */
static tw_status combine_winners(const tw_trials *trials, const tw_job *job, tw_saved_choice *choice) {
    const tw_trial *usual = &trials->at[0];
    tw_text kernels = { 0 };
    choice->cuts = usual->cuts;
    choice->seconds = tw_median_s(usual);
    tw_text_put(&kernels, trials->selection.cut.piece_count ? "" : "-");
    for (int i = 0; i < trials->selection.cut.piece_count; i++) {
        const tw_trial *winner = winner_for(trials, i);
        const tw_option *option = winner ? winner->option : trials->selection.pieces[i]->best;
        choice->seconds *= winner ? tw_median_s(winner) / tw_median_s(usual) : 1;
        tw_text_put(&kernels, i ? ", " : "");
        tw_print_candidate(&kernels, option->solver, option->candidate);
    }
    return tw_text_keep(&kernels, job->bound->arena, &choice->kernels);
}

tw_status tw_pick_winner(const tw_trials *trials, const tw_job *job, tw_saved_choice *choice) {
    const bool has_default = is_timed(&trials->at[0]);
    choice->kernels = NULL;
    if (has_default)
        TW_TRY(combine_winners(trials, job, choice));
    /* Without a good default to vary, only a recipe that was checked as a whole will do. */
    for (int piece = TW_NONE; piece < (has_default ? 0 : trials->selection.cut.piece_count); piece++) {
        const tw_trial *winner = winner_for(trials, piece);
        if (winner && (!choice->kernels || tw_median_s(winner) < choice->seconds)) {
            choice->cuts = winner->cuts;
            choice->kernels = winner->kernels;
            choice->seconds = tw_median_s(winner);
        }
    }
    if (!choice->kernels)
        return TW_FAIL(TW_FAILED, "no candidate passed; %s: %s", trials->at[0].name, trials->at[0].problem);
    return TW_OK;
}
