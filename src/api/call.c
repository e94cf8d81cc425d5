#include "api/call.h"

#include <string.h>

#include "api/backends.h"
#include "api/transfer.h"
#include "ir/memory_format.h"

const char *tw_tensor_name(const tw_call *c, int tensor) {
    const tw_graph *graph = &c->program->graph;
    return tensor < graph->input_count ? graph->input_names[tensor]
                                       : tw_output_name(c->program, tensor - graph->input_count);
}

/* The program's device if it names one, and else the one that all of the first `count` tensors are on. */
static tw_status find_device(tw_call *c, int count) {
    const tw_device *named = c->program->device;
    int first = TW_NONE;
    c->device = named ? named->id : (tw_device_id){ TW_CPU };
    for (int i = 0; i < count; i++) {
        const tw_device_id id = c->given[i].device;
        if (id.kind == TW_NUMBER || (named && id.kind == TW_CPU) || tw_same_device(id, c->device)) {
            first = first == TW_NONE && id.kind != TW_NUMBER ? i : first;
        } else if (named || first != TW_NONE) {
            return TW_FAIL(TW_BAD_VALUE, "%s is on %s, but %s is on %s", tw_tensor_name(c, i),
                           tw_name_device(id).text, named ? "the program" : tw_tensor_name(c, first),
                           tw_name_device(c->device).text);
        } else {
            first = i;
            c->device = id;
        }
    }
    return TW_OK;
}

/* Results go back to the host if the call's inputs came from there. */
void tw_describe_default_outputs(const tw_call *c, tw_tensor *outputs) {
    tw_device_id device = c->device;
    for (int i = c->program->variable_count - 1; i >= 0; i--)
        if (c->given[c->program->variables[i]].device.kind != TW_NUMBER)
            device = c->given[c->program->variables[i]].device;
    for (int i = 0; i < c->program->graph.result_count; i++) {
        const tw_term *result = c->bound.results[i];
        outputs[i] = tw_dense(NULL, result->type, (int)result->shape.rank, result->shape.sizes);
        if (result->is_convolved && tw_has_channels_last(result))
            tw_put_channels_last(&outputs[i]);
        outputs[i].device = device;
    }
}

static tw_status check_outputs(const tw_call *c) {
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

tw_status tw_bind_call(tw_call *c, const tw_program *program, const tw_arguments *a) {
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
        TW_TRY(tw_check_description(tw_tensor_name(c, i), &c->given[i]));
    TW_TRY(find_device(c, described));
    TW_TRY(tw_bind(graph, c->given, program->constant_mask, &c->arena, &c->bound));
    if (a->outputs)
        TW_TRY(check_outputs(c));
    else
        tw_describe_default_outputs(c, c->outputs);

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

tw_status tw_infer(const tw_program *program, const tw_tensor *inputs, int input_count, tw_tensor *outputs,
                   int output_count) {
    const tw_arguments arguments = { inputs, NULL, input_count };
    TW_TRY(tw_check_arguments(program, &arguments));
    if (!outputs || output_count != program->graph.result_count)
        return TW_FAIL(TW_BAD_VALUE, "the program has %d outputs, but there is room for %d",
                       program->graph.result_count, outputs ? output_count : 0);
    tw_call c = { 0 };
    const tw_status status = tw_bind_call(&c, program, &arguments);
    if (status == TW_OK)
        memcpy(outputs, c.outputs, (size_t)output_count * sizeof *outputs);
    tw_arena_free(&c.arena);
    return status;
}
