/* Compiles a problem's nodes into passes. */
#include "backends/cpu/epilogue.h"

#include <stdlib.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/gather.h"
#include "backends/cpu/loop.h"
#include "base/machine.h"

enum {
    WIDEST_ELEMENT = 8,
    MOST_PASSES = 3, /* for one node: convert, narrow, and then widen or scatter */
    SPARE_SLOTS = 2  /* for the values between those */
};

typedef struct {
    const tw_problem *problem;
    const tw_loops *loops;
    tw_epilogue *epilogue;
    int store_count;
    struct {
        tw_spot spot;
        int uses;
    } values[TW_MAX_NODES];                  /* by node */
    int readers[TW_MAX_NODES + SPARE_SLOTS]; /* by slot: the reads that are still to come */
} compiler;

static int64_t slot_bytes(tw_block_size size) {
    return tw_round_up(size.rows * size.columns * WIDEST_ELEMENT, TW_CACHE_LINE);
}

size_t tw_epilogue_scratch_bytes(const tw_problem *p, tw_block_size size) {
    return (size_t)((p->node_count + SPARE_SLOTS) * slot_bytes(size));
}

/* Slots */

/* A value that is the same in every row is computed for one, and has no row stride. */
static tw_spot take_slot(compiler *c, tw_type type, bool varies_by_row) {
    const tw_block_size size = c->epilogue->size;
    const int64_t element = tw_type_size(type);
    int slot = 0;
    while (c->readers[slot] > 0)
        slot++;
    c->readers[slot] = 1;
    return (tw_spot){ TW_AT_SCRATCH, slot * slot_bytes(size), varies_by_row ? size.columns * element : 0,
                      element };
}

static void add_readers(compiler *c, tw_spot spot, int count) {
    if (spot.origin == TW_AT_SCRATCH)
        c->readers[spot.offset / slot_bytes(c->epilogue->size)] += count;
}

/* Passes. Each of these reads its arguments once, and gives a result that is to be read once. */

static tw_spot emit(compiler *c, tw_instruction instruction, tw_type result) {
    bool varies_by_row = false;
    for (int i = 0; i < instruction.arity; i++)
        varies_by_row |= instruction.in[i].row_stride != 0;
    instruction.out = take_slot(c, result, varies_by_row);
    for (int i = 0; i < instruction.arity; i++)
        add_readers(c, instruction.in[i], -1);
    c->epilogue->instructions[c->epilogue->instruction_count++] = instruction;
    return instruction.out;
}

/* A NULL loop has nothing to do. */
static tw_spot apply(compiler *c, tw_loop *loop, tw_spot value, tw_type result) {
    return loop ? emit(c, (tw_instruction){ loop, .arity = 1, .in = { value } }, result) : value;
}

static tw_spot copy(compiler *c, tw_spot value, tw_type type) {
    return apply(c, tw_copy_loop(c->loops, type), value, type);
}

static tw_spot widen(compiler *c, tw_spot value, tw_type type) {
    return apply(c, c->loops->widen[type], value, tw_wide(type));
}

/* Gives elements of the node's type, as they are in memory. */
static tw_spot convert_argument(compiler *c, const tw_node *node) {
    const tw_type from = tw_wide(c->problem->nodes[node->args[0]].type), to = node->type;
    tw_spot value = c->values[node->args[0]].spot;
    tw_loop *cast = tw_cast_loop(c->loops, from, to);
    if (cast)
        value = emit(c, (tw_instruction){ cast, from, to, .arity = 1, .in = { value } }, tw_wide(to));
    return apply(c, c->loops->narrow[to], value, to);
}

/* Nodes */

static tw_spot spot_of_tensor(const compiler *c, int tensor) {
    const tw_block *block = &c->epilogue->tensors[tensor];
    return (tw_spot){ tensor, 0, block->row_stride, block->column_stride };
}

static bool is_dense(tw_spot spot, tw_type type) { return spot.column_stride == tw_type_size(type); }

