#include "plan/recipe.h"

#include <inttypes.h>
#include <string.h>

#include "base/settings.h"
#include "ir/tensor.h"

static const char fusion_letters[] = TW_FUSION_LETTERS;

void tw_print_cuts(tw_text *text, const tw_fusion *fusions, int count) {
    tw_text_put(text, count ? "" : "-");
    for (int i = 0; i < count; i++)
        tw_text_append(text, &fusion_letters[fusions[i]], 1);
}

void tw_print_kernels(tw_text *text, const tw_selection *selection, int at, const tw_option *substitute) {
    tw_text_put(text, selection->cut.piece_count ? "" : "-");
    for (int i = 0; i < selection->cut.piece_count; i++) {
        const tw_option *option = i == at ? substitute : selection->pieces[i]->best;
        tw_text_put(text, i ? ", " : "");
        tw_print_candidate(text, option->solver, option->candidate);
    }
}

tw_status tw_follow_words(const tw_program *program, const tw_job *job, const tw_target *target,
                          const char *cuts, const char *kernels, tw_selection *selection) {
    const int products = job->bound->product_count;
    tw_fusion fusions[TW_MAX_PROGRAM_PRODUCTS] = { TW_FUSED };
    if (strspn(cuts, fusion_letters) != (size_t)products)
        return TW_FAIL(TW_UNSUPPORTED, "the cuts '%s' are not for %d products", cuts, products);
    for (int i = 0; i < products; i++)
        fusions[i] = (tw_fusion)(strchr(fusion_letters, cuts[i]) - fusion_letters);
    tw_filter wanted = { 0 };
    const tw_filter *known = &program->filter;
    const tw_status status =
        strcmp(kernels, "-") == 0
            ? TW_OK
            : tw_parse_filter(kernels, known->solvers, known->solver_count, job->bound->arena, &wanted);
    TW_TRY(status == TW_BAD_VALUE ? TW_UNSUPPORTED : status);
    return tw_follow(program, job, target, fusions, &wanted, selection);
}

/* Without comments or spaces, and on one line, so that reformatting a program keeps its choices. */
static void print_program(tw_text *text, const char *program) {
    int depth = 0;
    bool is_break_due = false, has_begun = false;
    for (const char *c = program; *c; c++) {
        if (*c == '#' || *c == '\\')
            c += strcspn(c, "\n") - (*c == '#');
        else if (*c == ';' || *c == '\n')
            is_break_due |= depth == 0 && has_begun;
        else if (!strchr(" \t\r\f", *c)) {
            depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
            tw_text_printf(text, "%s%c", is_break_due ? ";" : "", *c);
            is_break_due = false;
            has_begun = true;
        }
    }
}

/* As on the command line; then its strides if it is not dense, and how far past alignment it starts. */
static void print_tensor(tw_text *text, const char *name, const tw_tensor *tensor, int alignment) {
    const tw_shape shape = tw_shape_of(tensor);
    const tw_tensor dense = tw_dense(tensor->data, tensor->type, tensor->rank, tensor->sizes);
    const bool is_number = tensor->device.kind == TW_NUMBER;
    tw_text_printf(text, " %s=%s:%s", name, tw_type_name(tensor->type),
                   is_number ? "number" : tw_name_shape(&shape).text);
    const tw_layout layout = tw_layout_of(tensor);
    for (int i = 0; i < tensor->rank && !tw_tensors_coincide(tensor, &dense); i++)
        tw_text_printf(text, "%s%" PRId64, i ? "," : ":strides=", layout.strides[i]);
    if (!is_number && (uintptr_t)tensor->data % (uintptr_t)alignment)
        tw_text_printf(text, ":offset=%d", (int)((uintptr_t)tensor->data % (uintptr_t)alignment));
}

