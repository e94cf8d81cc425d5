#include "series.h"

#include <string.h>

#include "commands.h"
#include "range.h"
#include "workload.h"

typedef struct {
    tw_status (*visit)(call *, void *argument);
    void *argument;
} visitor;

static tw_status add_sweep(series *s, sweep w) {
    TW_TRY(count_steps(&w.request, &w.steps));
    TW_TRY(TW_GROW(&s->arena, s->sweeps, s->sweep_count));
    s->sweeps[s->sweep_count++] = w;
    s->call_count += tw_max(w.steps, 1);
    return s->call_count <= MAX_CALLS ? TW_OK : TW_FAIL(TW_BAD_VALUE, "the workload has over 2^20 calls");
}

/* A line's options replace the command line's. */
static tw_status add_line(series *s, const workload_line *line) {
    sweep w = { *s->request, line->label, line->number };
    w.request.program = NULL;
    w.request.solver_count = 0;
    TW_TRY(parse_request(line->words, CALL_OPTIONS, &w.request));
    if (!w.request.program)
        return TW_FAIL(TW_BAD_VALUE, "there is no program");
    if (w.request.solver_count == 0)
        w.request.solver_count = s->request->solver_count;
    return add_sweep(s, w);
}

static tw_status add_workload(series *s) {
    workload_line *lines = NULL;
    int count;
    TW_TRY(read_workload(s->workload, &s->arena, &lines, &count));
    for (int i = 0; i < count; i++)
        TW_TRY(blame_line(s->workload, lines[i].number, add_line(s, &lines[i])));
    return TW_OK;
}

/* No program ends in ".txt", so a lone word that does needs no --workload. */
static bool names_workload(const request *r) {
    const char *dot = strrchr(r->program, '.');
    return r->input_count == 0 && dot && strcmp(dot, ".txt") == 0;
}

static tw_status do_nothing(call *c, void *argument) { return TW_OK; }

tw_status read_series(series *s) {
    const request *r = s->request;
    if (r->workload && r->program)
        return TW_FAIL(TW_BAD_VALUE, "--workload takes the place of a program, but '%s' is given too",
                       r->program);
    s->workload = r->program && names_workload(r) ? r->program : r->workload;
    TW_TRY(s->workload ? add_workload(s) : add_sweep(s, (sweep){ *r, "" }));
    return is_lone_call(s) ? TW_OK : for_each_call(s, do_nothing, NULL);
}

void free_series(series *s) { tw_arena_free(&s->arena); }

/* The line's label and the inputs that vary; or with no label, the whole call. */
static tw_status label_call(call *c, const sweep *w) {
    tw_text label = { 0 };
    if (*w->label)
        tw_text_put(&label, w->label);
    else
        tw_text_shell_word(&label, c->request->program, true);
    for (int i = 0; i < c->request->input_count; i++)
        if (!*w->label || has_range(w->request.inputs[i])) {
            tw_text_put(&label, " ");
            tw_text_shell_word(&label, c->request->inputs[i], false);
        }
    return tw_text_keep(&label, &c->arena, &c->label);
}

static tw_status describe_step(call *c, request *r, const sweep *w, int64_t step) {
    for (int i = 0; w->steps && i < r->input_count; i++) {
        tw_text text = { 0 };
        print_step(&text, w->request.inputs[i], step);
        TW_TRY(tw_text_keep(&text, &c->arena, &r->inputs[i]));
    }
    TW_TRY(label_call(c, w));
    return describe_call(c);
}

static tw_status visit_step(const sweep *w, int64_t step, visitor v) {
    request r = w->request;
    call c = { &r };
    tw_status status = describe_step(&c, &r, w, step);
    if (status == TW_OK)
        status = v.visit(&c, v.argument);
    if (status != TW_OK && w->steps && c.label)
        tw_set_error("%s: %s", c.label, tw_last_error());
    free_call(&c);
    return status;
}

tw_status for_each_call(const series *s, tw_status (*visit)(call *, void *argument), void *argument) {
    for (const sweep *w = s->sweeps; w < s->sweeps + s->sweep_count; w++)
        for (int64_t step = 0; step < tw_max(w->steps, 1); step++) {
            const tw_status status = visit_step(w, step, (visitor){ visit, argument });
            TW_TRY(s->workload ? blame_line(s->workload, w->line, status) : status);
        }
    return TW_OK;
}

typedef struct {
    tw_status (*report)(call *, tw_text *out);
    tw_text *out;
    int64_t done;
} reporter;

static tw_status report_plainly(call *c, void *argument) {
    const reporter *r = argument;
    return r->report(c, r->out);
}

static tw_status report_under_heading(call *c, void *argument) {
    reporter *r = argument;
    tw_text_printf(r->out, "%s== %s\n", r->done++ ? "\n" : "", c->label);
    TW_TRY(flush_output(r->out));
    TW_TRY(r->report(c, r->out));
    return flush_output(r->out);
}

/* A call that fails before it has a report gets null, so that the whole is still JSON. */
static tw_status report_as_member(call *c, void *argument) {
    reporter *r = argument;
    tw_text_printf(r->out, "%s\n{\"label\": ", r->done++ ? "," : "");
    tw_text_json_string(r->out, c->label);
    tw_text_put(r->out, ", \"report\": ");
    const size_t length_before = r->out->length;
    const tw_status status = r->report(c, r->out);
    tw_text_put(r->out, r->out->length == length_before ? "null}" : "}");
    return status == TW_OK ? flush_output(r->out) : status;
}

tw_status report_each(const series *s, tw_status (*report)(call *, tw_text *out), tw_text *out) {
    reporter r = { report, out };
    if (is_lone_call(s))
        return for_each_call(s, report_plainly, &r);
    if (!(s->request->given & OPTION(JSON)))
        return for_each_call(s, report_under_heading, &r);
    tw_text_put(out, "{\"calls\": [");
    const tw_status status = for_each_call(s, report_as_member, &r);
    tw_text_put(out, "]}\n");
    return status;
}