static tw_spot compile_load(compiler *c, const tw_node *node) {
    const tw_spot tensor = spot_of_tensor(c, node->index);
    return widen(c, is_dense(tensor, node->type) ? tensor : copy(c, tensor, node->type), node->type);
}

static tw_spot compile_lookup(compiler *c, const tw_node *node) {
    const tw_tensor_info *tensors = c->epilogue->problem->tensors;
    const tw_table *table = &tensors[node->index].table;
    const tw_instruction gather = { tw_gather,
                                    tensors[table->indices].type,
                                    node->type,
                                    2,
                                    .in = { spot_of_tensor(c, node->index),
                                            spot_of_tensor(c, table->indices) },
                                    .table = table };
    return widen(c, emit(c, gather, node->type), node->type);
}

static tw_spot compile_operation(compiler *c, const tw_node *node) {
    const int arity = tw_ops[node->op].arity;
    const tw_type from = tw_wide(c->problem->nodes[node->args[arity - 1]].type);
    tw_instruction instruction = { tw_operation_loop(c->loops, node->op, from), from, node->type, arity };
    for (int i = 0; i < arity; i++)
        instruction.in[i] = c->values[node->args[i]].spot;
    return emit(c, instruction, tw_wide(node->type));
}

/* The newest pass, if it made this value and nothing else will read it. */
static tw_instruction *sole_maker(const compiler *c, tw_spot value) {
    const tw_epilogue *e = c->epilogue;
    if (e->instruction_count == 0 || value.origin != TW_AT_SCRATCH)
        return NULL;
    tw_instruction *newest = &e->instructions[e->instruction_count - 1];
    const bool made_it = newest->out.origin == TW_AT_SCRATCH && newest->out.offset == value.offset;
    return made_it && c->readers[value.offset / slot_bytes(e->size)] == 1 ? newest : NULL;
}

static void compile_store(compiler *c, const tw_node *node) {
    const tw_spot tensor = spot_of_tensor(c, node->index), value = convert_argument(c, node);
    tw_instruction *maker = is_dense(tensor, node->type) ? sole_maker(c, value) : NULL;
    tw_epilogue *e = c->epilogue;
    if (maker)
        maker->out = tensor;
    else
        e->instructions[e->instruction_count++] =
            (tw_instruction){ tw_copy_loop(c->loops, node->type), .arity = 1, .out = tensor,
                              .in = { value } };
    add_readers(c, value, -1);
}

static tw_spot compile_value(compiler *c, const tw_node *node) {
    const int64_t sum = tw_type_size(tw_wide(node->type));
    switch (node->op) {
    case TW_OP_PRODUCT: return (tw_spot){ TW_AT_SUMS + node->index, 0, c->epilogue->size.columns * sum, sum };
    case TW_OP_LOAD: return compile_load(c, node);
    case TW_OP_LOOKUP: return compile_lookup(c, node);
    case TW_OP_CAST: return widen(c, convert_argument(c, node), node->type);
    default: return compile_operation(c, node);
    }
}

static bool is_scalar(const tw_problem *p, const tw_node *node) {
    return node->op == TW_OP_LITERAL ||
           (node->op == TW_OP_LOAD && p->tensors[node->index].role == TW_BY_VALUE);
}

/* A scalar's slot is taken before any other, and its extra reader keeps it for every block. */
static void compile_scalar(compiler *c, int index) {
    const tw_node *node = &c->problem->nodes[index];
    const tw_type type = tw_wide(node->type);
    const tw_spot spot = c->values[index].spot = take_slot(c, type, false);
    add_readers(c, spot, c->values[index].uses);
    const int buffer = node->op == TW_OP_LOAD ? c->problem->tensors[node->index].buffer : TW_NONE;
    c->epilogue->scalars[c->epilogue->scalar_count++] =
        (tw_scalar){ tw_copy_loop(c->loops, type), type, buffer, node->literal, spot };
}

/* One store may overwrite an input that a later one is still to read. */
static bool may_be_overwritten(const compiler *c, int index) {
    const tw_problem *p = c->problem;
    for (int i = p->node_count - c->store_count + 1; i < p->node_count; i++)
        if (p->nodes[i].args[0] == index && c->values[index].spot.origin < TW_AT_SUMS)
            return true;
    return false;
}

