#include "api/prepare.h"

#include <stdlib.h>
#include <string.h>

#include "api/backends.h"
#include "api/transfer.h"
#include "plan/explain.h"

/* One call, checked and bound. Free its arena whether or not that succeeded. */
typedef struct {
    tw_arena arena;
    const tw_program *program;
    tw_device_id device;
    int tensor_count;
    tw_tensor *given, *outputs; /* the graph's inputs and then its outputs, as the caller has them */
    tw_tensor *seen;            /* the same, as the device sees them */
    bool is_staged;
    tw_bound bound;
    tw_job job;
} call;

static const char *name_of(const call *c, int tensor) {
    const tw_graph *graph = &c->program->graph;
    return tensor < graph->input_count ? graph->input_names[tensor]
                                       : tw_output_name(c->program, tensor - graph->input_count);
}

/* The program's device if it names one, and else the one that all of the first `count` tensors are on. */
static tw_status find_device(call *c, int count) {
    const tw_device *named = c->program->device;
    int first = TW_NONE;
    c->device = named ? named->id : (tw_device_id){ TW_CPU };
    for (int i = 0; i < count; i++) {
        const tw_device_id id = c->given[i].device;
        if (id.kind == TW_NUMBER || (named && id.kind == TW_CPU) || tw_same_device(id, c->device)) {
            first = first == TW_NONE && id.kind != TW_NUMBER ? i : first;
        } else if (named || first != TW_NONE) {
            return TW_FAIL(TW_BAD_VALUE, "%s is on %s, but %s is on %s", name_of(c, i),
                           tw_name_device(id).text, named ? "the program" : name_of(c, first),
                           tw_name_device(c->device).text);
        } else {
            first = i;
            c->device = id;
        }
    }
    return TW_OK;
}

/* Results go back to the host if the call's inputs came from there. */
static void describe_default_outputs(const call *c, tw_tensor *outputs) {
    tw_device_id device = c->device;
    for (int i = c->program->variable_count - 1; i >= 0; i--)
        if (c->given[c->program->variables[i]].device.kind != TW_NUMBER)
            device = c->given[c->program->variables[i]].device;
    for (int i = 0; i < c->program->graph.result_count; i++) {
        const tw_term *result = c->bound.results[i];
        outputs[i] = tw_dense(NULL, result->type, (int)result->shape.rank, result->shape.sizes);
        outputs[i].device = device;
    }
}

static tw_status check_outputs(const call *c) {
    for (int i = 0; i < c->program->graph.result_count; i++) {
        const char *name = tw_output_name(c->program, i);
        const tw_shape shape = tw_shape_of(&c->outputs[i]);
        if (c->outputs[i].device.kind == TW_NUMBER)
            return TW_FAIL(TW_BAD_TYPE, "%s is a number, but an output must be a tensor", name);
        if (!tw_shape_equal(&shape, &c->bound.results[i]->shape))
            return TW_FAIL(TW_BAD_VALUE, "%s has shape %s, but the result has shape %s", name,
                           tw_name_shape(&shape).text, tw_name_shape(&c->bound.results[i]->shape).text);
        if (tw_tensor_overlaps_itself(&c->outputs[i]))
            return TW_FAIL(TW_BAD_VALUE, "%s overlaps itself: its strides give elements the same address",
                           name);
    }
    return TW_OK;
}

static tw_status bind_call(call *c, const tw_program *program, const tw_arguments *a) {
    const tw_graph *graph = &program->graph;
    c->program = program;
    c->tensor_count = graph->input_count + graph->result_count;
    TW_TRY(TW_NEW(&c->arena, c->given, c->tensor_count));
    TW_TRY(TW_NEW(&c->arena, c->seen, c->tensor_count));
    c->outputs = c->given + graph->input_count;
    for (int i = 0, variable = 0; i < graph->input_count; i++)
        c->given[i] = program->constant_mask >> i & 1 ? program->constants[i] : a->inputs[variable++];
    if (a->outputs)
        memcpy(c->outputs, a->outputs, (size_t)graph->result_count * sizeof *c->outputs);
    const int described = a->outputs ? c->tensor_count : graph->input_count;
    for (int i = 0; i < described; i++)
        TW_TRY(tw_check_description(name_of(c, i), &c->given[i]));
    TW_TRY(find_device(c, described));
    TW_TRY(tw_bind(graph, c->given, program->constant_mask, &c->arena, &c->bound));
    if (a->outputs)
        TW_TRY(check_outputs(c));
    else
        describe_default_outputs(c, c->outputs);

    for (int i = 0; i < c->tensor_count; i++) {
        const bool is_staged = c->given[i].device.kind == TW_CPU && c->device.kind != TW_CPU;
        c->seen[i] = is_staged ? tw_twin_of(&c->given[i], c->device) : c->given[i];
        c->is_staged |= is_staged;
    }
    c->bound.inputs = c->seen;
    c->job = (tw_job){ &c->bound, c->seen + graph->input_count, .math = program->math,
                       .invariant = program->invariant };
    return TW_OK;
}

