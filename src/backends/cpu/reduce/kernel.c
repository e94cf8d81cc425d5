#include "backends/cpu/reduce/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/reduce/ahead.h"
#include "backends/cpu/reduce/bypass.h"
#include "backends/cpu/reduce/steps.h"
#include "base/machine.h"
#include "solver/indices.h"

enum { TASKS_PER_THREAD = 16 };

typedef struct {
    tw_kernel kernel;
    tw_arena arena;
    const tw_loops *loops;
    tw_reduce_choice choice;
    tw_stages *stages;
    tw_team team;

    tw_epilogue epilogues[TW_MAX_STAGES];
    tw_stage_steps steps[TW_MAX_STAGES];
    float work;       /* for one element, in all sweeps together */
    uint64_t fetched; /* a bit for each tensor to fetch ahead */
} reduce_kernel;

/* What a team does between two meetings. It stands in for the kernel. */
typedef struct {
    tw_kernel kernel;
    const reduce_kernel *self;
    int sweep;   /* of split rows, the one to do */
    char *parts; /* their totals, for each task */
} meeting;

typedef struct {
    const reduce_kernel *self;
    const tw_problem *p;
    const tw_value *buffers;
    char *scratch;
    int64_t first_batch, first_row, rows; /* of the group */
    int64_t task_first_row, task_end_row; /* of the groups of its batch that this thread takes in turn */
    int64_t row, column;                  /* of the patch */
    int64_t batch;
    tw_block matrices[TW_MAX_TENSORS]; /* each tensor in that batch */
    char *starts[TW_MAX_TENSORS];      /* and the group's first element there */
    tw_ahead ahead;
    tw_interpreter interpreters[TW_MAX_STAGES];
} worker;

/* Groups */

static char *address_of(const worker *w, const tw_tensor_info *tensor) {
    if (tensor->role == TW_BY_VALUE)
        return w->scratch; /* it is never read there */
    return tensor->buffer == TW_NONE ? w->scratch + tensor->offset * tw_type_size(tensor->type)
                                     : tw_address(tensor, w->buffers);
}

static void find_matrices(worker *w, int64_t batch) {
    w->batch = batch;
    for (int t = 0; t < w->p->tensor_count; t++) {
        const tw_tensor_info *tensor = &w->p->tensors[t];
        const int64_t size = tw_type_size(tensor->type);
        /* Scratch holds only one group, so no row moves its start. */
        w->matrices[t] =
            (tw_block){ address_of(w, tensor) + (batch ? tw_batch_offset(w->p, t, batch) * size : 0),
                        tensor->buffer == TW_NONE ? 0 : tw_row_stride(w->p, t) * size,
                        tw_column_stride(w->p, t) * size };
    }
}

static void enter_batch(worker *w, int64_t reduced_batch) {
    if (w->batch != w->first_batch + reduced_batch)
        find_matrices(w, w->first_batch + reduced_batch);
    for (int t = 0; t < w->p->tensor_count; t++)
        w->starts[t] = tw_element(w->matrices[t], w->first_row, 0);
}

static void aim_at_next_group(worker *w) {
    const int64_t row = w->first_row + w->rows, rows = tw_min(w->rows, tw_rows(w->p) - row);
    const float work = w->self->work * (float)(w->rows * tw_columns(w->p));
    w->ahead.count = 0;
    for (int t = 0; w->self->fetched >> t && rows > 0; t++)
        if (w->self->fetched >> t & 1)
            tw_add_stream(&w->ahead, tw_block_from(w->matrices[t], row, 0), rows, tw_columns(w->p),
                          tw_type_size(w->p->tensors[t].type), work);
}

/* It is one of the task's groups, which go from `first` up to `end`. */
static void enter_group(worker *w, int64_t index, int64_t first, int64_t end) {
    const int64_t group = w->self->choice.sweeps.group, per_batch = tw_ceil_div(tw_rows(w->p), group);
    w->first_batch = index / per_batch * tw_reduced_batches(w->p);
    w->first_row = index % per_batch * group;
    w->rows = tw_min(group, tw_rows(w->p) - w->first_row);
    w->task_first_row = tw_max(w->first_row - (index - first) * group, 0);
    w->task_end_row = tw_min(w->first_row + (end - index) * group, tw_rows(w->p));
    enter_batch(w, 0);
    if (w->self->choice.prefetches)
        aim_at_next_group(w);
}

