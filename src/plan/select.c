#include "plan/select.h"

#include <limits.h>
#include <string.h>

#include "plan/describe.h"

/* Estimates are rough, and fusing also saves memory, so another cut must win by a margin. */
#define CUT_MARGIN 0.75
#define REDUCING_MARGIN 0.95 /* it saves memory, but shares out only whole rows */

typedef struct {
    const tw_program *program;
    const tw_job *job;
    const tw_target *target;
    tw_arena *arena;
    const tw_filter *wanted;
} selector;

/* The first three are compared in this order. */
typedef struct {
    int unsolved, preference;
    double seconds;
    int last_resorts; /* products that are left to one */
} score;

bool tw_option_precedes(const tw_option *a, const tw_option *b) {
    return a->preference != b->preference ? a->preference < b->preference : a->seconds < b->seconds;
}

static bool reads_only_constants(const tw_problem *p) {
    for (int i = 0; i < p->node_count; i++)
        if (p->nodes[i].op == TW_OP_LOAD && p->tensors[p->nodes[i].index].role != TW_CONSTANT)
            return false;
    return p->product_count == 0;
}

static tw_status ask(const selector *s, const tw_solver *solver, const tw_problem *problem, int first_buffer,
                     const tw_offers **result) {
    tw_offers *offers;
    TW_TRY(TW_NEW(s->arena, offers, 1));
    *offers = (tw_offers){ .solver = solver, .arena = s->arena, .first_buffer = first_buffer };
    if (solver->device != s->target->kind)
        offers->objection = "runs on another kind of device";
    else if (problem->product_count && problem->reduced_axes && !solver->reduces_products)
        offers->objection = "takes no reduction together with a product";
    else if (problem->invariant && !tw_is_own(solver))
        offers->objection = "invariant=True allows only our own solvers";
    else
        solver->propose(solver, problem, s->target, offers);
    *result = offers;
    return offers->failed ? TW_OUT_OF_MEMORY() : TW_OK;
}

static tw_status add_option(const selector *s, tw_choice *choice, tw_option option) {
    TW_TRY(TW_GROW(s->arena, choice->options, choice->option_count));
    option.preference = 2 * option.preference + (option.solver->kind == TW_LAST_RESORT);
    option.seconds += tw_cost_seconds(&option.candidate->cost);
    choice->options[choice->option_count++] = option;
    return TW_OK;
}

static bool is_wanted(const tw_filter *wanted, int piece, const tw_option *option) {
    if (!wanted)
        return true;
    return piece < wanted->pattern_count &&
           wanted->patterns[piece].solvers >> (option->solver - wanted->solvers) & 1 &&
           tw_pattern_allows(&wanted->patterns[piece], option->candidate);
}

static void pick_best(tw_choice *choice, const tw_filter *wanted, int piece) {
    for (const tw_option *option = choice->options;
         choice->options && option < choice->options + choice->option_count; option++)
        if (is_wanted(wanted, piece, option) && (!choice->best || tw_option_precedes(option, choice->best)))
            choice->best = option;
}

/* The solver list does not bind a child, and a child has no children. */
static tw_status solve_child(const selector *s, const tw_child *child, bool parent_runs_once,
                             const tw_choice **result) {
    const tw_filter *filter = &s->program->filter;
    tw_choice *choice;
    TW_TRY(TW_NEW(s->arena, choice, 1));
    *choice = (tw_choice){ child->problem, .once = parent_runs_once || reads_only_constants(child->problem) };
    for (int i = 0; i < (child->solver ? 1 : filter->solver_count); i++) {
        const tw_solver *solver = child->solver ? child->solver : &filter->solvers[i];
        const tw_offers *offers;
        if (!child->solver && !tw_is_own(solver))
            continue;
        TW_TRY(ask(s, solver, child->problem, TW_NONE, &offers));
        for (const tw_candidate *c = offers->candidates;
             offers->count && c < offers->candidates + offers->count; c++)
            if (c->child_count == 0 && !tw_find_rejection(s->program, solver, c))
                TW_TRY(add_option(s, choice, (tw_option){ solver, c }));
    }
    pick_best(choice, NULL, 0);
    *result = choice;
    return TW_OK;
}

