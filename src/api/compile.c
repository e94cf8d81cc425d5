/* Makes a program from its text, constants and options. */
#include <stdlib.h>
#include <string.h>

#include "api/backends.h"
#include "api/check.h"
#include "api/registry.h"
#include "api/transfer.h"
#include "base/lock.h"
#include "base/settings.h"

static tw_status find_input(const tw_graph *graph, const char *name, int *input) {
    for (*input = 0; *input < graph->input_count; ++*input)
        if (strcmp(graph->input_names[*input], name) == 0)
            return TW_OK;
    tw_set_error("the program has no input '%s'", name);
    for (int i = 0; i < graph->input_count; i++)
        tw_set_error("%s%s %s", tw_last_error(), i ? "," : ": its inputs are", graph->input_names[i]);
    return TW_BAD_VALUE;
}

static tw_status copy_to_device(tw_program *program, tw_device *device, int input) {
    tw_tensor *constant = &program->constants[input];
    tw_kept *kept;
    tw_lock(TW_LOCK_CONSTANTS);
    const tw_status status =
        tw_find_kept(program, device, (tw_digest){ .high = (uint64_t)input }, tw_copy_bytes(constant), &kept);
    tw_unlock(TW_LOCK_CONSTANTS);
    TW_TRY(status);
    TW_TRY(tw_copy_in(device, constant, kept->memory, NULL, constant));
    return device->finish(device, NULL);
}

static tw_status copy_constant(tw_program *program, int input) {
    const tw_tensor *constant = &program->constants[input];
    tw_device *device = program->device;
    TW_TRY(tw_check_data(program->graph.input_names[input], constant));
    if (constant->device.kind != TW_CPU || !device)
        TW_TRY(tw_open_device(constant->device, &device));
    bool switched;
    TW_TRY(device->enter(device, &switched));
    const tw_status status = copy_to_device(program, device, input);
    device->leave(device, switched);
    return status;
}

static tw_status add_constant(tw_program *program, const tw_constant *constant, bool copy) {
    if (!constant->name)
        return TW_FAIL(TW_BAD_VALUE, "a constant's name is NULL");
    int input;
    TW_TRY(find_input(&program->graph, constant->name, &input));
    if (program->constant_mask >> input & 1)
        return TW_FAIL(TW_BAD_VALUE, "the constant %s is given twice", constant->name);
    TW_TRY(tw_check_description(constant->name, &constant->tensor));
    program->constant_mask |= UINT64_C(1) << input;
    program->constants[input] = constant->tensor;
    const tw_device_kind kind = constant->tensor.device.kind;
    const bool must_move = kind == TW_CPU && program->device && program->device->id.kind != TW_CPU;
    return must_move || (copy && kind != TW_NUMBER) ? copy_constant(program, input) : TW_OK;
}

static tw_status apply_options(tw_program *program, const tw_options *options) {
    if ((unsigned)options->math > TW_MATH_FAST)
        return TW_FAIL(TW_BAD_VALUE, "options: math is %d, which is no tw_math", (int)options->math);
    if (options->threads < 0)
        return TW_FAIL(TW_BAD_VALUE, "threads is %d, but cannot be negative", options->threads);
    program->math = options->math;
    program->threads = options->threads;
    program->invariant = options->invariant != 0;
    program->tune = options->tune != 0;
    program->strict = options->strict != 0 || tw_setting_is_on("TILEWRIGHT_STRICT");
    tw_arena *arena = &program->graph.arena;
    if (options->choices &&
        !(program->choices = tw_arena_copy(arena, options->choices, strlen(options->choices) + 1)))
        return TW_OUT_OF_MEMORY();
    TW_TRY(tw_start_registry());
    TW_TRY(tw_parse_filter(options->solver ? options->solver : "auto", tw_solvers(), tw_solver_count(), arena,
                           &program->filter));
    if (!options->device)
        return TW_OK;
    tw_device_id id;
    TW_TRY(tw_parse_device(options->device, &id));
    return tw_open_device(id, &program->device);
}

static tw_status fill_program(tw_program *program, const char *text, const tw_constant *constants,
                              int constant_count, const tw_options *given) {
    tw_options options;
    tw_graph *graph = &program->graph;
    TW_TRY(tw_read_sized("options", given, &options, sizeof options));
    TW_TRY(tw_parse(text, graph));
    TW_TRY(apply_options(program, &options));
    TW_TRY(TW_NEW(&graph->arena, program->constants, graph->input_count));
    for (int i = 0; i < constant_count; i++)
        TW_TRY(add_constant(program, &constants[i], options.copy_constants != 0));
    for (int i = 0; i < graph->input_count; i++)
        if (!(program->constant_mask >> i & 1))
            program->variables[program->variable_count++] = i;
    return TW_OK;
}

tw_status tw_compile(const char *text, const tw_constant *constants, int constant_count,
                     const tw_options *options, tw_program **program) {
    if (!program)
        return TW_FAIL(TW_BAD_VALUE, "program is NULL");
    *program = NULL;
    if (!text)
        return TW_FAIL(TW_BAD_VALUE, "text is NULL");
    if (constant_count < 0 || (constant_count && !constants))
        return TW_FAIL(TW_BAD_VALUE, "constant_count is %d, but there are no such constants", constant_count);
    tw_program *made = calloc(1, sizeof *made);
    if (!made)
        return TW_OUT_OF_MEMORY();
    const tw_status status = fill_program(made, text, constants, constant_count, options);
    if (status == TW_OK)
        *program = made;
    else
        tw_program_free(made);
    return status;
}

int tw_input_count(const tw_program *program) { return program ? program->variable_count : 0; }
int tw_output_count(const tw_program *program) { return program ? program->graph.result_count : 0; }

const char *tw_input_name(const tw_program *program, int index) {
    return index >= 0 && index < tw_input_count(program)
               ? program->graph.input_names[program->variables[index]]
               : NULL;
}
