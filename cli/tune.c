/* tune: the library searches, and this shows its progress and its report. No tensor is given any data. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "formats/scan.h"
#include "show.h"

#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 20, NAME_WIDTH = 46 }; /* the whole fits 80 columns, since a wrapped line is not erased */

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int signal_number) { is_interrupted = true; }

static void erase_bar(void) {
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
}

static void print_notice_over_bar(const char *message) {
    erase_bar();
    print_notice(message);
}

static int show_progress(void *argument, int done, int total, const char *candidate) {
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', (size_t)tw_min(BAR_WIDTH, BAR_WIDTH * done / total));
    if (isatty(STDERR_FILENO))
        fprintf(stderr, ERASE_LINE "[%-*s] %d/%d %.*s", BAR_WIDTH, bar, done + 1, total, NAME_WIDTH,
                candidate);
    return is_interrupted;
}

/* What the report and each of its trials have in common, and what either adds. */
typedef struct {
    const char *name, *cuts, *kernels, *problem, *outcome, *basis, *file;
    double seconds, estimate_s, spent_s;
} finding;

static void scan_member(scanner *s, const char *key, tw_arena *arena, finding *f) {
    const struct {
        const char *key, **text;
        double *number;
    } members[] = {
        { "name", &f->name },
        { "cuts", &f->cuts },
        { "kernels", &f->kernels },
        { "problem", &f->problem },
        { "outcome", &f->outcome },
        { "basis", &f->basis },
        { "file", &f->file },
        { "seconds", NULL, &f->seconds },
        { "estimate_s", NULL, &f->estimate_s },
        { "spent_s", NULL, &f->spent_s },
    };
    int i = 0;
    while (i < TW_COUNT(members) && strcmp(key, members[i].key) != 0)
        i++;
    if (i == TW_COUNT(members))
        scan_skip(s);
    else if (members[i].text)
        *members[i].text = scan_kept_string(s, arena);
    else if (!scan_accept(s, "null"))
        *members[i].number = scan_real(s);
}

static void print_trials(scanner *s, tw_arena *arena, tw_text *out) {
    scan_open(s, "[");
    for (int i = 0; scan_more(s, "]"); i++) {
        finding trial = { "", "" };
        for (scan_open(s, "{"); scan_more(s, "}");)
            scan_member(s, scan_key(s), arena, &trial);
        if (s->failed)
            return;
        if (i == 0)
            tw_text_printf(out, "%10s %10s  %-4s  %s\n", "measured", "estimated", "cuts", "candidate");
        tw_text_printf(
            out, "%10s %10s  %-4s  %s%s\n", trial.problem ? "out" : show_seconds(trial.seconds).text,
            show_seconds(trial.estimate_s).text, trial.cuts, trial.name, i ? "" : " (the default)");
        if (trial.problem)
            tw_text_printf(out, "%29s%s\n", "", trial.problem);
    }
}

static void print_outcome(const finding *f, tw_text *out) {
    if (strcmp(f->outcome, "too small") == 0) {
        tw_text_printf(out, "outcome: too small, at an estimated %s; --min-us 0 tunes it anyway\n",
                       show_seconds(f->seconds).text);
        return;
    }
    tw_text_printf(out, "outcome: %s, after %s\n", f->outcome, show_seconds(f->spent_s).text);
    tw_text_printf(out, "%s: %s, at %s\n", f->basis, f->kernels, show_seconds(f->seconds).text);
    tw_text_printf(out, "file: %s\n", *f->file ? f->file : "none, so the choice is not saved");
}

static tw_status print_tuning(const char *json, tw_arena *arena, tw_text *out) {
    scanner s = { json, json + strlen(json) };
    finding whole = { .kernels = "", .outcome = "", .basis = "", .file = "" };
    for (scan_open(&s, "{"); scan_more(&s, "}");) {
        const char *key = scan_key(&s);
        if (strcmp(key, "trials") == 0)
            print_trials(&s, arena, out);
        else
            scan_member(&s, key, arena, &whole);
    }
    TW_TRY(scan_finish(&s, json, "the tuner's report"));
    print_outcome(&whole, out);
    return TW_OK;
}

static tw_status stop_if_interrupted(void) {
    return is_interrupted ? TW_FAIL(TW_FAILED, "interrupted: the choices saved so far are kept") : TW_OK;
}

static tw_status tune_call(call *c, tw_text *out) {
    const invocation *v = &c->on_device;
    tw_tune_options options = c->request->tuning;
    options.progress = show_progress;
    char *report = NULL;
    TW_TRY(stop_if_interrupted());
    tw_status status =
        tw_tune(v->program, v->inputs, v->input_count, v->outputs, v->output_count, &options, &report);
    erase_bar();
    if (status == TW_OK && c->request->given & OPTION(JSON))
        tw_text_put(out, report);
    else if (status == TW_OK)
        status = print_tuning(report, &c->arena, out);
    tw_free(report);
    return status == TW_OK ? stop_if_interrupted() : status;
}

/* The first Ctrl-C ends the search, and a second ends the process as usual. */
tw_status tune_command(const series *s, tw_text *out) {
    struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    tw_listen(print_notice_over_bar);
    return report_each(s, tune_call, out);
}
