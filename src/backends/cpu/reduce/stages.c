/* Writes each stage as an elementwise problem, and lays out the memory that passes between them. */
#include "backends/cpu/reduce/stages.h"

#include <string.h>

#include "backends/cpu/reduce/assign.h"
#include "base/machine.h"

enum {
    PATCH_ELEMENTS = 2048, /* a few such values fit in L1 together */
    LINE_ELEMENTS = 16,    /* of f32: a patch that is this deep uses the whole of each line that it gathers */
    STRIP_ELEMENTS = 64,   /* a chain is slow on shorter rows */
    ACROSS_DEPTH = 8,      /* as many streams as the hardware prefetches */
    MOST_JOINED_RUNS = 16384 /* each takes a line of scratch */
};

typedef struct {
    const tw_problem *p;
    tw_stages *stages;
    tw_tensor_info *tensors;
    tw_assignment by_node[TW_MAX_NODES];
    int saved_in[TW_MAX_NODES], totals_in[TW_MAX_NODES]; /* tensors */
} cutter;

/* One stage, as it is written. */
typedef struct {
    cutter *cutter;
    tw_stage *stage;
    tw_tensor_info *tensors;
    tw_node *nodes;
    int copies[TW_MAX_NODES]; /* of the given nodes, or TW_NONE */
    int store_count;
    tw_node stores[TW_MAX_TENSORS];
} writer;

bool tw_is_against_grain(const tw_problem *p, int tensor, bool is_across) {
    const int64_t down = tw_abs(tw_row_stride(p, tensor)), along = tw_abs(tw_column_stride(p, tensor));
    return down && along && (is_across ? along < down : down < along);
}

/* Memory */

static tw_tensor_info take_scratch(tw_stages *stages, tw_type type, int64_t elements) {
    const tw_tensor_info tensor = { TW_VARIABLE, type, TW_NONE,
                                    .offset = stages->scratch_bytes / tw_type_size(type) };
    stages->scratch_bytes += tw_round_up(elements * tw_type_size(type), TW_CACHE_LINE);
    return tensor;
}

/* For a value that each row has once, or if it `varies`, for each element. */
static int add_shared(cutter *c, tw_type type, bool varies) {
    tw_problem *shared = &c->stages->shared;
    const tw_sweep_choice choice = c->stages->choice;
    const int64_t length = varies ? tw_reduced_length(shared) : 1;
    tw_tensor_info *tensor = &c->tensors[shared->tensor_count];
    *tensor = take_scratch(c->stages, type, choice.group * length);
    tensor->strides[shared->rank - 2] = choice.is_across ? 1 : length;
    int64_t stride = choice.is_across ? choice.group : 1;
    for (int axis = shared->rank - 1; axis >= 0 && varies; axis--)
        if (shared->reduced_axes >> axis & 1) {
            tensor->strides[axis] = stride;
            stride *= shared->extents[axis];
        }
    return shared->tensor_count++;
}

static tw_totals totals_of(const cutter *c, int node) {
    return (tw_totals){ c->p->nodes[node].op, tw_wide(c->p->nodes[node].type), c->totals_in[node] };
}

static void add_shared_tensors(cutter *c) {
    for (int i = 0; i < c->p->node_count; i++)
        if (tw_is_reduction(c->p->nodes[i].op)) {
            const tw_totals totals = totals_of(c, i);
            c->totals_in[i] = add_shared(c, tw_total_type(&totals), false);
        }
    c->stages->totals_bytes = c->stages->scratch_bytes;
    for (int i = 0; i < c->p->node_count; i++)
        if (c->by_node[i].is_saved)
            c->saved_in[i] = add_shared(c, tw_wide(c->p->nodes[i].type), c->by_node[i].varies);
}

/* Patches */

/* The patch's width sets the order of a sum, so invariance lets no stride change that. */
static bool should_be_deep(const cutter *c, int stage) {
    if (c->p->invariant && stage < c->stages->count - 2)
        return false;
    for (int i = 0; i < c->p->node_count; i++) {
        const tw_node *node = &c->p->nodes[i];
        if ((node->op == TW_OP_LOAD || node->op == TW_OP_STORE) && c->by_node[i].computed_by >> stage & 1 &&
            tw_is_against_grain(c->p, node->index, c->stages->choice.is_across))
            return true;
    }
    return false;
}

/* The parts are nearly equal, and all but the last are whole lines. */
static int64_t even_part(int64_t whole, int64_t most) {
    return tw_min(whole, tw_round_up(tw_ceil_div(whole, tw_ceil_div(whole, most)), LINE_ELEMENTS));
}