static tw_status sign_plan(tw_plan *plan, const call *c, const tw_arguments *a, tw_signature *signature) {
    const int results = c->program->graph.result_count;
    tw_tensor *outputs;
    TW_TRY(TW_NEW(&plan->arena, outputs, results));
    plan->outputs = outputs;
    describe_default_outputs(c, outputs);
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

static tw_status fill_plan(tw_plan *plan, call *c, const tw_arguments *a, tw_signature *signature) {
    const tw_program *program = plan->program;
    TW_TRY(bind_call(c, program, a));
    for (int i = 0; i < program->graph.input_count; i++)
        if (program->constant_mask >> i & 1)
            TW_TRY(tw_check_data(name_of(c, i), &c->given[i]));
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
    c->job.alignment = plan->device->target.alignment;
    const tw_status status = tw_plan_build(plan, &c->job);
    plan->device->leave(plan->device, switched);
    return status;
}

tw_status tw_find_plan(tw_program *program, const tw_arguments *a, tw_plan **plan) {
    tw_signature signature;
    tw_sign(a->inputs, a->input_count, a->outputs, a->output_count, &signature);
    *plan = tw_lookup_find(&program->plans, &signature);
    if (*plan)
        return TW_OK;
    tw_plan *made = calloc(1, sizeof *made);
    if (!made)
        return TW_OUT_OF_MEMORY();
    made->references = 1;
    made->program = program;
    call c = { 0 };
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

tw_status tw_infer(const tw_program *program, const tw_tensor *inputs, int input_count, tw_tensor *outputs,
                   int output_count) {
    const tw_arguments arguments = { inputs, NULL, input_count };
    TW_TRY(tw_check_arguments(program, &arguments));
    if (!outputs || output_count != program->graph.result_count)
        return TW_FAIL(TW_BAD_VALUE, "the program has %d outputs, but there is room for %d",
                       program->graph.result_count, outputs ? output_count : 0);
    call c = { 0 };
    const tw_status status = bind_call(&c, program, &arguments);
    if (status == TW_OK)
        memcpy(outputs, c.outputs, (size_t)output_count * sizeof *outputs);
    tw_arena_free(&c.arena);
    return status;
}

static tw_status explain_call(call *c, const char *target_name, tw_explain_format format, tw_text *text) {
    tw_target target;
    if (target_name) {
        TW_TRY(tw_describe_target(target_name, &target));
    } else {
        tw_device *device;
        TW_TRY(tw_open_device(c->device, &device));
        target = device->target;
    }
    target = tw_limit_target(c->program, &target);
    c->job.alignment = target.alignment;
    return tw_explain_job(c->program, &c->job, &target, format, text);
}

tw_status tw_explain(tw_program *program, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                     int output_count, const char *target, tw_explain_format format, char **text) {
    const tw_arguments arguments = { inputs, outputs, input_count, output_count };
    if (!text)
        return TW_FAIL(TW_BAD_VALUE, "text is NULL");
    *text = NULL;
    if ((unsigned)format > TW_EXPLAIN_COMPILER)
        return TW_FAIL(TW_BAD_VALUE, "format is %d, which is no tw_explain_format", (int)format);
    TW_TRY(tw_check_arguments(program, &arguments));
    call c = { 0 };
    tw_text report = { 0 };
    tw_status status = bind_call(&c, program, &arguments);
    if (status == TW_OK)
        status = explain_call(&c, target, format, &report);
    tw_arena_free(&c.arena);
    return tw_text_release(&report, status, text);
}
