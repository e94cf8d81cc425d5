#include "standings.h"

#include <stdio.h>
#include <string.h>

const char *const standing_names[FAILED + 1] = {
    [CORRECT] = "correct",   [TRUSTED] = "trusted", [WRONG] = "wrong",
    [OBJECTED] = "objected", [FAILED] = "failed",
};

shown show_ratio(const contest *t, const contender *one) {
    const contender *first = t->contenders;
    while (!was_timed(first))
        first++;
    shown s = { "" };
    if (one != first && one->ratio > 0)
        snprintf(s.text, sizeof s.text, "%.2fx %s", one->ratio < 1 ? 1 / one->ratio : one->ratio,
                 one->ratio < 1 ? "faster" : "slower");
    return s;
}

static void print_reason(tw_text *out, const char *reason) {
    for (size_t length; *reason; reason += length + (reason[length] == '\n')) {
        length = strcspn(reason, "\n");
        tw_text_printf(out, "%14s%.*s\n", "", (int)length, reason);
    }
}

static void print_row(tw_text *out, const contest *t, const contender *one) {
    const shown blank = { "" };
    const bool is_timed = was_timed(one);
    tw_text_printf(out, "  %-8s %10s %16s %15s  %s",
                   one->standing == WRONG ? "WRONG" : standing_names[one->standing],
                   (is_timed ? show_seconds(one->timing.median_s) : blank).text,
                   (one->flops_per_s > 0 ? show_speed(one->flops_per_s) : blank).text,
                   (is_timed ? show_ratio(t, one) : blank).text, one->name);
    if (!strstr(one->name, one->ran))
        tw_text_printf(out, " (%s)", one->ran);
    tw_text_put(out, "\n");
    print_reason(out, one->reason);
}

void print_contest_table(tw_text *out, const contest *t) {
    tw_text_printf(out, "%s on %s%s%s\n", t->label, t->device, *t->oracle ? ", checked against " : "",
                   t->oracle);
    tw_text_printf(out, "  %-8s %10s %16s %15s  %s\n", "result", "median", "speed", "than the first",
                   "solver");
    for (int i = 0; i < t->count; i++)
        print_row(out, t, &t->contenders[i]);
}

static void json_member(tw_text *out, const char *before, const char *key, const char *text) {
    tw_text_printf(out, "%s\"%s\": ", before, key);
    tw_text_json_string(out, text);
}

static void json_contender(tw_text *out, const contender *one) {
    const timing *t = &one->timing;
    json_member(out, "{", "name", one->name);
    json_member(out, ", ", "result", standing_names[one->standing]);
    if (*one->reason)
        json_member(out, ", ", "reason", one->reason);
    if (was_timed(one)) {
        json_member(out, ", ", "solver", one->ran);
        tw_text_printf(out,
                       ", \"median_s\": %.6g, \"fastest_s\": %.6g, \"slowest_s\": %.6g, \"first_s\": %.6g, "
                       "\"batches\": %d, \"calls_per_batch\": %d, \"flops_per_s\": %.6g, \"ratio\": %.6g",
                       t->median_s, t->fastest_s, t->slowest_s, t->first_s, t->batches, t->calls_per_batch,
                       one->flops_per_s, one->ratio);
    }
    tw_text_put(out, "}");
}

void print_contests_json(tw_text *out, const contest *contests, int count) {
    tw_text_put(out, "{\"calls\": [");
    for (int at = 0; at < count; at++) {
        const contest *t = &contests[at];
        json_member(out, at ? ",\n {" : "\n {", "label", t->label);
        json_member(out, ", ", "device", t->device);
        json_member(out, ", ", "checked_against", t->oracle);
        tw_text_put(out, ", \"contenders\": [");
        for (int i = 0; i < t->count; i++) {
            tw_text_put(out, i ? ",\n  " : "\n  ");
            json_contender(out, &t->contenders[i]);
        }
        tw_text_put(out, "]}");
    }
    tw_text_put(out, "]}\n");
}

/* A spreadsheet takes a cell that starts as a formula does for one, even in quotes, but not after a '. */
static void csv_text(tw_text *out, const char *text, char separator) {
    const char first = text[strspn(text, " \t\r\n")];
    tw_text_put(out, first && strchr("=+-@", first) ? "\"'" : "\"");
    for (; *text; text++)
        tw_text_append(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    tw_text_printf(out, "\"%c", separator);
}

static void csv_row(tw_text *out, const contest *t, const contender *one) {
    const char *const texts[] = { t->label, t->device, one->name, one->ran, standing_names[one->standing],
                                  t->oracle };
    for (int i = 0; i < TW_COUNT(texts); i++)
        csv_text(out, texts[i], ',');
    if (was_timed(one))
        tw_text_printf(out, "%.6g,%.6g,%.6g,%.6g,%.6g,", one->timing.median_s, one->timing.fastest_s,
                       one->timing.slowest_s, one->flops_per_s, one->ratio);
    else
        tw_text_put(out, ",,,,,");
    csv_text(out, one->reason, '\n');
}

void print_contests_csv(tw_text *out, const contest *contests, int count) {
    tw_text_put(out, "label,device,name,solver,result,checked_against,"
                     "median_s,fastest_s,slowest_s,flops_per_s,ratio,reason\n");
    for (int at = 0; at < count; at++)
        for (int i = 0; i < contests[at].count; i++)
            csv_row(out, &contests[at], &contests[at].contenders[i]);
}