static tw_patch choose_patch(const cutter *c, int stage) {
    const int64_t group = c->stages->choice.group, columns = tw_columns(c->p);
    if (!tw_is_sweep(stage))
        return (tw_patch){ tw_min(group, PATCH_ELEMENTS), 1 };
    const bool is_deep = should_be_deep(c, stage);
    if (c->stages->choice.is_across) {
        const int64_t rows = even_part(group, PATCH_ELEMENTS / (is_deep ? LINE_ELEMENTS : ACROSS_DEPTH));
        return (tw_patch){ rows, tw_min(columns, tw_min(PATCH_ELEMENTS / rows, TW_LONGEST_NARROW_SUM)) };
    }
    const int64_t elements = is_deep ? 2 * PATCH_ELEMENTS : PATCH_ELEMENTS;
    const int64_t width = even_part(columns, is_deep ? tw_max(elements / group, STRIP_ELEMENTS) : elements);
    return (tw_patch){ tw_min(group, tw_max(elements / width, 1)), width };
}

/* Nodes */

static int add_node(writer *w, tw_node node) {
    w->nodes[w->stage->problem.node_count] = node;
    return w->stage->problem.node_count++;
}

static int add_load(writer *w, int tensor) {
    return add_node(w, (tw_node){ TW_OP_LOAD, w->tensors[tensor].type, .index = tensor });
}

static void add_store(writer *w, int value, int tensor) {
    w->stores[w->store_count++] = (tw_node){ TW_OP_STORE, w->tensors[tensor].type, { value }, tensor };
}

static int value_of(writer *w, int node) {
    if (w->copies[node] == TW_NONE)
        w->copies[node] = add_load(w, w->cutter->saved_in[node]);
    return w->copies[node];
}

static int add_result_of_reduction(writer *w, int node) {
    const tw_totals totals = totals_of(w->cutter, node);
    int value = add_load(w, totals.tensor);
    if (totals.op == TW_OP_MEAN) {
        const tw_value length = { .real = (double)tw_reduced_length(w->cutter->p) };
        const int divisor = add_node(w, (tw_node){ TW_OP_LITERAL, TW_F64, .literal = length });
        value = add_node(w, (tw_node){ TW_OP_DIV, TW_F64, { value, divisor } });
    }
    return tw_total_type(&totals) == totals.type
               ? value
               : add_node(w, (tw_node){ TW_OP_CAST, totals.type, { value } });
}

static int add_patch_tensor(writer *w, tw_type type, bool runs_down) {
    const tw_block_size size = tw_block_of(w->stage, w->stage->patch);
    tw_tensor_info *tensor = &w->tensors[w->stage->problem.tensor_count];
    *tensor = take_scratch(w->cutter->stages, type, size.rows * size.columns);
    tensor->strides[0] = runs_down ? 1 : size.columns;
    tensor->strides[1] = runs_down ? size.rows : 1;
    return w->stage->problem.tensor_count++;
}

/* Only whole lines bypass the caches, and few of a short run's are whole unless the runs are joined. */
static bool can_join_runs(const writer *w, tw_type type) {
    const tw_problem *p = w->cutter->p;
    const int64_t rows = w->stage->patch.rows, shortest = (w->cutter->stages->choice.group - 1) % rows + 1;
    return !w->stage->is_across && tw_reduced_batches(p) == 1 && tw_columns(p) <= MOST_JOINED_RUNS &&
           rows < tw_rows(p) && shortest * tw_type_size(type) >= TW_CACHE_LINE;
}

/* The ends follow the patch, since a copy reads up to a line past that. */
static int add_bypass(writer *w, int output, bool runs_down) {
    const tw_type type = w->tensors[output].type;
    tw_bypass *bypass = &w->stage->bypasses[w->stage->bypass_count++];
    *bypass = (tw_bypass){ add_patch_tensor(w, type, runs_down), output, runs_down, .ends = TW_NONE };
    if (runs_down && can_join_runs(w, type))
        bypass->ends =
            take_scratch(w->cutter->stages, TW_U8, tw_columns(w->cutter->p) * TW_CACHE_LINE).offset;
    return bypass->patch;
}

/* The last sweep feeds no totals, so it has the tensors that their inputs might have needed. */
static int destination_of(writer *w, int store) {
    const int output = w->cutter->p->nodes[store].index;
    const int64_t *strides = w->tensors[output].strides;
    if (!w->cutter->stages->choice.bypasses || !w->cutter->by_node[store].varies ||
        w->stage->bypass_count == TW_MAX_BYPASSES || (strides[0] != 1 && strides[1] != 1))
        return output;
    return add_bypass(w, output, strides[1] != 1);
}