/* Stages */

static void fold(const worker *w, int stage, const tw_stage_step *step, tw_block_size size) {
    const tw_interpreter *interpreter = &w->interpreters[stage];
    const tw_pass block = { size.rows,
                            size.columns,
                            tw_block_at(interpreter, &step->pass.out),
                            { tw_block_at(interpreter, &step->pass.in[0]),
                              tw_block_at(interpreter, &step->pass.in[1]) } };
    tw_fold_into_totals(step->totals, w->self->loops, w->self->stages->at[stage].is_across, &block);
}

static void copy_out(const worker *w, int stage, const tw_stage_step *step, tw_block_size size) {
    const tw_bypass *bypass = step->bypass;
    const int64_t element = tw_type_size(w->p->tensors[bypass->output].type);
    const tw_block to = tw_block_at(&w->interpreters[stage], &step->pass.out);
    const tw_block from = tw_block_at(&w->interpreters[stage], &step->pass.in[0]);
    tw_runs runs = bypass->runs_down ? (tw_runs){ tw_transposed(to), tw_transposed(from), size.columns,
                                                  size.rows * element }
                                     : (tw_runs){ to, from, size.rows, size.columns * element };
    runs.ends = w->scratch;
    if (bypass->ends != TW_NONE) {
        runs.ends += bypass->ends + w->column * TW_CACHE_LINE;
        runs.resumes = w->row > w->task_first_row;
        runs.pauses = w->row + runs.bytes / element < w->task_end_row;
    } else if (runs.to.row_stride == runs.bytes && runs.from.row_stride == runs.bytes) {
        runs.bytes *= runs.count;
        runs.count = 1;
    }
    w->self->loops->reducing.copy_past_caches(&runs);
}

static void run_step(worker *w, int stage, const tw_stage_step *step, tw_block_size size) {
    tw_chain chain;
    chain.ahead_count = 0;
    if (w->ahead.count && tw_is_sweep(stage))
        tw_fetch_ahead(&w->ahead, (float)(size.rows * size.columns) * step->work,
                       step->kind == TW_STEP_CHAIN ? &chain : NULL);
    switch (step->kind) {
    case TW_STEP_PASS: tw_interpret_step(&w->interpreters[stage], &step->pass, size); break;
    case TW_STEP_FOLD: fold(w, stage, step, size); break;
    case TW_STEP_BYPASS: copy_out(w, stage, step, size); break;
    case TW_STEP_CHAIN:
        chain.links = step->links;
        chain.link_count = step->link_count;
        chain.origins = w->interpreters[stage].origins;
        chain.lead = step->lead;
        chain.rows = size.rows;
        chain.columns = size.columns;
        w->self->loops->reducing.chain(&chain);
    }
}

static void run_patch(worker *w, int index, int64_t row, int64_t column) {
    const tw_stage *stage = &w->self->stages->at[index];
    const tw_block *strides = w->self->epilogues[index].tensors;
    const tw_stage_steps *steps = &w->self->steps[index];
    const tw_patch part = { tw_min(stage->patch.rows, w->rows - row),
                            tw_min(stage->patch.columns, tw_columns(w->p) - column) };
    const tw_block_size at = tw_block_of(stage, (tw_patch){ row, column });
    char **origins = w->interpreters[index].origins;
    w->row = w->first_row + row;
    w->column = column;
    for (int t = 0, count = w->p->tensor_count; t < count; t++)
        origins[t] = w->starts[t] + at.rows * strides[t].row_stride + at.columns * strides[t].column_stride;
    for (int i = 0; i < steps->count; i++)
        run_step(w, index, &steps->at[i], tw_block_of(stage, part));
}

static bool is_idle(const tw_stage *stage) { return stage->problem.node_count == 0; }

static void run_for_each_row(worker *w, int index) {
    const tw_stage *stage = &w->self->stages->at[index];
    for (int64_t row = 0; row < w->rows && !is_idle(stage); row += stage->patch.rows)
        run_patch(w, index, row, 0);
}

