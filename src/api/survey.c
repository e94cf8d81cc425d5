/* What can be done with a call's description alone, without its data: explaining, tuning and building ahead.
 */
#include <math.h>

#include "api/backends.h"
#include "api/call.h"
#include "plan/compile.h"
#include "plan/explain.h"
#include "plan/tune.h"

/* The named target, or else that of the call's own device. */
static tw_status bind_for_target(tw_call *c, const tw_program *program, const tw_arguments *arguments,
                                 const char *name, tw_target *target) {
    TW_TRY(tw_check_arguments(program, arguments));
    TW_TRY(tw_bind_call(c, program, arguments));
    if (name) {
        TW_TRY(tw_describe_target(name, target));
    } else {
        tw_device *device;
        TW_TRY(tw_open_device(c->device, &device));
        *target = device->target;
    }
    *target = tw_limit_target(program, target);
    c->job.kind = target->kind;
    c->job.alignment = target->alignment;
    return TW_OK;
}

tw_status tw_explain(tw_program *program, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                     int output_count, const char *target, tw_explain_format format, char **text) {
    if (!text)
        return TW_FAIL(TW_BAD_VALUE, "text is NULL");
    *text = NULL;
    if ((unsigned)format > TW_EXPLAIN_COMPILER)
        return TW_FAIL(TW_BAD_VALUE, "format is %d, which is no tw_explain_format", (int)format);
    tw_call c = { 0 };
    tw_target hardware;
    tw_text report = { 0 };
    tw_status status = bind_for_target(
        &c, program, &(tw_arguments){ inputs, outputs, input_count, output_count }, target, &hardware);
    if (status == TW_OK)
        status = tw_explain_job(program, &c.job, &hardware, format, &report);
    tw_arena_free(&c.arena);
    return tw_text_release(&report, status, text);
}

tw_status tw_build_ahead(tw_program *program, const tw_tensor *inputs, int input_count,
                         const tw_tensor *outputs, int output_count, const char *target) {
    tw_call c = { 0 };
    tw_target hardware;
    tw_status status = bind_for_target(
        &c, program, &(tw_arguments){ inputs, outputs, input_count, output_count }, target, &hardware);
    if (status == TW_OK)
        status = tw_compile_ahead(program, &c.job, &hardware);
    tw_arena_free(&c.arena);
    return status;
}

static tw_status tune_call(tw_call *c, tw_program *program, const tw_arguments *arguments,
                           const tw_tune_options *options, tw_text *report) {
    tw_tuning tuning = { program, &c->job };
    TW_TRY(tw_read_sized("options", options, &tuning.options, sizeof tuning.options));
    if (!(tuning.options.seconds >= 0) || isnan(tuning.options.min_seconds))
        return TW_FAIL(TW_BAD_VALUE, "the budget for tuning must be a number of seconds, and not negative");
    TW_TRY(bind_for_target(c, program, arguments, NULL, &(tw_target){ 0 }));
    TW_TRY(tw_open_device((tw_device_id){ TW_CPU }, &tuning.host));
    TW_TRY(tw_open_device(c->device, &tuning.device));
    bool switched;
    TW_TRY(tuning.device->enter(tuning.device, &switched));
    const tw_status status = tw_tune_job(&tuning, report);
    tuning.device->leave(tuning.device, switched);
    tw_lookup_clear(&program->plans);
    return status;
}

tw_status tw_tune(tw_program *program, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                  int output_count, const tw_tune_options *options, char **report) {
    tw_call c = { 0 };
    tw_text text = { 0 };
    tw_status status =
        tune_call(&c, program, &(tw_arguments){ inputs, outputs, input_count, output_count }, options, &text);
    tw_arena_free(&c.arena);
    if (report)
        return tw_text_release(&text, status, report);
    tw_text_free(&text);
    return status;
}
