#include "blas_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "show.h"

enum { MOST_LINES = 20 };

typedef struct {
    call_shape shape;
    int64_t calls;
    double seconds;
} line;

/* A copy, since a process that the program has left behind may still be counting. */
typedef struct {
    int count;
    line total, overflow, lines[TALLY_ROWS];
} summary;

static line line_of(const tally_row *row) {
    const int64_t calls = row->calls;
    return (line){ row->shape, calls, 1e-9 * (double)row->nanoseconds };
}

static void add_line(line *sum, const line *more) {
    sum->calls += more->calls;
    sum->seconds += more->seconds;
}

static int longest_first(const void *a, const void *b) {
    const double first = ((const line *)a)->seconds, second = ((const line *)b)->seconds;
    return (first < second) - (first > second);
}

static void summarise(const tally *counts, summary *s) {
    s->total = s->overflow = line_of(&counts->overflow);
    for (const tally_row *row = counts->rows; row < counts->rows + TALLY_ROWS; row++)
        if (row->calls > 0) {
            s->lines[s->count] = line_of(row);
            add_line(&s->total, &s->lines[s->count++]);
        }
    qsort(s->lines, (size_t)s->count, sizeof(line), longest_first);
}

static shown show_routine(const call_shape *shape) {
    shown s;
    snprintf(s.text, sizeof s.text, "%c%s", letter_of_type(shape->type), name_of_routine(shape->routine));
    return s;
}

static shown show_size(int64_t size, const char *if_absent) {
    shown s;
    if (size == TW_NONE)
        snprintf(s.text, sizeof s.text, "%s", if_absent);
    else
        snprintf(s.text, sizeof s.text, "%" PRId64, size);
    return s;
}

static const char *order_of(const call_shape *shape) { return shape->is_row_major ? "row" : "column"; }

static double flops_per_s(const line *l) {
    const double m = (double)l->shape.m, n = (double)l->shape.n, k = (double)l->shape.k;
    const double each = l->shape.routine == GEMM   ? 2 * m * n * k
                        : l->shape.routine == GEMV ? 2 * m * n
                                                   : n * (n + 1) * k;
    return l->seconds > 0 ? each * (double)l->calls / l->seconds : 0;
}

static void print_json(const summary *s, int64_t programs, tw_text *out) {
    tw_text_printf(out,
                   "{\"programs\": %" PRId64 ", \"calls\": %" PRId64 ", \"seconds\": %.9f, "
                   "\"unlisted_calls\": %" PRId64 ", \"shapes\": [",
                   programs, s->total.calls, s->total.seconds, s->overflow.calls);
    for (const line *l = s->lines; l < s->lines + s->count; l++)
        tw_text_printf(
            out,
            "%s{\"routine\": \"%s\", \"order\": \"%s\", \"flags\": \"%.2s\", \"m\": %s, \"n\": %s, "
            "\"k\": %s, \"calls\": %" PRId64 ", \"seconds\": %.9f, \"flops_per_s\": %.6g}",
            l > s->lines ? ", " : "", show_routine(&l->shape).text, order_of(&l->shape), l->shape.flags,
            show_size(l->shape.m, "null").text, show_size(l->shape.n, "null").text,
            show_size(l->shape.k, "null").text, l->calls, l->seconds, flops_per_s(l));
    tw_text_put(out, "]}\n");
}

static void print_table(const summary *s, tw_text *out) {
    tw_text_printf(out, "tilewright: %" PRId64 " BLAS call%s took %s\n", s->total.calls,
                   s->total.calls == 1 ? "" : "s", show_seconds(s->total.seconds).text);
    tw_text_printf(out, "%-7s %-6s %-5s %7s %7s %7s %9s %10s %16s\n", "routine", "order", "flags", "m", "n",
                   "k", "calls", "time", "speed");
    const int listed = (int)tw_min(s->count, MOST_LINES);
    for (const line *l = s->lines; l < s->lines + listed; l++)
        tw_text_printf(out, "%-7s %-6s %-5.2s %7s %7s %7s %9" PRId64 " %10s %16s\n",
                       show_routine(&l->shape).text, order_of(&l->shape), l->shape.flags,
                       show_size(l->shape.m, "").text, show_size(l->shape.n, "").text,
                       show_size(l->shape.k, "").text, l->calls, show_seconds(l->seconds).text,
                       show_speed(flops_per_s(l)).text);
    line rest = s->overflow;
    for (int i = listed; i < s->count; i++)
        add_line(&rest, &s->lines[i]);
    if (rest.calls)
        tw_text_printf(out, "%-44s %9" PRId64 " %10s\n", "other shapes", rest.calls,
                       show_seconds(rest.seconds).text);
}

static void explain_silence(int64_t programs, tw_text *out) {
    tw_text_put(out, "tilewright: no BLAS calls were intercepted. ");
    if (programs == 0)
        tw_text_put(out,
                    "The library was never loaded: the program may be linked statically, be set-user-ID, "
                    "or be for another architecture.\n");
    else
        tw_text_put(out, "The library was loaded, but takes only gemm, gemv and syrk, of f32 and f64. The "
                         "program may use none of these, have its BLAS linked in, look it up with dlsym, or "
                         "clear the environment of its children.\n");
}

tw_status report_blas_calls(const tally *counts, bool as_json, tw_text *out) {
    summary *s = calloc(1, sizeof *s);
    if (!s)
        return TW_OUT_OF_MEMORY();
    summarise(counts, s);
    if (as_json)
        print_json(s, counts->programs, out);
    else if (s->total.calls)
        print_table(s, out);
    else
        explain_silence(counts->programs, out);
    free(s);
    return tw_text_status(out);
}