/* Neighbouring candidates mostly share their children, and then share the answers too. */
static tw_status solve_children(const selector *s, const tw_choice *choice, tw_option *option, bool *solved) {
    const tw_option *previous = choice->option_count ? &choice->options[choice->option_count - 1] : NULL;
    *solved = true;
    for (int i = 0; i < option->candidate->child_count && *solved; i++) {
        const tw_child *child = &option->candidate->children[i];
        if (previous && previous->children[i] && previous->children[i]->problem == child->problem)
            option->children[i] = previous->children[i];
        else
            TW_TRY(solve_child(s, child, choice->once, &option->children[i]));
        *solved = option->children[i]->best != NULL;
        if (*solved && !option->children[i]->once)
            option->seconds += option->children[i]->best->seconds;
    }
    return TW_OK;
}

/* A list that names the solver of a product or a reduction need not also name one for the lesser work. */
static int place_in_list(const selector *s, const tw_choice *choice, int solver,
                         const tw_candidate *candidate) {
    const tw_filter *filter = &s->program->filter;
    const int place = tw_filter_place(filter, solver, candidate, s->wanted != NULL);
    const tw_graph *graph = s->job->bound->graph;
    const bool has_greater_work =
        graph->has_products || (graph->has_reductions && !choice->problem->reduced_axes);
    const bool is_incidental =
        choice->problem->product_count == 0 && has_greater_work && tw_is_own(&filter->solvers[solver]);
    return place == TW_NONE && is_incidental ? filter->pattern_count : place;
}

static tw_status consult(const selector *s, tw_choice *choice, int solver, int first_buffer) {
    const tw_filter *filter = &s->program->filter;
    const bool is_on_request = tw_filter_place(filter, solver, NULL, true) != TW_NONE;
    tw_objection objection = { &filter->solvers[solver],
                               is_on_request ? "runs only when named, or when chosen by tuning"
                                             : "not in the solver list",
                               .is_listed = place_in_list(s, choice, solver, NULL) != TW_NONE };
    const int options_before = choice->option_count;
    const tw_offers *offers = &(tw_offers){ 0 };
    if (objection.is_listed) {
        TW_TRY(ask(s, objection.solver, choice->problem, first_buffer, &offers));
        objection.reason = offers->objection ? offers->objection : "has no candidate with these knobs";
    }
    for (int i = 0; i < offers->count; i++) {
        tw_option option = { objection.solver, &offers->candidates[i], .offers = offers };
        option.preference = place_in_list(s, choice, solver, option.candidate);
        if (option.preference == TW_NONE)
            continue;
        const char *rejection = tw_find_rejection(s->program, option.solver, option.candidate);
        bool solved = false;
        if (!rejection)
            TW_TRY(solve_children(s, choice, &option, &solved));
        if (solved)
            TW_TRY(add_option(s, choice, option));
        else
            objection.reason = rejection ? rejection : "needs a copy that no solver can make";
    }
    if (choice->option_count == options_before) {
        TW_TRY(TW_GROW(s->arena, choice->objections, choice->objection_count));
        choice->objections[choice->objection_count++] = objection;
    }
    return TW_OK;
}

/* Names a child's result by all that made it, so that every plan that needs it finds the same one. */
static tw_digest identity_of(const tw_cut *cut, const tw_choice *child) {
    const tw_problem *p = child->problem;
    tw_digest digest = { 0 };
    tw_digest_add_string(&digest, child->best->solver->name);
    tw_digest_add(&digest, p->extents, (size_t)p->rank * sizeof(int64_t));
    tw_digest_add_integer(&digest, p->depth);
    tw_digest_add_epilogue(&digest, p);
    for (const tw_tensor_info *t = p->tensors; t < p->tensors + p->tensor_count; t++) {
        tw_digest_add(&digest, &cut->buffers[t->buffer].identity, sizeof(tw_digest));
        tw_digest_add(&digest, t->strides, (size_t)p->rank * sizeof(int64_t));
        tw_digest_add_integer(&digest, t->offset);
    }
    return digest;
}

static void keep_results(tw_cut *cut, const tw_choice *child) {
    tw_digest identity = identity_of(cut, child);
    for (const tw_node *node = child->problem->nodes;
         node < child->problem->nodes + child->problem->node_count; node++)
        if (node->op == TW_OP_STORE) {
            tw_buffer *buffer = &cut->buffers[child->problem->tensors[node->index].buffer];
            tw_digest_add_integer(&identity, node->index);
            buffer->role = TW_KEPT;
            buffer->identity = identity;
        }
}

static tw_status add_step(const selector *s, tw_selection *selection, const tw_choice *choice) {
    TW_TRY(TW_GROW(s->arena, selection->steps, selection->step_count));
    selection->steps[selection->step_count++] = choice;
    return TW_OK;
}