/* Patches follow each other as the elements do in memory. Deep ones go down first, to finish their lines. */
static void sweep_columns(worker *w, int index, int64_t first, int64_t end) {
    const tw_stage *stage = &w->self->stages->at[index];
    const tw_patch patch = stage->patch;
    const int64_t band =
        stage->is_across || (patch.rows > 1 && patch.columns < end - first) ? w->rows : patch.rows;
    for (int64_t top = 0; top < w->rows; top += band)
        for (int64_t column = first; column < end; column += patch.columns)
            for (int64_t row = top; row < tw_min(top + band, w->rows); row += patch.rows)
                run_patch(w, index, row, column);
}

/* A split has an even share of the patches of all of the reduced batches. */
static void sweep(worker *w, int index, int split) {
    const tw_stage *stage = &w->self->stages->at[index];
    const int64_t width = stage->patch.columns, per_batch = tw_ceil_div(tw_columns(w->p), width);
    const int64_t batches = tw_reduced_batches(w->p), splits = w->self->choice.splits;
    const int64_t first = batches * per_batch * split / splits,
                  end = batches * per_batch * (split + 1) / splits;
    for (const tw_totals *t = stage->totals; t < stage->totals + stage->totals_count; t++)
        tw_clear_totals(t, w->self->loops, w->starts[t->tensor], w->rows);
    for (int64_t batch = first / per_batch; batch * per_batch < end && !is_idle(stage); batch++) {
        if (batches > 1)
            enter_batch(w, batch);
        sweep_columns(w, index, tw_max(first - batch * per_batch, 0) * width,
                      tw_min((end - batch * per_batch) * width, tw_columns(w->p)));
    }
}

static void reduce_groups(worker *w, int64_t first, int64_t end) {
    for (int64_t group = first; group < end; group++) {
        enter_group(w, group, first, end);
        for (int index = 0; index < w->self->stages->count; index++) {
            if (tw_is_sweep(index))
                sweep(w, index, 0);
            else
                run_for_each_row(w, index);
        }
    }
}

/* Split rows */

static char *part_of(const worker *w, const meeting *m, const tw_totals *t, int64_t task) {
    return m->parts + task * w->self->stages->totals_bytes + (w->starts[t->tensor] - w->scratch);
}

static void gather_totals(worker *w, const meeting *m, const tw_stage *stage, int64_t group) {
    const int splits = w->self->choice.splits;
    for (const tw_totals *t = stage->totals; t < stage->totals + stage->totals_count; t++) {
        tw_clear_totals(t, w->self->loops, w->starts[t->tensor], w->rows);
        for (int64_t task = group * splits; task < (group + 1) * splits; task++)
            tw_merge_totals(t, w->self->loops, w->starts[t->tensor], part_of(w, m, t, task), w->rows);
    }
}

/* Any thread may get any part, so each works out the rows' values again from the totals so far. */
static void reduce_part(worker *w, const meeting *m, int64_t task) {
    const tw_stages *stages = w->self->stages;
    const int64_t group = task / w->self->choice.splits;
    const int split = (int)(task % w->self->choice.splits);
    enter_group(w, group, group, group + 1);
    for (int index = 0; index < m->sweep; index++) {
        if (tw_is_sweep(index))
            gather_totals(w, m, &stages->at[index], group);
        else
            run_for_each_row(w, index);
    }
    sweep(w, m->sweep, split);
    const tw_stage *stage = &stages->at[m->sweep];
    for (const tw_totals *t = stage->totals; t < stage->totals + stage->totals_count; t++)
        memcpy(part_of(w, m, t, task), w->starts[t->tensor],
               (size_t)(w->rows * tw_type_size(tw_total_type(t))));
    if (m->sweep == stages->count - 2 && split == 0)
        run_for_each_row(w, stages->count - 1);
}

/* The team */

static size_t interpreter_bytes(const tw_stage *stage) {
    return stage->problem.node_count
               ? tw_epilogue_scratch_bytes(&stage->problem, tw_block_of(stage, stage->patch))
               : 0;
}

static void start_worker(worker *w) {
    const tw_stages *stages = w->self->stages;
    char *slots = w->scratch + stages->scratch_bytes;
    for (int i = 0; i < stages->count; slots += interpreter_bytes(&stages->at[i++])) {
        const tw_problem *p = &stages->at[i].problem;
        tw_interpreter_start(&w->interpreters[i], &w->self->epilogues[i], w->buffers, slots);
        for (int t = w->p->tensor_count; t < p->tensor_count; t++)
            w->interpreters[i].origins[t] = address_of(w, &p->tensors[t]);
    }
}

