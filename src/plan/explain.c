#include "plan/explain.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "jit/files.h"
#include "plan/compile.h"
#include "plan/describe.h"
#include "plan/recipe.h"

enum { RUNNERS_UP = 4 };

typedef struct {
    tw_text *text;
    const tw_bound *bound;
    const tw_target *target;
    tw_selection selection;
} explainer;

static int by_precedence(const void *a, const void *b) {
    return tw_option_precedes(b, a) - tw_option_precedes(a, b);
}

/* The winner comes first even in a tie. */
static tw_status rank_options(const explainer *e, const tw_choice *step, tw_option **ranked) {
    *ranked = tw_arena_copy(e->bound->arena, step->options, (size_t)step->option_count * sizeof **ranked);
    if (!*ranked)
        return TW_OUT_OF_MEMORY();
    (*ranked)[step->best - step->options] = step->options[0];
    (*ranked)[0] = *step->best;
    qsort(*ranked + 1, (size_t)step->option_count - 1, sizeof **ranked, by_precedence);
    return TW_OK;
}

static void print_heading(const explainer *e, int index) {
    const tw_choice *step = e->selection.steps[index];
    tw_text_printf(e->text, "kernel %d%s: ", index + 1, step->once ? " (once, on constants)" : "");
    tw_describe_sizes(e->text, step->problem);
    tw_text_put(e->text, ", ");
    tw_describe_formula(e->text, e->bound, step->problem);
    tw_text_put(e->text, "\n");
}

static void print_option(const explainer *e, const char *label, const tw_option *option) {
    tw_text_printf(e->text, "  %-9s %10.1f us  ", label, 1e6 * option->seconds);
    tw_print_candidate(e->text, option->solver, option->candidate);
    tw_text_put(e->text, "\n");
}

/* The time that no kernel can beat: the peak rate of arithmetic, or of memory. */
static double roofline_s(const explainer *e, const tw_problem *p, const char **bound_by) {
    const double peak = tw_peak_flops(p, e->target), bandwidth = e->target->memory_bytes_per_s;
    const double math_s = peak > 0 ? tw_problem_flops(p) / peak : 0,
                 memory_s = bandwidth > 0 ? tw_problem_bytes(p) / bandwidth : 0;
    *bound_by = math_s > memory_s ? "math" : "memory";
    return fmax(math_s, memory_s);
}

static void print_facts(const explainer *e, const tw_choice *step) {
    const tw_candidate *candidate = step->best->candidate;
    const char *bound_by;
    const double roofline = roofline_s(e, step->problem, &bound_by);
    tw_text_printf(e->text, "%27s", "");
    if (candidate->waves > 0)
        tw_text_printf(e->text, "%.2f waves, %.1f%% padding, ", candidate->waves, 100 * candidate->padding);
    tw_text_printf(e->text, "%zu bytes of workspace", candidate->workspace_bytes);
    if (roofline > 0)
        tw_text_printf(e->text, "; the roofline is %.1f us, bound by %s", 1e6 * roofline, bound_by);
    tw_text_put(e->text, "\n");
}

static tw_status print_step(const explainer *e, int index) {
    const tw_choice *step = e->selection.steps[index];
    const tw_cost *cost = &step->best->candidate->cost;
    tw_option *ranked;
    TW_TRY(rank_options(e, step, &ranked));
    print_heading(e, index);
    print_option(e, "chosen", step->best);
    tw_text_printf(e->text,
                   "%27slaunch %.1f + max(math %.1f, memory %.1f) + epilogue %.1f, estimated in %s\n", "",
                   1e6 * cost->launch_s, 1e6 * cost->math_s, 1e6 * cost->memory_s, 1e6 * cost->epilogue_s,
                   step->best->solver->file);
    print_facts(e, step);
    if (step->best->candidate->remark)
        tw_text_printf(e->text, "%27s%s\n", "", step->best->candidate->remark);
    if (!tw_is_own(step->best->solver) && step->problem->product_count)
        tw_text_printf(e->text,
                       "%27sanother library's kernel: it may round its product to the product's type, and if "
                       "that\n%27slibrary is missing (see doctor) the next candidate runs\n",
                       "", "");
    if (step->best->solver->kind == TW_LAST_RESORT)
        tw_text_printf(e->text, "%27sthis solver is plain and slow, and each run counts as a fallback\n", "");
    for (int i = 1; i < step->option_count; i++) {
        int first_of_solver = 0;
        while (ranked[first_of_solver].solver != ranked[i].solver)
            first_of_solver++;
        if (i <= RUNNERS_UP || first_of_solver == i)
            print_option(e, "runner-up", &ranked[i]);
    }
    for (int i = 0; i < step->objection_count; i++)
        if (step->objections[i].solver->device == e->target->kind)
            tw_text_printf(e->text, "  not %s: %s\n", step->objections[i].solver->name,
                           step->objections[i].reason);
    return TW_OK;
}