static tw_status adopt_children(const selector *s, tw_selection *selection, const tw_option *option) {
    for (int i = 0; i < option->offers->buffer_count; i++)
        TW_TRY(tw_add_buffer(s->arena, &selection->cut,
                             (tw_buffer){ TW_TEMPORARY, option->offers->buffer_bytes[i] }, &(int){ 0 }));
    for (int i = 0; i < option->candidate->child_count; i++) {
        if (option->children[i]->once)
            keep_results(&selection->cut, option->children[i]);
        TW_TRY(add_step(s, selection, option->children[i]));
    }
    return TW_OK;
}

static tw_status try_cut(const selector *s, const tw_fusion *fusions, tw_selection *selection, score *total) {
    *selection = (tw_selection){ 0 };
    *total = (score){ 0 };
    memcpy(selection->fusions, fusions, sizeof selection->fusions);
    TW_TRY(tw_cut_graph(s->job, fusions, &selection->cut));
    TW_TRY(TW_NEW(s->arena, selection->pieces, selection->cut.piece_count));
    for (int i = 0; i < selection->cut.piece_count; i++) {
        tw_choice *choice;
        TW_TRY(TW_NEW(s->arena, choice, 1));
        *choice = (tw_choice){ selection->cut.pieces[i].problem, selection->cut.pieces[i].once };
        for (int solver = 0; choice->problem && solver < s->program->filter.solver_count; solver++)
            TW_TRY(consult(s, choice, solver, selection->cut.buffer_count));
        pick_best(choice, s->wanted, i);
        selection->pieces[i] = choice;
        if (choice->best && choice->problem) {
            TW_TRY(adopt_children(s, selection, choice->best));
            total->preference += choice->best->preference * choice->problem->product_count;
            total->last_resorts +=
                choice->best->solver->kind == TW_LAST_RESORT ? choice->problem->product_count : 0;
            total->seconds += choice->once ? 0 : choice->best->seconds;
        } else {
            total->unsolved +=
                choice->problem ? (int)tw_max(1, choice->problem->product_count) : TW_MAX_PRODUCTS + 1;
        }
        TW_TRY(add_step(s, selection, choice));
    }
    selection->seconds = total->seconds;
    return TW_OK;
}

static bool improves(score challenger, score holder, double least_gain_s) {
    if (challenger.unsolved != holder.unsolved)
        return challenger.unsolved < holder.unsolved;
    if (challenger.preference != holder.preference)
        return challenger.preference < holder.preference;
    return challenger.seconds < holder.seconds - least_gain_s;
}

static tw_status refuse(const tw_bound *bound, const tw_selection *selection) {
    const tw_choice *const *step = selection->steps;
    while ((*step)->best)
        step++;
    if (!(*step)->problem)
        return TW_FAIL(TW_UNSUPPORTED, "a kernel would need more than %d tensors", TW_MAX_TENSORS);
    tw_text text = { 0 };
    tw_text_put(&text, "no allowed solver can run ");
    tw_describe_sizes(&text, (*step)->problem);
    tw_text_put(&text, ", ");
    tw_describe_formula(&text, bound, (*step)->problem);
    for (const tw_objection *o = (*step)->objections; o < (*step)->objections + (*step)->objection_count; o++)
        if (o->is_listed)
            tw_text_printf(&text, "\n  %s: %s", o->solver->name, o->reason);
    for (const tw_option *o = (*step)->options; o && o < (*step)->options + (*step)->option_count; o++)
        if (o == (*step)->options || o->solver != o[-1].solver)
            tw_text_printf(&text, "\n  %s: does not offer the candidate that was asked for", o->solver->name);
    tw_set_error("%s", tw_text_string(&text));
    tw_text_free(&text);
    return TW_UNSUPPORTED;
}

/* Scores a cut in an arena of its own, so that memory does not grow with the number of cuts tried. */
static tw_status score_cut(const selector *s, const tw_fusion *fusions, score *total) {
    tw_arena scratch = { 0 };
    tw_bound bound = *s->job->bound;
    tw_job job = *s->job;
    bound.arena = &scratch;
    job.bound = &bound;
    const tw_status status =
        try_cut(&(selector){ s->program, &job, s->target, &scratch }, fusions, &(tw_selection){ 0 }, total);
    tw_arena_free(&scratch);
    if (status != TW_BAD_VALUE)
        return status;
    total->unsolved = INT_MAX; /* this cut is past a limit, but the one in hand is not */
    return TW_OK;
}

