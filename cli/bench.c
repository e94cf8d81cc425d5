/* bench: one solver's report on one call, or else a contest on each call of a series. */
#include <string.h>
#include <strings.h>

#include "commands.h"
#include "profile.h"
#include "save.h"
#include "standings.h"

#define CONTEST_OPTIONS (OPTION(SOLVERS) | OPTION(ALL) | OPTION(CSV) | OPTION(PLOT))

typedef struct {
    tw_text *out;
    tw_arena arena;
    int count, replayed;
    contest *contests; /* by call */
} tournament;

static tw_status check_request(const request *r) {
    if (r->given & OPTION(JSON) && r->given & OPTION(CSV))
        return TW_FAIL(TW_BAD_VALUE, "--json and --csv both print to standard output: give one of them");
    if (r->trace)
        TW_TRY(check_destination(r->trace));
    if (!r->plot)
        return TW_OK;
    const char *dot = strrchr(r->plot, '.');
    if (!dot || strcasecmp(dot, ".svg") != 0)
        return TW_FAIL(TW_BAD_VALUE, "cannot write %s: a plot's name must end in .svg", r->plot);
    return check_destination(r->plot);
}

/* A table is printed as each contest ends, since a series can take minutes. */
static tw_status add_contest(call *c, void *argument) {
    tournament *t = argument;
    contest held;
    TW_TRY(hold_contest(c, &t->arena, &held));
    TW_TRY(TW_GROW(&t->arena, t->contests, t->count));
    t->contests[t->count++] = held;
    if (c->request->given & (OPTION(JSON) | OPTION(CSV)))
        return TW_OK;
    tw_text_put(t->out, t->count > 1 ? "\n" : "");
    print_contest_table(t->out, &held);
    return flush_output(t->out);
}

static tw_status save_plot(const tournament *t, const char *path) {
    tw_text svg = { 0 };
    print_contests_plot(&svg, t->contests, t->count);
    const tw_status status = svg.failed ? TW_OUT_OF_MEMORY() : save_text(path, svg.data);
    tw_text_free(&svg);
    return status;
}

/* An objection is no failure, so long as something ran. */
static tw_status sum_up(const tournament *t) {
    const contender *objector = NULL;
    bool has_run = false;
    for (const contest *held = t->contests; held < t->contests + t->count; held++)
        for (const contender *one = held->contenders; one < held->contenders + held->count; one++) {
            if (one->standing == WRONG || one->standing == FAILED)
                return TW_FAIL(TW_FAILED, "%s %s on %s: %s", one->name,
                               one->standing == WRONG ? "is wrong" : "failed", held->label, one->reason);
            has_run |= was_timed(one);
            objector = objector ? objector : one;
        }
    return has_run || !objector ? TW_OK : TW_FAIL(TW_UNSUPPORTED, "nothing ran: %s", objector->reason);
}

static tw_status replay_next(call *c, void *argument) {
    tournament *t = argument;
    return replay_contest(c, &t->contests[t->replayed++]);
}

/* The profiler's events would slow the timed calls, so it watches a few more afterwards. */
static tw_status profile_replay(const series *s, tournament *t) {
    if (!wants_profile(s->request))
        return TW_OK;
    TW_TRY(begin_profile(s->request));
    return end_profile(s->request, for_each_call(s, replay_next, t), t->out);
}

/* What was measured before a failure is still printed. */
static tw_status hold_tournament(const series *s, tournament *t) {
    const request *r = s->request;
    const tw_status status = for_each_call(s, add_contest, t);
    if (t->count && r->given & OPTION(JSON))
        print_contests_json(t->out, t->contests, t->count);
    if (t->count && r->given & OPTION(CSV))
        print_contests_csv(t->out, t->contests, t->count);
    TW_TRY(status);
    if (r->plot)
        TW_TRY(save_plot(t, r->plot));
    TW_TRY(profile_replay(s, t));
    return sum_up(t);
}

static tw_status bench_and_profile(const series *s, tw_text *out) {
    contender only = { .solver = s->request->options.solver };
    TW_TRY(report_each(s, bench_alone, out));
    return profile_replay(s, &(tournament){ out, .contests = &(contest){ .count = 1, .contenders = &only } });
}

tw_status bench_command(const series *s, tw_text *out) {
    const request *r = s->request;
    TW_TRY(check_request(r));
    if (is_lone_call(s) && r->solver_count <= 1 && !(r->given & CONTEST_OPTIONS))
        return bench_and_profile(s, out);
    tournament t = { out };
    const tw_status status = hold_tournament(s, &t);
    tw_arena_free(&t.arena);
    return status;
}