static void compile_nodes(compiler *c) {
    const tw_problem *p = c->problem;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        c->store_count += node->op == TW_OP_STORE;
        for (int i = 0; i < tw_ops[node->op].arity; i++)
            c->values[node->args[i]].uses++;
    }
    for (int i = 0; i < p->node_count; i++)
        if (is_scalar(p, &p->nodes[i]))
            compile_scalar(c, i);
    for (int i = 0; i < p->node_count - c->store_count; i++) {
        if (is_scalar(p, &p->nodes[i]))
            continue;
        tw_spot *spot = &c->values[i].spot;
        *spot = compile_value(c, &p->nodes[i]);
        if (may_be_overwritten(c, i))
            *spot = copy(c, *spot, tw_wide(p->nodes[i].type));
        add_readers(c, *spot, c->values[i].uses - 1);
    }
    for (int i = p->node_count - c->store_count; i < p->node_count; i++)
        compile_store(c, &p->nodes[i]);
}

tw_status tw_epilogue_compile(const tw_problem *p, const tw_loops *loops, tw_block_size size,
                              tw_epilogue *epilogue) {
    const size_t nodes = (size_t)p->node_count;
    *epilogue = (tw_epilogue){ tw_problem_clone(p), size,
                               .instructions = malloc(MOST_PASSES * nodes * sizeof(tw_instruction)),
                               .scalars = malloc(nodes * sizeof(tw_scalar)) };
    if (!epilogue->problem || !epilogue->instructions || !epilogue->scalars)
        return TW_OUT_OF_MEMORY();
    for (int t = 0; t < p->tensor_count; t++) {
        const int64_t element = tw_type_size(p->tensors[t].type);
        epilogue->tensors[t].row_stride = tw_row_stride(p, t) * element;
        epilogue->tensors[t].column_stride = tw_columns(p) == 1 ? element : tw_column_stride(p, t) * element;
    }
    compile_nodes(&(compiler){ p, loops, epilogue });
    return TW_OK;
}

void tw_epilogue_free(tw_epilogue *epilogue) {
    free(epilogue->problem);
    free(epilogue->instructions);
    free(epilogue->scalars);
}

/* The estimate */

enum { CYCLES_PER_PASS = 20, CYCLES_PER_ROW = 3, INSTRUCTIONS_PER_CYCLE = 2 };

/* Operations that work on one element at a time. */
static bool is_scalar_work(const tw_problem *p, const tw_node *node) {
    if (node->op == TW_OP_LOOKUP)
        return tw_column_stride(p, node->index) != 1 ||
               tw_column_stride(p, p->tensors[node->index].table.indices);
    if (node->op == TW_OP_LOAD || node->op == TW_OP_STORE)
        return tw_abs(tw_column_stride(p, node->index)) > 1;
    if (node->op < TW_OP_CAST && node->type == TW_F64)
        return !tw_isas[0].loops->on_f64[node->op];
    if (tw_type_size(node->type) == WIDEST_ELEMENT)
        return true;
    return node->op < TW_OP_CAST && tw_is_float(node->type) && !tw_isas[0].loops->on_f32[node->op];
}

double tw_epilogue_cycles(const tw_problem *p, const tw_isa *isa, tw_block_size size) {
    const int64_t rows = tw_min(size.rows, tw_rows(p)), columns = tw_min(size.columns, tw_columns(p));
    double per_block = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (is_scalar(p, node) || node->op == TW_OP_PRODUCT)
            continue;
        const int64_t steps = is_scalar_work(p, node) ? columns : tw_ceil_div(columns, isa->lanes);
        const double per_row = (double)(steps * (tw_ops[node->op].cost + 1)) / INSTRUCTIONS_PER_CYCLE;
        per_block += CYCLES_PER_PASS + (double)rows * (CYCLES_PER_ROW + per_row);
    }
    return per_block * (double)(tw_batches(p) * tw_rows(p) * tw_columns(p)) / (double)(rows * columns);
}
