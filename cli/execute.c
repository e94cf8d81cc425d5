/* run, and bench with one solver on one call. */
#include "commands.h"
#include "profile.h"
#include "report.h"

static bool wants_check(const call *c) { return c->request->given & OPTION(CHECK); }

/* Files are replaced last of all, once nothing else can fail. */
static tw_status run_into(call *c, output_files *outputs, tw_text *out) {
    verdict v = { .passed = true };
    TW_TRY(choose_outputs(c, outputs));
    TW_TRY(load_call(c));
    TW_TRY(invoke(&c->on_device));
    TW_TRY(fetch_results(c));
    if (wants_check(c))
        TW_TRY(check_results(c, &v));
    if (v.passed)
        TW_TRY(write_outputs(c, outputs));
    TW_TRY(print_report(out, &(outcome){ c, outputs, .verdict = wants_check(c) ? &v : NULL }));
    TW_TRY(flush_output(out));
    return v.passed ? publish_outputs(outputs) : fail_with_mismatch(c, &v);
}

static tw_status run_call(call *c, tw_text *out) {
    output_files outputs = { 0 };
    const tw_status status = run_into(c, &outputs, out);
    discard_outputs(&outputs);
    return status;
}

tw_status run_command(const series *s, tw_text *out) {
    if (s->request->output_count && !is_lone_call(s))
        return TW_FAIL(TW_BAD_VALUE, "-o takes the results of one call, and not of a range or a workload");
    TW_TRY(begin_profile(s->request));
    return end_profile(s->request, report_each(s, run_call, out), out);
}

/* The check comes after the timing, so that it sees what repeated calls leave behind. */
tw_status bench_alone(call *c, tw_text *out) {
    timing t;
    verdict v = { .passed = true };
    TW_TRY(load_call(c));
    TW_TRY(time_call(c, &t));
    if (wants_check(c)) {
        TW_TRY(fetch_results(c));
        TW_TRY(check_results(c, &v));
    }
    TW_TRY(print_report(out, &(outcome){ c, .timing = &t, .verdict = wants_check(c) ? &v : NULL }));
    return v.passed ? TW_OK : fail_with_mismatch(c, &v);
}
