#include "api/check.h"

#include <inttypes.h>
#include <string.h>

#include "api/backends.h"

const char *tw_output_name(const tw_program *program, int index) {
    static const char *const names[TW_MAX_OUTPUTS] = {
        "out[0]", "out[1]", "out[2]",  "out[3]",  "out[4]",  "out[5]",  "out[6]",  "out[7]",
        "out[8]", "out[9]", "out[10]", "out[11]", "out[12]", "out[13]", "out[14]", "out[15]",
    };
    return program->graph.result_count == 1 ? "out" : names[index];
}

tw_status tw_read_sized(const char *name, const void *given, void *copy, size_t size) {
    memset(copy, 0, size);
    if (!given)
        return TW_OK;
    const size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > size)
        return TW_FAIL(TW_BAD_VALUE, "%s: its size is %zu, but this library's struct has %zu bytes", name,
                       given_size, size);
    memcpy(copy, given, given_size);
    return TW_OK;
}

/* The fields that a signature packs into one word: they are checked before a plan is looked up. */
static tw_status check_kind(const char *name, const tw_tensor *tensor) {
    if (tensor->rank < 0 || tensor->rank > TW_MAX_RANK)
        return TW_FAIL(TW_BAD_VALUE, "%s has %d axes, and the limit is %d", name, tensor->rank, TW_MAX_RANK);
    if ((unsigned)tensor->type >= TW_TYPE_COUNT)
        return TW_FAIL(TW_BAD_TYPE, "%s has the unknown type %d", name, (int)tensor->type);
    if (tensor->device.kind != TW_NUMBER && !tw_is_device(tensor->device))
        return TW_FAIL(TW_BAD_VALUE, "%s is on an unknown device", name);
    return TW_OK;
}

tw_status tw_check_arguments(const tw_program *program, const tw_arguments *a) {
    if (!program)
        return TW_FAIL(TW_BAD_VALUE, "program is NULL");
    if (a->input_count != program->variable_count || (a->input_count && !a->inputs))
        return TW_FAIL(TW_BAD_VALUE, "the program takes %d inputs, but is given %d", program->variable_count,
                       a->inputs ? a->input_count : 0);
    if (a->outputs && a->output_count != program->graph.result_count)
        return TW_FAIL(TW_BAD_VALUE, "the program has %d outputs, but is given %d",
                       program->graph.result_count, a->output_count);
    for (int i = 0; i < a->input_count; i++)
        TW_TRY(check_kind(program->graph.input_names[program->variables[i]], &a->inputs[i]));
    for (int i = 0; a->outputs && i < a->output_count; i++)
        TW_TRY(check_kind(tw_output_name(program, i), &a->outputs[i]));
    return TW_OK;
}

tw_status tw_check_description(const char *name, const tw_tensor *tensor) {
    TW_TRY(check_kind(name, tensor));
    if (tensor->device.kind == TW_NUMBER) {
        if (tensor->rank != 0 ||
            (tensor->type != TW_F64 && tensor->type != TW_I64 && tensor->type != TW_BOOL))
            return TW_FAIL(TW_BAD_TYPE, "%s: a number is an f64, an i64 or a bool, with no axes", name);
        return TW_OK;
    }
    double reach = 0;
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->sizes[i] < 0)
            return TW_FAIL(TW_BAD_VALUE, "%s has the negative size %" PRId64, name, tensor->sizes[i]);
        const double stride = (double)tensor->strides[i];
        reach += (double)tw_max(tensor->sizes[i] - 1, 0) * (stride < 0 ? -stride : stride);
    }
    const tw_shape shape = tw_shape_of(tensor);
    if (!tw_shape_fits(&shape) || reach > (double)TW_MAX_ELEMENTS)
        return TW_FAIL(TW_BAD_VALUE, "%s is too large: a tensor spans at most 2^48 elements", name);
    return TW_OK;
}

static tw_status check_address(const char *name, const tw_tensor *tensor, tw_span span) {
    if (span.high == 0)
        return TW_OK;
    if (!tensor->data)
        return TW_FAIL(TW_BAD_VALUE, "%s has elements, but its data is NULL", name);
    if ((uintptr_t)tensor->data & (uintptr_t)(tw_type_size(tensor->type) - 1))
        return TW_FAIL(TW_BAD_VALUE, "%s: its address is not aligned to one %s", name,
                       tw_type_name(tensor->type));
    return TW_OK;
}

tw_status tw_check_data(const char *name, const tw_tensor *tensor) {
    return check_address(name, tensor, tw_tensor_span(tensor));
}

static bool share_memory(const tw_tensor *a, tw_span in_a, const tw_tensor *b, tw_span in_b) {
    const int64_t distance = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data);
    return distance < in_a.high - in_b.low && distance > in_a.low - in_b.high &&
           tw_same_device(a->device, b->device) && tw_tensors_overlap(a, b);
}

static tw_status check_output(const tw_plan *plan, const tw_arguments *a, int index, uint64_t *overwritten) {
    const tw_program *program = plan->program;
    const tw_graph *graph = &program->graph;
    const tw_tensor *output = &a->outputs[index];
    const tw_span *output_spans = plan->spans + graph->input_count;
    const char *name = tw_output_name(program, index);
    TW_TRY(check_address(name, output, output_spans[index]));
    for (int i = 0; i < index; i++)
        if (share_memory(output, output_spans[index], &a->outputs[i], output_spans[i]))
            return TW_FAIL(TW_BAD_VALUE, "%s overlaps %s", name, tw_output_name(program, i));
    for (int i = 0, variable = 0; i < graph->input_count; i++) {
        const bool is_constant = program->constant_mask >> i & 1;
        const tw_tensor *input = is_constant ? &program->constants[i] : &a->inputs[variable++];
        if (!share_memory(output, output_spans[index], input, plan->spans[i]))
            continue;
        if (is_constant)
            return TW_FAIL(TW_BAD_VALUE, "%s overlaps the constant %s", name, graph->input_names[i]);
        if (!(plan->may_be_output >> i & 1) || !tw_tensors_coincide(output, input))
            return TW_FAIL(TW_BAD_VALUE,
                           "%s overlaps %s: an output may only be exactly an input that is read elementwise",
                           name, graph->input_names[i]);
        *overwritten |= UINT64_C(1) << i;
    }
    return TW_OK;
}

tw_status tw_check_memory(const tw_plan *plan, const tw_arguments *a, uint64_t *overwritten) {
    const tw_program *program = plan->program;
    *overwritten = 0;
    for (int i = 0; i < program->variable_count; i++) {
        const int input = program->variables[i];
        TW_TRY(check_address(program->graph.input_names[input], &a->inputs[i], plan->spans[input]));
    }
    for (int i = 0; i < program->graph.result_count; i++)
        TW_TRY(check_output(plan, a, i, overwritten));
    return TW_OK;
}
