/* Turns a selection into a plan. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/settings.h"
#include "plan/compile.h"
#include "plan/describe.h"
#include "plan/plan.h"
#include "plan/recipe.h"

tw_target tw_limit_target(const tw_program *program, const tw_target *target) {
    tw_target limited = *target;
    if (limited.kind == TW_CPU && program->threads > 0 && program->threads < limited.cores) {
        limited.cores = program->threads;
        for (int type = 0; type < TW_TYPE_COUNT; type++)
            limited.peak_flops[type] *= (double)limited.cores / target->cores;
    }
    limited.is_strict = program->strict;
    return limited;
}

tw_status tw_new_plan(tw_program *program, tw_plan **plan) {
    *plan = calloc(1, sizeof **plan);
    if (!*plan)
        return TW_OUT_OF_MEMORY();
    (*plan)->references = 1;
    (*plan)->program = program;
    (*plan)->fresh_start = tw_fresh_start();
    return TW_OK;
}

static void free_steps(tw_plan *plan) {
    for (int i = 0; i < plan->step_count; i++)
        plan->steps[i].kernel->free(plan->steps[i].kernel);
    plan->step_count = 0;
}

void tw_plan_free(tw_plan *plan) {
    if (!plan || atomic_fetch_sub_explicit(&plan->references, 1, memory_order_acq_rel) > 1)
        return;
    free_steps(plan);
    tw_arena_free(&plan->arena);
    free(plan);
}

static tw_status list_outputs(tw_plan *plan, const tw_problem *p, tw_step *step) {
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE) {
            TW_TRY(TW_GROW(&plan->arena, step->outputs, step->output_count));
            step->outputs[step->output_count++] = p->tensors[node->index].buffer;
        }
    return TW_OK;
}

static tw_status label_step(tw_plan *plan, const tw_choice *choice, const tw_target *target,
                            tw_label *label) {
    const tw_problem *p = choice->problem;
    tw_text text = { 0 };
    *label = (tw_label){ .flops = tw_problem_flops(p),
                         .bytes = tw_problem_bytes(p),
                         .peak_flops = tw_peak_flops(p, target) };
    tw_print_candidate(&text, choice->best->solver, choice->best->candidate);
    TW_TRY(tw_text_keep(&text, &plan->arena, &label->name));
    tw_describe_sizes(&text, p);
    return tw_text_keep(&text, &plan->arena, &label->sizes);
}

static tw_status bind_step(tw_plan *plan, const tw_choice *choice, const tw_target *target, tw_step *step) {
    const tw_option *best = choice->best;
    const tw_binary *binary = NULL;
    if (best->solver->compile)
        TW_TRY(tw_compile_option(best, target, &binary));
    *step = (tw_step){ .once = choice->once,
                       .is_fallback = best->solver->kind == TW_LAST_RESORT,
                       .workspace_bytes = best->candidate->workspace_bytes };
    TW_TRY(label_step(plan, choice, target, &step->label));
    TW_TRY(list_outputs(plan, best->candidate->problem, step));
    if (plan->device->alloc_on_host && (choice->problem->has_lookups || tw_is_grouped(choice->problem)))
        TW_TRY(tw_find_faults(&plan->program->faults, plan->device, &plan->faults));
    return best->solver->bind(best->candidate, target, binary, plan->device, &step->kernel);
}

/* Stops short at a candidate that turns out slow or lacks its library, and sets `refusal` to say which. */
static tw_status bind_steps(tw_plan *plan, const tw_selection *selection, const tw_target *target,
                            tw_status *refusal) {
    TW_TRY(TW_NEW(&plan->arena, plan->steps, selection->step_count));
    for (; plan->step_count < selection->step_count; plan->step_count++) {
        const tw_choice *choice = selection->steps[plan->step_count];
        const tw_status status = bind_step(plan, choice, target, &plan->steps[plan->step_count]);
        if (status == TW_UNSUPPORTED || status == TW_UNAVAILABLE) {
            *refusal = status;
            return tw_reject(plan->program, choice->best->solver, choice->best->candidate, tw_last_error());
        }
        TW_TRY(status);
    }
    return TW_OK;
}

static tw_status list_slots(tw_plan *plan, const tw_selection *selection, tw_arena *scratch) {
    const tw_cut *cut = &selection->cut;
    tw_slot **slots;
    TW_TRY(TW_NEW(scratch, slots, cut->buffer_count));
    TW_TRY(TW_NEW(&plan->arena, plan->temporaries, cut->buffer_count));
    TW_TRY(TW_NEW(&plan->arena, plan->kept, cut->buffer_count));
    for (int step = 0; step < selection->step_count; step++) {
        const tw_problem *p = selection->steps[step]->best->candidate->problem;
        for (int t = 0; t < p->tensor_count; t++) {
            const int index = p->tensors[t].buffer;
            const tw_buffer *buffer = &cut->buffers[index];
            if (buffer->role != TW_TEMPORARY && buffer->role != TW_KEPT)
                continue;
            if (!slots[index]) {
                slots[index] = buffer->role == TW_KEPT ? &plan->kept[plan->kept_count++]
                                                       : &plan->temporaries[plan->temporary_count++];
                *slots[index] =
                    (tw_slot){ index, step, .bytes = buffer->bytes, .identity = buffer->identity };
            }
            slots[index]->last_step = step;
        }
    }
    return TW_OK;
}