/* Of all the values that pass between kernels. Those that are not alive together share their memory. */
static size_t temporary_bytes(const tw_selection *selection) {
    size_t bytes = 0;
    bool is_counted[TW_MAX_BUFFERS] = { false };
    for (int i = 0; i < selection->step_count; i++) {
        const tw_problem *p = selection->steps[i]->best->candidate->problem;
        for (const tw_tensor_info *t = p->tensors; t < p->tensors + p->tensor_count; t++) {
            const tw_buffer *buffer = &selection->cut.buffers[t->buffer];
            bytes += buffer->role == TW_TEMPORARY && !is_counted[t->buffer] ? buffer->bytes : 0;
            is_counted[t->buffer] = true;
        }
    }
    return bytes;
}

static tw_status print_text(const explainer *e) {
    int launches = 0;
    for (int i = 0; i < e->selection.step_count; i++)
        launches += !e->selection.steps[i]->once;
    tw_text_printf(e->text, "%d kernel%s a call on %s, estimated at %.1f us; the choice is %s", launches,
                   launches == 1 ? "" : "s", e->target->name, 1e6 * e->selection.seconds,
                   tw_basis_names[e->selection.basis]);
    if (e->selection.measured_s > 0)
        tw_text_printf(e->text, ", and took %.1f us", 1e6 * e->selection.measured_s);
    if (temporary_bytes(&e->selection))
        tw_text_printf(e->text, "\n%zu bytes of workspace pass between kernels",
                       temporary_bytes(&e->selection));
    tw_text_put(e->text, "\n");
    for (int i = 0; i < e->selection.step_count; i++) {
        tw_text_put(e->text, "\n");
        TW_TRY(print_step(e, i));
    }
    return TW_OK;
}

/* Solvers' names, knobs and formulas hold nothing that JSON must escape. */
static void json_option(const explainer *e, const tw_option *option) {
    const tw_cost *cost = &option->candidate->cost;
    tw_text_printf(e->text, "{\"solver\": \"%s\", \"name\": \"", option->solver->name);
    tw_print_candidate(e->text, option->solver, option->candidate);
    tw_text_put(e->text, "\", \"knobs\": {");
    for (int i = 0; i < TW_MAX_KNOBS && option->solver->knob_names[i]; i++)
        tw_text_printf(e->text, "%s\"%s\": %d", i ? ", " : "", option->solver->knob_names[i],
                       option->candidate->knobs[i]);
    tw_text_printf(e->text, "}, \"waves\": %.4g, \"padding\": %.4g", option->candidate->waves,
                   option->candidate->padding);
    if (option->candidate->remark) {
        tw_text_put(e->text, ", \"remark\": ");
        tw_text_json_string(e->text, option->candidate->remark);
    }
    tw_text_printf(e->text,
                   ", \"seconds\": %.4g, \"workspace_bytes\": %zu, \"cost\": {\"launch_s\": %.4g, "
                   "\"math_s\": %.4g, \"memory_s\": %.4g, \"epilogue_s\": %.4g}}",
                   option->seconds, option->candidate->workspace_bytes, cost->launch_s, cost->math_s,
                   cost->memory_s, cost->epilogue_s);
}

