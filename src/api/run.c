/* The path of every call. Once a plan is warm, nothing here allocates. */
#include <stdatomic.h>

#include "api/prepare.h"
#include "api/transfer.h"
#include "base/stats.h"

typedef struct {
    tw_plan *plan;
    const tw_arguments *arguments;
    tw_context context;
    tw_value buffers[TW_MAX_BUFFERS];
} run;

static tw_value value_of(const tw_tensor *tensor) {
    if (tensor->device.kind != TW_NUMBER)
        return (tw_value){ .address = tensor->data };
    return (tw_value){ .integer =
                           tensor->type == TW_BOOL ? tensor->number.integer != 0 : tensor->number.integer };
}

static bool is_away(const run *r, const tw_tensor *tensor) {
    return r->plan->is_staged && tensor->device.kind == TW_CPU;
}

static tw_status borrow_for(run *r, const tw_tensor *tensor, void **memory) {
    return r->plan->device->borrow(r->plan->device, tw_copy_bytes(tensor), r->context.stream, memory);
}

static tw_status launch_on_copies(run *r, uint64_t copied_inputs, void **borrowed) {
    const tw_program *program = r->plan->program;
    const tw_arguments *a = r->arguments;
    const int first_output = program->graph.input_count;
    for (int i = 0; i < a->input_count; i++) {
        const int input = program->variables[i];
        tw_tensor copy;
        if (!is_away(r, &a->inputs[i]) && !(copied_inputs >> input & 1))
            continue;
        TW_TRY(borrow_for(r, &a->inputs[i], &borrowed[input]));
        TW_TRY(tw_copy_in(r->plan->device, &a->inputs[i], borrowed[input], r->context.stream, &copy));
        r->buffers[input].address = copy.data;
    }
    for (int i = 0; i < a->output_count; i++)
        if (is_away(r, &a->outputs[i])) {
            TW_TRY(borrow_for(r, &a->outputs[i], &borrowed[first_output + i]));
            r->buffers[first_output + i].address = borrowed[first_output + i];
        }
    TW_TRY(tw_plan_launch(r->plan, r->buffers, &r->context));
    if (r->plan->is_staged && r->plan->faults) /* such a call waits anyway */
        TW_TRY(tw_await_faults(r->plan->faults, r->context.stream));
    for (int i = 0; i < a->output_count; i++)
        if (is_away(r, &a->outputs[i]))
            TW_TRY(
                tw_copy_out(r->plan->device, &a->outputs[i], borrowed[first_output + i], r->context.stream));
    return TW_OK;
}

/* With several outputs, one that overwrites an input could spoil it for another, so they read a copy. */
static tw_status launch(run *r, uint64_t overwritten) {
    const uint64_t copied_inputs = r->plan->program->graph.result_count > 1 ? overwritten : 0;
    if (!r->plan->is_staged && !copied_inputs)
        return tw_plan_launch(r->plan, r->buffers, &r->context);
    void *borrowed[TW_MAX_INPUTS + TW_MAX_OUTPUTS] = { 0 };
    const tw_status status = launch_on_copies(r, copied_inputs, borrowed);
    for (int i = 0; i < TW_COUNT(borrowed); i++)
        if (borrowed[i])
            r->plan->device->give_back(r->plan->device, borrowed[i], r->context.stream);
    return status;
}

static tw_status launch_on_device(run *r, uint64_t overwritten) {
    tw_device *device = r->plan->device;
    bool switched;
    TW_TRY(device->enter(device, &switched));
    const tw_status status = launch(r, overwritten);
    device->leave(device, switched);
    return status;
}

static tw_status run_plan(tw_plan *plan, const tw_arguments *a, const tw_context *context) {
    const tw_program *program = plan->program;
    run r; /* not zeroed: its buffers take 16 KiB */
    r.plan = plan;
    r.arguments = a;
    uint64_t overwritten;
    TW_TRY(tw_read_sized("context", context, &r.context, sizeof r.context));
    TW_TRY(tw_check_memory(plan, a, &overwritten));
    for (int i = 0, variable = 0; i < program->graph.input_count; i++)
        r.buffers[i] =
            value_of(program->constant_mask >> i & 1 ? &program->constants[i] : &a->inputs[variable++]);
    for (int i = 0; i < a->output_count; i++)
        r.buffers[program->graph.input_count + i].address = a->outputs[i].data;
    return launch_on_device(&r, overwritten);
}

static tw_status check_for_run(const tw_program *program, const tw_arguments *a) {
    return a->outputs ? tw_check_arguments(program, a) : TW_FAIL(TW_BAD_VALUE, "outputs is NULL");
}

tw_status tw_run(tw_program *program, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                 int output_count, const tw_context *context) {
    const tw_arguments arguments = { inputs, outputs, input_count, output_count };
    tw_plan *plan;
    TW_TRY(check_for_run(program, &arguments));
    TW_TRY(tw_find_plan(program, &arguments, &plan));
    const tw_status status = run_plan(plan, &arguments, context);
    tw_plan_free(plan);
    return status;
}

tw_status tw_plan_run(tw_plan *plan, const tw_tensor *inputs, int input_count, const tw_tensor *outputs,
                      int output_count, const tw_context *context) {
    const tw_arguments arguments = { inputs, outputs, input_count, output_count };
    if (!plan)
        return TW_FAIL(TW_BAD_VALUE, "plan is NULL");
    TW_TRY(check_for_run(plan->program, &arguments));
    tw_signature signature;
    tw_sign(inputs, input_count, outputs, output_count, &signature);
    if (!tw_plan_matches(plan, &signature))
        return TW_FAIL(TW_BAD_VALUE,
                       "the plan is for tensors of other types, devices, shapes, strides or alignments");
    return run_plan(plan, &arguments, context);
}

tw_status tw_check(tw_program *program, const tw_context *context) {
    if (!program)
        return TW_FAIL(TW_BAD_VALUE, "program is NULL");
    tw_context given;
    TW_TRY(tw_read_sized("context", context, &given, sizeof given));
    return tw_await_faults(program->faults, given.stream);
}

/* Not inlined, so that a lone kernel does not pay for its frame. */
static __attribute__((noinline)) tw_status run_on_values(tw_plan *plan, const tw_value *values,
                                                         const tw_context *context) {
    if (!plan || !values)
        return TW_FAIL(TW_BAD_VALUE, "%s is NULL", plan ? "values" : "plan");
    if (plan->is_staged)
        return TW_FAIL(TW_BAD_VALUE, "the plan copies host tensors to its device, which needs tw_plan_run");
    const tw_program *program = plan->program;
    const int inputs = program->graph.input_count;
    run r;
    r.plan = plan;
    TW_TRY(tw_read_sized("context", context, &r.context, sizeof r.context));
    for (int i = 0; i < inputs + program->graph.result_count; i++)
        r.buffers[i] =
            i < inputs && program->constant_mask >> i & 1 ? value_of(&program->constants[i]) : *values++;
    return launch_on_device(&r, 0);
}

tw_status tw_plan_run_at(tw_plan *plan, const tw_value *values, const tw_context *context) {
    static const tw_context usual = { sizeof usual };
    if (!plan || !plan->lone_kernel || !values || context ||
        atomic_load_explicit(&tw_watcher_count, memory_order_relaxed))
        return run_on_values(plan, values, context);
    tw_count_quick_launch();
    return plan->lone_kernel->run(plan->lone_kernel, values, &usual);
}