static void compute(writer *w, int node) {
    tw_node copy = w->cutter->p->nodes[node];
    for (int arg = 0; arg < tw_ops[copy.op].arity && !tw_is_reduction(copy.op); arg++)
        copy.args[arg] = value_of(w, copy.args[arg]);
    if (copy.op == TW_OP_STORE)
        add_store(w, copy.args[0], destination_of(w, node));
    else
        w->copies[node] = tw_is_reduction(copy.op) ? add_result_of_reduction(w, node) : add_node(w, copy);
    if (w->cutter->by_node[node].is_saved)
        add_store(w, w->copies[node], w->cutter->saved_in[node]);
}

/* A tensor in which the stage's patch of this value has dense rows. */
static int tensor_holding(writer *w, int node) {
    cutter *c = w->cutter;
    const int value = value_of(w, node);
    if (c->by_node[node].is_saved && c->by_node[node].varies)
        return c->saved_in[node];
    if (tw_is_dense_load(c->p, node, w->stage->is_across))
        return c->p->nodes[node].index;
    const int tensor = add_patch_tensor(w, tw_wide(c->p->nodes[node].type), false);
    add_store(w, value, tensor);
    return tensor;
}

static void feed(writer *w, int reduction) {
    tw_totals *totals = &w->stage->totals[w->stage->totals_count++];
    int inputs[2];
    *totals = totals_of(w->cutter, reduction);
    totals->input_count = tw_inputs_of_reduction(w->cutter->p, w->cutter->by_node, reduction, inputs);
    totals->inputs[0] = totals->inputs[1] = tensor_holding(w, inputs[0]);
    if (totals->input_count == 2 && inputs[1] != inputs[0])
        totals->inputs[1] = tensor_holding(w, inputs[1]);
}

/* Stages */

/* Work on a value for each row is across, with a single column. */
static void start_stage(writer *w, int index) {
    const tw_problem *shared = &w->cutter->stages->shared;
    tw_stage *stage = w->stage;
    stage->is_across = w->cutter->stages->choice.is_across || !tw_is_sweep(index);
    stage->patch = choose_patch(w->cutter, index);
    const tw_block_size whole =
        tw_block_of(stage, (tw_patch){ tw_rows(shared), tw_is_sweep(index) ? tw_columns(shared) : 1 });
    stage->problem = (tw_problem){ 2,
                                   { whole.rows, whole.columns },
                                   .tensor_count = shared->tensor_count,
                                   .tensors = w->tensors,
                                   .nodes = w->nodes };
    for (int t = 0; t < shared->tensor_count; t++) {
        w->tensors[t] = shared->tensors[t];
        memset(w->tensors[t].strides, 0, sizeof w->tensors[t].strides);
        w->tensors[t].strides[stage->is_across] = tw_row_stride(shared, t);
        w->tensors[t].strides[!stage->is_across] = tw_column_stride(shared, t);
    }
}

static tw_status write_stage(cutter *c, int index, tw_arena *arena) {
    enum { MORE_NODES = 3 * TW_MAX_REDUCTIONS + TW_MAX_TENSORS };
    writer w = { c, &c->stages->at[index] };
    TW_TRY(TW_NEW(arena, w.tensors, c->stages->shared.tensor_count + 2 * TW_MAX_REDUCTIONS));
    TW_TRY(TW_NEW(arena, w.nodes, c->p->node_count + MORE_NODES));
    start_stage(&w, index);
    for (int i = 0; i < c->p->node_count; i++) {
        w.copies[i] = TW_NONE;
        if (c->by_node[i].computed_by >> index & 1)
            compute(&w, i);
        if (tw_is_reduction(c->p->nodes[i].op) && tw_feeding_stage(&c->by_node[i]) == index)
            feed(&w, i);
    }
    for (int i = 0; i < w.store_count; i++)
        add_node(&w, w.stores[i]);
    return TW_OK;
}

tw_status tw_cut_stages(const tw_problem *p, tw_sweep_choice choice, tw_arena *arena, tw_stages **stages) {
    cutter c = { p };
    TW_TRY(TW_NEW(arena, c.stages, 1));
    TW_TRY(TW_NEW(arena, c.tensors, TW_MAX_TENSORS));
    *stages = c.stages;
    c.stages->choice = choice;
    c.stages->shared = *p;
    c.stages->shared.tensors = memcpy(c.tensors, p->tensors, (size_t)p->tensor_count * sizeof *p->tensors);
    c.stages->shared.nodes = NULL;
    c.stages->shared.node_count = 0;
    c.stages->count = tw_assign_nodes(p, choice, c.by_node);
    add_shared_tensors(&c);
    for (int i = 0; i < c.stages->count; i++)
        TW_TRY(write_stage(&c, i, arena));
    return TW_OK;
}
