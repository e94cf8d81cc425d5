/* Runs a plan: its numbers, its work on constants if that is still to do, and its kernels. */
#include <stdatomic.h>

#include "base/lock.h"
#include "base/stats.h"
#include "plan/plan.h"

typedef struct {
    tw_plan *plan;
    tw_value *buffers;
    tw_context context;
} launch;

static void compute_numbers(const tw_plan *plan, tw_value *buffers) {
    for (int i = 0; i < plan->number_count; i++) {
        const tw_number_step *step = &plan->numbers[i];
        tw_value args[TW_MAX_ARITY] = { 0 };
        for (int arg = 0; arg < tw_ops[step->op].arity; arg++)
            args[arg] = buffers[step->args[arg]];
        buffers[step->result] =
            step->op == TW_OP_LITERAL ? step->literal : tw_evaluate(step->op, step->type, step->from, args);
    }
}

static tw_status run_step(tw_device *device, const tw_step *step, const tw_value *buffers,
                          const tw_context *context) {
    tw_count(TW_LAUNCHES);
    if (step->is_fallback)
        tw_count(TW_FALLBACKS);
    if (atomic_load_explicit(&tw_watcher_count, memory_order_relaxed))
        return tw_run_watched(step->kernel, &step->label, device, buffers, context);
    return step->kernel->run(step->kernel, buffers, context);
}

static tw_status run_step_once(const launch *l, const tw_step *step, void *stream) {
    tw_device *device = l->plan->device;
    tw_context context = l->context;
    context.stream = stream;
    context.workspace = NULL;
    if (step->workspace_bytes)
        TW_TRY(device->borrow(device, step->workspace_bytes, stream, &context.workspace));
    const tw_status status = run_step(device, step, l->buffers, &context);
    if (context.workspace)
        device->give_back(device, context.workspace, stream);
    return status;
}

static bool fills_something_new(const tw_plan *plan, const tw_step *step) {
    for (int i = 0; i < step->output_count; i++)
        for (const tw_slot *slot = plan->kept; slot < plan->kept + plan->kept_count; slot++)
            if (slot->buffer == step->outputs[i] && !slot->kept->filled)
                return true;
    return false;
}

/* Fills the kept buffers that no plan has filled, and puts the stream behind those that others have. */
static tw_status settle(void *argument, void *stream) {
    const launch *l = argument;
    tw_plan *plan = l->plan;
    tw_device *device = plan->device;
    bool all_over = true;
    for (tw_slot *slot = plan->kept; slot < plan->kept + plan->kept_count; slot++) {
        if (!slot->kept)
            TW_TRY(tw_find_kept(plan->program, device, slot->identity, slot->bytes, &slot->kept));
        l->buffers[slot->buffer].address = slot->kept->memory;
        bool over = false;
        if (slot->kept->filled)
            TW_TRY(device->await(device, slot->kept->filled, stream, &over));
        all_over &= over;
    }
    for (const tw_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->once && fills_something_new(plan, step))
            TW_TRY(run_step_once(l, step, stream));
    for (tw_slot *slot = plan->kept; slot < plan->kept + plan->kept_count; slot++)
        if (!slot->kept->filled)
            TW_TRY(device->mark(device, stream, &slot->kept->filled));
    atomic_store_explicit(&plan->is_settled, all_over, memory_order_release);
    return TW_OK;
}

static tw_status find_kept_buffers(launch *l) {
    tw_plan *plan = l->plan;
    if (atomic_load_explicit(&plan->is_settled, memory_order_acquire)) {
        for (int i = 0; i < plan->kept_count; i++)
            l->buffers[plan->kept[i].buffer].address = plan->kept[i].kept->memory;
        return TW_OK;
    }
    tw_lock(TW_LOCK_CONSTANTS);
    tw_device *device = plan->device;
    const tw_status status = device->capturing(device, l->context.stream) ? device->aside(device, settle, l)
                                                                          : settle(l, l->context.stream);
    tw_unlock(TW_LOCK_CONSTANTS);
    return status;
}

static tw_status run_steps(launch *l, char *workspace) {
    const tw_plan *plan = l->plan;
    if (workspace) {
        workspace += -(uintptr_t)workspace % TW_SLOT_ALIGNMENT;
        for (int i = 0; i < plan->temporary_count; i++)
            l->buffers[plan->temporaries[i].buffer].address = workspace + plan->temporaries[i].offset;
        l->context.workspace = workspace + plan->kernel_workspace_offset;
    }
    for (const tw_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (!step->once)
            TW_TRY(run_step(plan->device, step, l->buffers, &l->context));
    return TW_OK;
}

tw_status tw_plan_launch(tw_plan *plan, tw_value *buffers, const tw_context *context) {
    if (context->workspace && context->workspace_bytes < plan->workspace_bytes)
        return TW_FAIL(TW_BAD_VALUE, "context: the workspace has %zu bytes, and this call needs %zu",
                       context->workspace_bytes, plan->workspace_bytes);
    launch l = { plan, buffers, *context };
    if (plan->faults)
        TW_TRY(tw_claim_fault_record(plan->faults, context->stream, &buffers[TW_FAULT_BUFFER]));
    compute_numbers(plan, buffers);
    TW_TRY(find_kept_buffers(&l));
    if (context->workspace || plan->workspace_bytes == 0)
        return run_steps(&l, context->workspace);
    void *workspace;
    TW_TRY(plan->device->borrow(plan->device, plan->workspace_bytes, context->stream, &workspace));
    const tw_status status = run_steps(&l, workspace);
    plan->device->give_back(plan->device, workspace, context->stream);
    return status;
}