static void print_call(tw_text *text, const tw_job *job) {
    static const char *const maths[] = {
        [TW_MATH_EXACT] = "", [TW_MATH_TF32] = " --math=tf32", [TW_MATH_FAST] = " --math=fast"
    };
    const tw_graph *graph = job->bound->graph;
    tw_text_put(text, "'");
    print_program(text, graph->text);
    tw_text_put(text, "'");
    for (int i = 0; i < graph->input_count; i++) {
        print_tensor(text, graph->input_names[i], &job->bound->inputs[i], job->alignment);
        tw_text_put(text, job->bound->constant_mask >> i & 1 ? ":const" : "");
    }
    for (int i = 0; i < graph->result_count; i++)
        print_tensor(text, "out", &job->outputs[i], job->alignment);
    tw_text_printf(text, "%s%s", maths[job->math], job->invariant ? " --invariant" : "");
}

tw_status tw_file_under(const tw_program *program, const tw_job *job, const tw_target *target,
                        tw_saved_choice *choice, const char **path) {
    tw_arena *arena = job->bound->arena;
    tw_text text = { 0 };
    *choice = (tw_saved_choice){ .solvers = program->filter.text };
    tw_text_printf(&text, "%.*s, %d cores", (int)strcspn(target->name, "|\n"), target->name, target->cores);
    TW_TRY(tw_text_keep(&text, arena, &choice->target));
    print_call(&text, job);
    TW_TRY(tw_text_keep(&text, arena, &choice->call));
    tw_print_choices_path(program->choices, &text);
    return tw_text_keep(&text, arena, path);
}

static tw_status follow_saved(const tw_program *program, const tw_job *job, const tw_target *target,
                              const char *path, bool with_pins, tw_saved_choice *saved,
                              tw_selection *selection) {
    TW_TRY(tw_find_choice(path, with_pins, job->bound->arena, saved));
    if (saved->basis == TW_PREDICTED)
        return TW_OK;
    const tw_status status = tw_follow_words(program, job, target, saved->cuts, saved->kernels, selection);
    selection->basis = saved->basis;
    selection->measured_s = saved->seconds;
    return status;
}

/* A measured choice that is no longer on offer gives way. A pinned one gives way only to a solver list. */
tw_status tw_recall(const tw_program *program, const tw_job *job, const tw_target *target, const char *path,
                    tw_saved_choice *saved, tw_selection *selection) {
    tw_status status = follow_saved(program, job, target, path, true, saved, selection);
    if (status == TW_UNSUPPORTED && saved->basis == TW_PINNED) {
        if (strcmp(program->filter.text, "auto") == 0)
            return TW_FAIL(TW_BAD_VALUE, "%s, line %d: the pinned choice cannot run: %s", path, saved->line,
                           tw_last_error());
        status = follow_saved(program, job, target, path, false, saved, selection);
    }
    if (status == TW_UNSUPPORTED)
        saved->basis = TW_PREDICTED;
    return status == TW_UNSUPPORTED ? TW_OK : status;
}

/* Damage to a file that nobody named, and that may lie among disposable caches, does not fail a call. */
static tw_status has_choices(const tw_program *program, tw_arena *arena, bool *has_any) {
    tw_text text = { 0 };
    const char *path;
    tw_print_choices_path(program->choices, &text);
    TW_TRY(tw_text_keep(&text, arena, &path));
    const tw_status status = tw_has_choices(path, has_any);
    if (status != TW_BAD_VALUE || program->choices || tw_setting("TILEWRIGHT_CHOICES"))
        return status;
    tw_notify("saved choices are not used: %s", tw_last_error());
    return TW_OK;
}

/* Most processes have no saved choices, and need not spell out the call to learn that. */
tw_status tw_choose(const tw_program *program, const tw_job *job, const tw_target *target,
                    tw_selection *selection) {
    tw_saved_choice saved = { TW_PREDICTED };
    const char *path;
    bool has_any;
    TW_TRY(has_choices(program, job->bound->arena, &has_any));
    if (has_any) {
        TW_TRY(tw_file_under(program, job, target, &saved, &path));
        TW_TRY(tw_recall(program, job, target, path, &saved, selection));
    }
    return saved.basis == TW_PREDICTED ? tw_select(program, job, target, selection) : TW_OK;
}
