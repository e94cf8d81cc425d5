#include "call.h"

#include <string.h>

#include "api/backends.h"

static tw_status refuse_name(const tw_graph *graph, const char *argument, int length) {
    tw_set_error("the program has no input '%.*s'", length, argument);
    for (int i = 0; i < graph->input_count; i++)
        tw_set_error("%s%s %s", tw_last_error(), i ? "," : ": its inputs are", graph->input_names[i]);
    return TW_BAD_VALUE;
}

static tw_status match_argument(call *c, const char *argument) {
    const size_t length = strcspn(argument, "=");
    if (!argument[length] || !argument[length + 1])
        return TW_FAIL(TW_BAD_VALUE, "'%s' is not NAME=VALUE, such as x=x.npy or x=f32:128x768", argument);
    for (int i = 0; i < c->graph.input_count; i++) {
        const char *name = c->graph.input_names[i];
        if (strlen(name) != length || strncmp(name, argument, length) != 0)
            continue;
        if (c->inputs[i].argument)
            return TW_FAIL(TW_BAD_VALUE, "the input %s is given twice: %s and %s", name,
                           c->inputs[i].argument, argument);
        c->inputs[i] = (input){ argument, name };
        return describe_input(&c->inputs[i], argument + length + 1, &c->arena);
    }
    return refuse_name(&c->graph, argument, (int)length);
}

static tw_status refuse_missing(const call *c) {
    const char *first = NULL;
    for (int i = 0; i < c->graph.input_count; i++) {
        if (c->inputs[i].argument)
            continue;
        tw_set_error("%s %s", first ? tw_last_error() : "missing input:", c->graph.input_names[i]);
        first = first ? first : c->graph.input_names[i];
    }
    if (!first)
        return TW_OK;
    return TW_FAIL(TW_BAD_VALUE, "%s (give each as in %s=FILE, %s=f32:128x768 or %s=0.5)", tw_last_error(),
                   first, first, first);
}

tw_status compile_for(const call *c, const tw_tensor *tensors, const tw_options *options, invocation *v) {
    tw_constant constants[TW_MAX_INPUTS];
    int constant_count = 0;
    tw_program_free(v->program);
    v->input_count = 0;
    v->output_count = c->graph.result_count;
    for (int i = 0; i < c->graph.input_count; i++)
        if (c->inputs[i].is_constant)
            constants[constant_count++] = (tw_constant){ c->inputs[i].name, tensors[i] };
        else
            v->inputs[v->input_count++] = tensors[i];
    return tw_compile(c->request->program, constants, constant_count, options, &v->program);
}

tw_status compile_rival(const call *c, const char *solver, invocation *v) {
    tw_options options = c->request->options;
    options.solver = solver;
    memcpy(v->outputs, c->on_device.outputs, sizeof v->outputs);
    return compile_for(c, c->placed, &options, v);
}

tw_status invoke(const invocation *v) {
    return tw_run(v->program, v->inputs, v->input_count, v->outputs, v->output_count, NULL);
}

tw_status explain_invocation(const invocation *v, const char *target, tw_explain_format format, char **text) {
    return tw_explain(v->program, v->inputs, v->input_count, v->outputs, v->output_count, target, format,
                      text);
}

/* A copy on the device keeps its strides, so that the kernels see the layout that was asked for. */
static tw_tensor moved_to(tw_device_id device, tw_tensor tensor) {
    if (tensor.device.kind != TW_NUMBER)
        tensor.device = device;
    return tensor;
}

tw_status describe_call(call *c) {
    const request *r = c->request;
    TW_TRY(tw_parse(r->program, &c->graph));
    for (int i = 0; i < r->input_count; i++)
        TW_TRY(match_argument(c, r->inputs[i]));
    TW_TRY(refuse_missing(c));

    invocation *v = &c->on_device;
    for (int i = 0; i < c->graph.input_count; i++)
        c->placed[i] = moved_to(r->device, c->inputs[i].tensor);
    TW_TRY(compile_for(c, c->placed, &r->options, v));
    TW_TRY(tw_infer(v->program, v->inputs, v->input_count, v->outputs, v->output_count));
    for (int i = 0; i < v->output_count; i++) {
        c->fetched[i] = moved_to((tw_device_id){ TW_CPU }, v->outputs[i]);
        c->results[i] = tw_dense(NULL, v->outputs[i].type, v->outputs[i].rank, v->outputs[i].sizes);
        v->outputs[i].device = r->device;
    }
    return TW_OK;
}