static size_t end_of(const tw_slot *slot) {
    return slot->offset + (size_t)tw_round_up((int64_t)slot->bytes, TW_SLOT_ALIGNMENT);
}

/* Each temporary takes the lowest offset that is free from its first step to its last. */
static void lay_out_workspace(tw_plan *plan) {
    size_t end = 0, kernel_bytes = 0;
    for (int i = 0; i < plan->temporary_count; i++) {
        tw_slot *slot = &plan->temporaries[i];
        for (int earlier = 0; earlier < i; earlier++) {
            const tw_slot *other = &plan->temporaries[earlier];
            if (other->last_step >= slot->first_step && other->offset < end_of(slot) &&
                slot->offset < end_of(other)) {
                slot->offset = end_of(other);
                earlier = -1;
            }
        }
        end = end_of(slot) > end ? end_of(slot) : end;
    }
    for (int i = 0; i < plan->step_count; i++)
        if (!plan->steps[i].once && plan->steps[i].workspace_bytes > kernel_bytes)
            kernel_bytes = plan->steps[i].workspace_bytes;
    plan->kernel_workspace_offset = end;
    plan->workspace_bytes =
        end + kernel_bytes ? end + kernel_bytes + TW_SLOT_ALIGNMENT : 0; /* room to align it */
}

static void log_selection(const tw_bound *bound, const tw_selection *selection) {
    if (!tw_setting_is_on("TILEWRIGHT_LOG"))
        return;
    tw_text text = { 0 };
    tw_text_put(&text, "tilewright: ");
    tw_text_shell_word(&text, bound->graph->text, true);
    tw_describe_inputs(&text, bound->graph, bound->inputs, bound->constant_mask);
    for (int i = 0; i < selection->step_count; i++) {
        tw_text_put(&text, i ? ", " : "  # ");
        tw_print_candidate(&text, selection->steps[i]->best->solver, selection->steps[i]->best->candidate);
    }
    fprintf(stderr, "%s\n", tw_text_string(&text));
    tw_text_free(&text);
}

typedef struct {
    bool heeds_saved;
    const char *cuts, *kernels;
} request;

static tw_status select_as(const request *asked, const tw_program *program, const tw_job *job,
                           const tw_target *target, tw_selection *selection) {
    if (asked->cuts)
        return tw_follow_words(program, job, target, asked->cuts, asked->kernels, selection);
    return (asked->heeds_saved ? tw_choose : tw_select)(program, job, target, selection);
}

static bool is_one_plain_step(const tw_plan *plan) {
    return plan->step_count == 1 && !plan->steps->is_fallback && plan->device->id.kind == TW_CPU &&
           !plan->program->constant_mask && !plan->number_count && !plan->workspace_bytes;
}

static tw_status build(tw_plan *plan, const tw_job *job, const request *asked) {
    const tw_target target = tw_limit_target(plan->program, &plan->device->target);
    tw_selection selection;
    tw_status refusal = TW_UNSUPPORTED;
    do {
        free_steps(plan);
        const tw_status status = select_as(asked, plan->program, job, &target, &selection);
        TW_TRY(status == TW_UNSUPPORTED ? refusal : status);
        TW_TRY(bind_steps(plan, &selection, &target, &refusal));
    } while (plan->step_count < selection.step_count);
    if (asked->heeds_saved)
        log_selection(job->bound, &selection);

    plan->number_count = selection.cut.number_count;
    plan->numbers = tw_arena_copy(&plan->arena, selection.cut.numbers,
                                  (size_t)plan->number_count * sizeof *plan->numbers);
    if (!plan->numbers)
        return TW_OUT_OF_MEMORY();
    TW_TRY(list_slots(plan, &selection, job->bound->arena));
    lay_out_workspace(plan);
    plan->is_settled = plan->kept_count == 0;
    plan->lone_kernel = is_one_plain_step(plan) ? plan->steps->kernel : NULL;
    return TW_OK;
}

tw_status tw_plan_build(tw_plan *plan, const tw_job *job) {
    return build(plan, job, &(request){ .heeds_saved = true });
}

tw_status tw_plan_build_from(tw_plan *plan, const tw_job *job, const char *cuts, const char *kernels) {
    return build(plan, job, &(request){ .cuts = cuts, .kernels = kernels });
}

size_t tw_plan_workspace_bytes(const tw_plan *plan) { return plan ? plan->workspace_bytes : 0; }

const tw_tensor *tw_plan_output(const tw_plan *plan, int index) {
    return plan && index >= 0 && index < plan->program->graph.result_count ? &plan->outputs[index] : NULL;
}
