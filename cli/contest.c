#include "contest.h"

#include <string.h>

#include "api/backends.h"
#include "base/clock.h"
#include "check.h"
#include "kernels.h"

#define SECONDS_EACH 0.5 /* slow calls get fewer rounds */

enum { ROUNDS = 15, REPLAYS = 10 };

typedef struct {
    call *call;
    tw_arena *arena;
    contest *contest;
    invocation *invocations; /* by contender */
    bool uses_reference;
    oracle oracle;
} referee;

static tw_status keep(tw_arena *arena, const char *text, const char **kept) {
    *kept = tw_arena_copy(arena, text, strlen(text) + 1);
    return *kept ? TW_OK : TW_OUT_OF_MEMORY();
}

static tw_status enter(const referee *r, const char *name, const char *solver) {
    contender one = { .ran = "", .reason = "" };
    TW_TRY(keep(r->arena, name, &one.name));
    TW_TRY(keep(r->arena, solver, &one.solver));
    TW_TRY(TW_GROW(r->arena, r->contest->contenders, r->contest->count));
    r->contest->contenders[r->contest->count++] = one;
    return TW_OK;
}

static tw_status enter_option(const referee *r, solver_option option) {
    if (!option.is_several)
        return enter(r, option.text, option.text);
    char *list = tw_arena_copy(&r->call->arena, option.text, strlen(option.text) + 1), *rest;
    if (!list)
        return TW_OUT_OF_MEMORY();
    for (const char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        TW_TRY(enter(r, name, name));
    return TW_OK;
}

static bool has_entered(const contest *t, const char *name) {
    for (int i = 0; i < t->count; i++)
        if (strcmp(t->contenders[i].name, name) == 0)
            return true;
    return false;
}

/* Where there are other products, which a candidate may not suit, the list that it came from backs it up.
 * The reference solver is too slow to enter unless it is the list's own choice. */
static tw_status enter_candidates(const referee *r, const kernels *k, const char *list) {
    for (int i = 0; i < k->candidate_count; i++) {
        const char *name = k->candidates[i], *solver;
        if (has_entered(r->contest, name) || (i > 0 && strncmp(name, "reference", strlen("reference")) == 0))
            continue;
        tw_text text = { 0 };
        tw_text_put(&text, name);
        if (k->with_products > 1)
            tw_text_printf(&text, ",%s", list);
        TW_TRY(tw_text_keep(&text, &r->call->arena, &solver));
        TW_TRY(enter(r, name, solver));
    }
    return TW_OK;
}

/* A list that objects has no candidates, and will say why when its own turn comes. */
static tw_status expand(const referee *r, const char *list) {
    invocation v = { 0 };
    kernels k = { 0 };
    tw_status status = compile_rival(r->call, list, &v);
    if (status == TW_OK && find_kernels(&v, &k) == TW_OK)
        status = enter_candidates(r, &k, list);
    free_kernels(&k);
    tw_program_free(v.program);
    return status;
}

static tw_status enter_all(const referee *r) {
    const request *asked = r->call->request;
    for (int i = 0; i < asked->solver_count; i++)
        TW_TRY(enter_option(r, asked->solvers[i]));
    if (r->contest->count == 0)
        TW_TRY(enter(r, "auto", "auto"));
    for (int i = 0, named = r->contest->count; i < named && asked->given & OPTION(ALL); i++)
        TW_TRY(expand(r, r->contest->contenders[i].solver));
    return TW_OK;
}

/* Bad input is nobody's standing, and ends the contest. */
static tw_status rule_out(const referee *r, contender *one, tw_status status) {
    if (status == TW_OK || status == TW_BAD_VALUE || status == TW_BAD_TYPE || status == TW_BAD_INDEX)
        return status;
    one->standing = status == TW_UNSUPPORTED || status == TW_UNAVAILABLE ? OBJECTED : FAILED;
    return keep(r->arena, tw_last_error(), &one->reason);
}

static tw_status try_out(const referee *r, contender *one, const invocation *v) {
    TW_TRY(begin_timing(r->call, v, &one->timing));
    TW_TRY(spoil_results(r->call));
    TW_TRY(invoke(v));
    return fetch_results(r->call);
}

static tw_status judge(referee *r, contender *one, const invocation *v) {
    if (!*r->contest->oracle) {
        r->oracle.rival = r->uses_reference ? NULL : one->solver;
        r->contest->oracle = r->uses_reference ? "reference" : one->name;
        one->standing = r->uses_reference ? CORRECT : TRUSTED;
        TW_TRY(consult_oracle(r->call, &r->oracle));
    }
    verdict found;
    TW_TRY(judge_results(r->call, v, &r->oracle, &found));
    if (found.passed)
        return TW_OK;
    one->standing = WRONG;
    fail_with_mismatch(r->call, &found);
    return keep(r->arena, tw_last_error(), &one->reason);
}

/* Every other round runs backwards, so that a drift in the machine's speed favours no place in the order. */
static tw_status race(const referee *r) {
    const int count = r->contest->count;
    const double deadline_s = tw_now_s() + SECONDS_EACH * count;
    for (int round = 0; round < ROUNDS && (round < FEWEST_BATCHES || tw_now_s() < deadline_s); round++)
        for (int turn = 0; turn < count; turn++) {
            const int i = round % 2 ? count - 1 - turn : turn;
            contender *one = &r->contest->contenders[i];
            if (was_timed(one))
                TW_TRY(rule_out(r, one, add_batch(r->call, &r->invocations[i], &one->timing)));
        }
    return TW_OK;
}

static tw_status score(const referee *r, contender *one, const invocation *v, double first_s) {
    kernels k = { 0 };
    tw_status status = find_kernels(v, &k);
    if (status == TW_OK)
        status = keep(r->arena, tw_text_string(&k.solvers), &one->ran);
    one->flops_per_s = one->timing.median_s > 0 ? k.flops / one->timing.median_s : 0;
    one->ratio = first_s > 0 ? one->timing.median_s / first_s : 1;
    free_kernels(&k);
    return status;
}

static tw_status compete(referee *r) {
    const int count = r->contest->count;
    contender *all = r->contest->contenders;
    for (int i = 0; i < count; i++)
        TW_TRY(compile_rival(r->call, all[i].solver, &r->invocations[i]));
    for (int i = 0; i < count; i++) {
        TW_TRY(rule_out(r, &all[i], try_out(r, &all[i], &r->invocations[i])));
        if (was_timed(&all[i]))
            TW_TRY(judge(r, &all[i], &r->invocations[i]));
    }
    TW_TRY(race(r));
    const contender *first = NULL;
    for (int i = 0; i < count; i++)
        if (was_timed(&all[i])) {
            first = first ? first : &all[i];
            TW_TRY(score(r, &all[i], &r->invocations[i], first->timing.median_s));
        }
    return TW_OK;
}

tw_status hold_contest(call *c, tw_arena *arena, contest *result) {
    referee r = { c, arena, result };
    *result = (contest){ .oracle = "" };
    TW_TRY(keep(arena, c->label, &result->label));
    TW_TRY(keep(arena, tw_name_device(c->request->device).text, &result->device));
    TW_TRY(load_call(c));
    TW_TRY(is_reference_affordable(c, &r.uses_reference));
    r.uses_reference |= (c->request->given & OPTION(CHECK)) != 0;
    TW_TRY(enter_all(&r));
    TW_TRY(TW_NEW(&c->arena, r.invocations, result->count));
    const tw_status status = compete(&r);
    for (int i = 0; i < result->count; i++)
        tw_program_free(r.invocations[i].program);
    return status;
}

static tw_status replay(call *c, const char *solver) {
    invocation v = { 0 };
    tw_status status = compile_rival(c, solver, &v);
    for (int i = 0; status == TW_OK && i < REPLAYS; i++)
        status = invoke(&v);
    if (status == TW_OK)
        status = c->device->finish(c->device, NULL);
    tw_program_free(v.program);
    return status;
}

tw_status replay_contest(call *c, const contest *held) {
    TW_TRY(load_call(c));
    for (int i = 0; i < held->count; i++)
        if (was_timed(&held->contenders[i]))
            TW_TRY(replay(c, held->contenders[i].solver));
    return TW_OK;
}