static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const meeting *m = (const meeting *)kernel;
    const reduce_kernel *self = m->self;
    worker w; /* too large to clear on every call */
    w.self = self;
    w.p = &self->stages->shared;
    w.buffers = buffers;
    w.scratch = scratch;
    w.batch = TW_NONE;
    w.ahead.count = 0;
    start_worker(&w);
    const int64_t groups = tw_count_groups(w.p, self->choice.sweeps.group);
    const int64_t per_task = tw_ceil_div(groups, self->team.tasks);
    for (int64_t task; tw_take_task(share, &task);) {
        if (self->choice.splits > 1)
            reduce_part(&w, m, task);
        else
            reduce_groups(&w, task * per_task, tw_min(groups, (task + 1) * per_task));
    }
    if (self->choice.sweeps.bypasses)
        tw_finish_bypassing();
}

static tw_team team_for(const tw_stages *stages, const tw_reduce_choice *choice) {
    const int64_t groups = tw_count_groups(&stages->shared, choice->sweeps.group);
    tw_team team = { work, choice->threads, groups * choice->splits, (size_t)stages->scratch_bytes };
    if (choice->splits == 1)
        team.tasks = choice->threads == 1 ? 1 : tw_min(groups, (int64_t)choice->threads * TASKS_PER_THREAD);
    for (int i = 0; i < stages->count; i++)
        team.scratch_bytes += interpreter_bytes(&stages->at[i]);
    return team;
}

size_t tw_reduce_workspace_bytes(const tw_stages *stages, const tw_reduce_choice *choice) {
    const tw_team team = team_for(stages, choice);
    return tw_team_workspace_bytes(&team) +
           (size_t)(choice->splits > 1 ? team.tasks * stages->totals_bytes : 0);
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const reduce_kernel *self = (const reduce_kernel *)kernel;
    meeting m = { .self = self, .parts = (char *)context->workspace + tw_team_workspace_bytes(&self->team) };
    TW_TRY(tw_check_indices(&self->stages->shared, buffers));
    const int last = self->stages->count - 2;
    for (m.sweep = self->choice.splits > 1 ? 1 : last; m.sweep <= last; m.sweep += 2)
        tw_team_run(&self->team, &m.kernel, buffers, context);
    return TW_OK;
}

/* Binding */

static void free_kernel(tw_kernel *kernel) {
    reduce_kernel *self = (reduce_kernel *)kernel;
    for (int i = 0; i < TW_MAX_STAGES; i++)
        tw_epilogue_free(&self->epilogues[i]);
    tw_arena_free(&self->arena);
    free(self);
}

static tw_status compile_stage(reduce_kernel *self, int index) {
    const tw_stage *stage = &self->stages->at[index];
    tw_epilogue *e = &self->epilogues[index];
    if (is_idle(stage))
        return TW_OK;
    TW_TRY(tw_epilogue_compile(&stage->problem, self->loops, tw_block_of(stage, stage->patch), e));
    tw_stage_steps *steps = &self->steps[index];
    TW_TRY(tw_list_steps(stage, e, self->loops, self->stages->shared.tensor_count, &self->arena, steps));
    for (int i = 0; i < steps->count && tw_is_sweep(index); i++)
        self->work += steps->at[i].work;
    return TW_OK;
}

static tw_status compile(reduce_kernel *self, const tw_problem *p) {
    TW_TRY(tw_cut_stages(p, self->choice.sweeps, &self->arena, &self->stages));
    self->team = team_for(self->stages, &self->choice);
    for (int i = 0; i < self->stages->count; i++)
        TW_TRY(compile_stage(self, i));
    const tw_stage *last = &self->stages->at[self->stages->count - 2];
    for (int t = 0; t < p->tensor_count; t++)
        self->fetched |= (uint64_t)(tw_row_stride(p, t) && tw_column_stride(p, t) && !p->tensors[t].is_table)
                         << t;
    for (int i = 0; i < last->bypass_count; i++)
        self->fetched &= ~(UINT64_C(1) << last->bypasses[i].output);
    return TW_OK;
}

tw_status tw_make_reduce_kernel(const tw_problem *p, const tw_loops *loops, const tw_reduce_choice *choice,
                                tw_kernel **kernel) {
    reduce_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (reduce_kernel){ { run, free_kernel }, .loops = loops, .choice = *choice };
    const tw_status status = compile(self, p);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}