static tw_status json_step(const explainer *e, const tw_choice *step) {
    const tw_problem *p = step->problem;
    tw_option *ranked;
    TW_TRY(rank_options(e, step, &ranked));
    tw_text_put(e->text, "{\"formula\": \"");
    tw_describe_formula(e->text, e->bound, p);
    tw_text_printf(e->text,
                   "\", \"once\": %s, \"products\": %d, \"batch\": %" PRId64 ", \"m\": %" PRId64
                   ", \"n\": %" PRId64 ", \"k\": %" PRId64
                   ", \"flops\": %.17g, \"solver\": \"%s\", \"fallback\": %s,\n   \"candidates\": [",
                   step->once ? "true" : "false", p->product_count, tw_batches(p), tw_rows(p), tw_columns(p),
                   p->depth, tw_problem_flops(p), step->best->solver->name,
                   step->best->solver->kind == TW_LAST_RESORT ? "true" : "false");
    for (int i = 0; i < step->option_count; i++) {
        tw_text_put(e->text, i ? ",\n    " : "\n    ");
        json_option(e, &ranked[i]);
    }
    const char *bound_by;
    const double roofline = roofline_s(e, p, &bound_by);
    tw_text_printf(e->text, "],\n   \"roofline_s\": %.4g, \"bound_by\": \"%s\", \"file\": ", roofline,
                   bound_by);
    tw_text_json_string(e->text, step->best->solver->file);
    tw_text_put(e->text, ",\n   \"objections\": {");
    for (int i = 0; i < step->objection_count; i++) {
        tw_text_printf(e->text, "%s\"%s\": ", i ? ", " : "", step->objections[i].solver->name);
        tw_text_json_string(e->text, step->objections[i].reason);
    }
    tw_text_put(e->text, "}}");
    return TW_OK;
}

static tw_status print_json(const explainer *e) {
    tw_text_put(e->text, "{\"target\": ");
    tw_text_json_string(e->text, e->target->name);
    tw_text_printf(e->text, ", \"seconds\": %.4g, \"basis\": \"%s\", \"measured_s\": %.4g, \"cuts\": \"",
                   e->selection.seconds, tw_basis_names[e->selection.basis], e->selection.measured_s);
    tw_print_cuts(e->text, e->selection.fusions, e->bound->product_count);
    tw_text_printf(e->text, "\", \"temporary_bytes\": %zu, \"kernels\": [", temporary_bytes(&e->selection));
    for (int i = 0; i < e->selection.step_count; i++) {
        tw_text_put(e->text, i ? ",\n  " : "\n  ");
        TW_TRY(json_step(e, e->selection.steps[i]));
    }
    tw_text_put(e->text, "]}\n");
    return TW_OK;
}

static tw_status print_code(const explainer *e, int index, bool compiled) {
    const tw_option *best = e->selection.steps[index]->best;
    tw_text_printf(e->text, "// kernel %d: ", index + 1);
    tw_print_candidate(e->text, best->solver, best->candidate);
    tw_text_put(e->text, best->solver->render ? "\n" : " is compiled into the library\n");
    if (!best->solver->render)
        return TW_OK;
    if (compiled) {
        const tw_binary *binary = NULL;
        TW_TRY(tw_compile_option(best, e->target, &binary));
        if (binary) {
            tw_text_printf(e->text, "%s\n", binary->report);
            return TW_OK;
        }
    }
    tw_text source = { 0 };
    best->solver->render(best->candidate, e->target, &source);
    const tw_status status = tw_text_status(&source);
    if (status == TW_OK)
        tw_expand_includes(source.data, e->text);
    tw_text_free(&source);
    return status;
}

tw_status tw_explain_job(const tw_program *program, const tw_job *job, const tw_target *target,
                         tw_explain_format format, tw_text *text) {
    explainer e = { text, job->bound, target };
    TW_TRY(tw_choose(program, job, target, &e.selection));
    if (format == TW_EXPLAIN_TEXT)
        return print_text(&e);
    if (format == TW_EXPLAIN_JSON)
        return print_json(&e);
    for (int i = 0; i < e.selection.step_count; i++)
        TW_TRY(print_code(&e, i, format == TW_EXPLAIN_COMPILER));
    return TW_OK;
}
