#include "api/prepare.h"

#include "api/backends.h"
#include "api/call.h"
#include "plan/tune.h"

static tw_status sign_plan(tw_plan *plan, const tw_call *c, const tw_arguments *a, tw_signature *signature) {
    const int results = c->program->graph.result_count;
    tw_tensor *outputs;
    TW_TRY(TW_NEW(&plan->arena, outputs, results));
    plan->outputs = outputs;
    tw_describe_default_outputs(c, outputs);
    tw_sign(a->inputs, a->input_count, c->outputs, results, signature);
    plan->word_count = signature->count;
    plan->input_words = signature->input_words;
    plan->words = tw_arena_copy(&plan->arena, signature->words, (size_t)signature->count * sizeof(int64_t));
    if (!plan->words)
        return TW_OUT_OF_MEMORY();
    tw_sign(a->inputs, a->input_count, outputs, results, signature);
    plan->has_default_outputs = tw_plan_matches(plan, signature);
    for (int i = 0; i < results; i++) {
        outputs[i] = c->outputs[i];
        outputs[i].data = NULL;
    }
    return TW_OK;
}

static tw_status build_plan(tw_plan *plan, const tw_job *job) {
    if (plan->program->tune) {
        tw_tuning tuning = { plan->program, job, plan->device, .is_implicit = true };
        tw_text report = { 0 };
        TW_TRY(tw_open_device((tw_device_id){ TW_CPU }, &tuning.host));
        const tw_status status = tw_tune_job(&tuning, &report);
        tw_text_free(&report);
        if (status != TW_OK) /* the call can still run, and fails by itself if the cause is its own too */
            tw_notify("a tuned choice is not saved: %s", tw_last_error());
    }
    return tw_plan_build(plan, job);
}

static tw_status fill_plan(tw_plan *plan, tw_call *c, const tw_arguments *a, tw_signature *signature) {
    const tw_program *program = plan->program;
    TW_TRY(tw_bind_call(c, program, a));
    for (int i = 0; i < program->graph.input_count; i++)
        if (program->constant_mask >> i & 1)
            TW_TRY(tw_check_data(tw_tensor_name(c, i), &c->given[i]));
    TW_TRY(sign_plan(plan, c, a, signature));
    tw_span *spans;
    TW_TRY(TW_NEW(&plan->arena, spans, c->tensor_count));
    for (int i = 0; i < c->tensor_count; i++)
        spans[i] = tw_tensor_span(&c->given[i]);
    plan->spans = spans;
    plan->is_staged = c->is_staged;
    TW_TRY(tw_inputs_read_elementwise(&c->bound, &plan->may_be_output));

    bool switched;
    TW_TRY(tw_open_device(c->device, &plan->device));
    TW_TRY(plan->device->enter(plan->device, &switched));
    c->job.kind = plan->device->target.kind;
    c->job.alignment = plan->device->target.alignment;
    const tw_status status = build_plan(plan, &c->job);
    plan->device->leave(plan->device, switched);
    return status;
}

tw_status tw_find_plan(tw_program *program, const tw_arguments *a, tw_plan **plan) {
    tw_signature signature;
    tw_sign(a->inputs, a->input_count, a->outputs, a->output_count, &signature);
    *plan = tw_lookup_find(&program->plans, &signature);
    if (*plan)
        return TW_OK;
    tw_plan *made;
    TW_TRY(tw_new_plan(program, &made));
    tw_call c = { 0 };
    const tw_status status = fill_plan(made, &c, a, &signature);
    tw_arena_free(&c.arena);
    if (status != TW_OK) {
        tw_plan_free(made);
        return status;
    }
    tw_lookup_insert(&program->plans, &signature, made);
    *plan = made;
    return TW_OK;
}

tw_status tw_prepare(tw_program *program, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                     int output_count, tw_plan **plan) {
    const tw_arguments arguments = { inputs, outputs, input_count, output_count };
    if (!plan)
        return TW_FAIL(TW_BAD_VALUE, "plan is NULL");
    *plan = NULL;
    TW_TRY(tw_check_arguments(program, &arguments));
    return tw_find_plan(program, &arguments, plan);
}