static bool needs_copy(const call *c, const tw_tensor *tensor) {
    return c->device->id.kind != TW_CPU && bytes_of(tensor) > 0;
}

/* Describes a host tensor's place on the device. On the CPU, that is the tensor itself. */
static tw_status place(call *c, const tw_tensor *host, tw_tensor *placed) {
    *placed = moved_to(c->device->id, *host);
    if (needs_copy(c, host)) {
        TW_TRY(c->device->alloc(c->device, (size_t)bytes_of(host), &placed->data));
        c->allocations[c->allocation_count++] = placed->data;
    }
    return TW_OK;
}

static tw_status transfer(call *c, const tw_tensor *to, const tw_tensor *from) {
    return needs_copy(c, to) ? c->device->copy(c->device, to->data, from->data, (size_t)bytes_of(to), NULL)
                             : TW_OK;
}

/* Made-up indices and offsets must be in range. */
static tw_status find_positions(call *c) {
    tw_bound bound;
    TW_TRY(tw_bind(&c->graph, c->placed, 0, &c->arena, &bound));
    for (int i = 0; i < c->graph.input_count; i++)
        c->inputs[i].positions = tw_positions_in(&bound, i);
    return TW_OK;
}

tw_status load_call(call *c) {
    TW_TRY(find_positions(c));
    tw_device *device;
    TW_TRY(tw_open_device(c->request->device, &device));
    TW_TRY(device->enter(device, &c->switched));
    c->device = device;

    for (int i = 0; i < c->graph.input_count; i++) {
        TW_TRY(load_input(&c->inputs[i], &c->arena));
        TW_TRY(place(c, &c->inputs[i].tensor, &c->placed[i]));
        TW_TRY(transfer(c, &c->placed[i], &c->inputs[i].tensor));
    }
    for (int i = 0; i < c->graph.result_count; i++) {
        TW_TRY(allocate_tensor(&c->results[i], &c->arena));
        c->fetched[i].data = c->results[i].data;
        if (!tw_tensors_coincide(&c->fetched[i], &c->results[i]))
            TW_TRY(allocate_tensor(&c->fetched[i], &c->arena));
        TW_TRY(place(c, &c->fetched[i], &c->on_device.outputs[i]));
    }
    TW_TRY(device->finish(device, NULL));
    return compile_for(c, c->placed, &c->request->options, &c->on_device); /* now the constants have data */
}

tw_status fetch_results(call *c) {
    for (int i = 0; i < c->graph.result_count; i++)
        TW_TRY(transfer(c, &c->fetched[i], &c->on_device.outputs[i]));
    TW_TRY(c->device->finish(c->device, NULL));
    for (int i = 0; i < c->graph.result_count; i++)
        if (c->fetched[i].data != c->results[i].data)
            tw_tensor_copy(&c->results[i], &c->fetched[i]);
    return TW_OK;
}

tw_status spoil_results(call *c) {
    for (int i = 0; i < c->graph.result_count; i++) {
        memset(c->fetched[i].data, 0xFF, (size_t)bytes_of(&c->fetched[i]));
        TW_TRY(transfer(c, &c->on_device.outputs[i], &c->fetched[i]));
    }
    return c->device->finish(c->device, NULL);
}

void free_call(call *c) {
    tw_program_free(c->on_device.program);
    if (c->device) {
        for (int i = 0; i < c->allocation_count; i++)
            c->device->free(c->device, c->allocations[i]);
        c->device->leave(c->device, c->switched);
    }
    tw_graph_free(&c->graph);
    tw_arena_free(&c->arena);
}

const char *name_of_result(const call *c, int result) {
    static const char *const names[TW_MAX_OUTPUTS] = {
        "out0", "out1", "out2",  "out3",  "out4",  "out5",  "out6",  "out7",
        "out8", "out9", "out10", "out11", "out12", "out13", "out14", "out15",
    };
    return c->graph.result_count == 1 ? "out" : names[result];
}
