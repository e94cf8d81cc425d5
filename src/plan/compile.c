#include "plan/compile.h"

#include "plan/recipe.h"

#define LIKELY_ELSEWHERE \
    1.4 /* times the best estimate: what a card with other clocks or cores might prefer */

tw_status tw_compile_option(const tw_option *option, const tw_target *target, const tw_binary **binary) {
    tw_text source = { 0 };
    option->solver->render(option->candidate, target, &source);
    tw_status status = tw_text_status(&source);
    if (status == TW_OK)
        status = option->solver->compile(option->candidate, target, source.data, binary);
    tw_text_free(&source);
    return status;
}

/* One that turns out slow is no failure: a call will pass over it too. */
static tw_status compile_with_children(const tw_option *option, const tw_target *target) {
    const tw_status status =
        option->solver->compile ? tw_compile_option(option, target, &(const tw_binary *){ NULL }) : TW_OK;
    TW_TRY(status == TW_UNSUPPORTED ? TW_OK : status);
    for (int i = 0; i < option->candidate->child_count; i++)
        TW_TRY(compile_with_children(option->children[i]->best, target));
    return TW_OK;
}

static bool is_likely(const tw_choice *piece, const tw_option *option) {
    return option == piece->best ||
           (option->preference == piece->best->preference && option->solver->compile_s == 0 &&
            option->seconds <= LIKELY_ELSEWHERE * piece->best->seconds);
}

/* Sets `may_fall_back` if another library's kernel is chosen, and ours would run where that is missing. */
static tw_status compile_likely(const tw_selection *selection, const tw_target *target, bool *may_fall_back) {
    for (int i = 0; i < selection->cut.piece_count; i++) {
        const tw_choice *piece = selection->pieces[i];
        const tw_option *end = piece->options + piece->option_count;
        for (const tw_option *option = piece->options; option < end; option++)
            *may_fall_back |= tw_is_own(option->solver) && !tw_is_own(piece->best->solver);
        for (const tw_option *option = piece->options; option < end; option++) {
            const tw_status status = is_likely(piece, option) ? compile_with_children(option, target) : TW_OK;
            TW_TRY(status == TW_UNAVAILABLE && *may_fall_back && !tw_is_own(option->solver) ? TW_OK : status);
        }
    }
    return TW_OK;
}

tw_status tw_compile_ahead(const tw_program *program, const tw_job *job, const tw_target *target) {
    tw_target lenient = *target;
    tw_selection selection;
    bool may_fall_back = false;
    lenient.is_strict = false;
    TW_TRY(tw_choose(program, job, target, &selection));
    TW_TRY(compile_likely(&selection, &lenient, &may_fall_back));
    if (!may_fall_back)
        return TW_OK;
    tw_program *own;
    TW_TRY(TW_NEW(job->bound->arena, own, 1));
    TW_TRY(tw_parse_filter("own", program->filter.solvers, program->filter.solver_count, job->bound->arena,
                           &own->filter));
    TW_TRY(tw_select(own, job, target, &selection));
    return compile_likely(&selection, &lenient, &may_fall_back);
}