tw_status tw_follow(const tw_program *program, const tw_job *job, const tw_target *target,
                    const tw_fusion *fusions, const tw_filter *wanted, tw_selection *selection) {
    score total;
    TW_TRY(
        try_cut(&(selector){ program, job, target, job->bound->arena, wanted }, fusions, selection, &total));
    return total.unsolved ? refuse(job->bound, selection) : TW_OK;
}

/* Takes another cut around one product, if it takes under `margin` of that product's time. */
static tw_status reconsider(const selector *s, int product, tw_fusion looseness, double margin,
                            tw_fusion *fusions, tw_selection *selection, score *best) {
    const tw_fusion was = fusions[product];
    score other;
    fusions[product] = tw_with_looseness(was, looseness);
    TW_TRY(score_cut(s, fusions, &other));
    if (improves(other, *best, (1 - margin) * best->seconds / s->job->bound->product_count))
        return try_cut(s, fusions, selection, best);
    fusions[product] = was;
    return TW_OK;
}

static tw_status loosen(const selector *s, tw_fusion *fusions, tw_selection *selection, score *best) {
    for (tw_fusion looser = TW_UNPAIRED; looser <= TW_UNFUSED; looser++)
        for (int i = 0; i < s->job->bound->product_count; i++)
            if ((looser == TW_UNPAIRED ? selection->cut.paired : selection->cut.with_epilogue) >> i & 1)
                TW_TRY(reconsider(s, i, looser, CUT_MARGIN, fusions, selection, best));
    return TW_OK;
}

bool tw_may_reduce_products(const tw_program *program, const tw_target *target) {
    const tw_filter *filter = &program->filter;
    for (const tw_solver *solver = filter->solvers; solver < filter->solvers + filter->solver_count; solver++)
        if (solver->reduces_products && solver->device == target->kind)
            return true;
    return false;
}

static tw_status take_in_reductions(const selector *s, tw_fusion *fusions, tw_selection *selection,
                                    score *best) {
    for (int i = 0; i < s->job->bound->product_count; i++)
        if (selection->cut.reducible >> i & 1 && tw_may_reduce_products(s->program, s->target))
            TW_TRY(reconsider(s, i, TW_REDUCED, REDUCING_MARGIN, fusions, selection, best));
    return TW_OK;
}

static bool rescues(score challenger, score holder) {
    if (challenger.unsolved != holder.unsolved)
        return challenger.unsolved < holder.unsolved;
    return challenger.last_resorts < holder.last_resorts && challenger.preference < holder.preference;
}

/* Never for speed: the memory that quantising saves is what the user asked for. */
static tw_status write_out(const selector *s, uint64_t products, tw_fusion *fusions, tw_selection *selection,
                           score *best) {
    for (tw_fusion looseness = TW_FUSED; looseness <= TW_UNFUSED && products; looseness++) {
        for (int i = 0; i < s->job->bound->product_count; i++)
            fusions[i] = products >> i & 1 ? TW_WRITTEN_OUT + looseness : fusions[i];
        score other;
        TW_TRY(score_cut(s, fusions, &other));
        if (rescues(other, *best))
            return try_cut(s, fusions, selection, best);
    }
    memcpy(fusions, selection->fusions, sizeof selection->fusions);
    return TW_OK;
}

/* Starts from the cut that fuses every epilogue, and changes it around one product at a time. */
tw_status tw_select(const tw_program *program, const tw_job *job, const tw_target *target,
                    tw_selection *selection) {
    const selector s = { program, job, target, job->bound->arena };
    tw_fusion fusions[TW_MAX_PROGRAM_PRODUCTS] = { TW_FUSED };
    score best;
    TW_TRY(try_cut(&s, fusions, selection, &best));
    TW_TRY(loosen(&s, fusions, selection, &best));
    const uint64_t decoding = selection->cut.decoding;
    for (int i = 0; i < job->bound->product_count && (best.unsolved || best.last_resorts); i++)
        TW_TRY(write_out(&s, decoding & UINT64_C(1) << i, fusions, selection, &best));
    if (best.unsolved) /* a candidate that was asked for may exist only for a pair */
        TW_TRY(write_out(&s, selection->cut.decoding, fusions, selection, &best));
    if (selection->cut.decoding != decoding)
        TW_TRY(loosen(&s, fusions, selection, &best));
    TW_TRY(take_in_reductions(&s, fusions, selection, &best));
    return best.unsolved ? refuse(job->bound, selection) : TW_OK;
}
