/* The definition of a problem, as a loop: slow, for every type, and the oracle for the other solvers. */
#include "backends/reference/reference.h"

#include <stdlib.h>

#include "base/pool.h"
#include "solver/indices.h"

#define SECONDS_PER_TERM 3e-9
#define SECONDS_PER_NODE 2e-8
#define SECONDS_PER_THREAD 1e-4 /* less work than this is not worth a thread */

enum { THREADS };

typedef struct {
    tw_kernel kernel;
    tw_problem *problem;
    int threads;
} reference_kernel;

typedef struct {
    const tw_problem *problem;
    const tw_value *buffers;
    int threads;
} job;

typedef struct {
    int64_t batch, row, column;
} position;

static char *address_of(const job *j, int tensor, position at) {
    const tw_problem *p = j->problem;
    const int64_t offset = tw_batch_offset(p, tensor, at.batch) + at.row * tw_row_stride(p, tensor) +
                           at.column * tw_column_stride(p, tensor);
    return tw_address(&p->tensors[tensor], j->buffers) + offset * tw_type_size(p->tensors[tensor].type);
}

/* One tensor of an operand, on the row of `a` or the column of `b` that a sum reads. */
typedef struct {
    const char *first; /* NULL for a literal */
    tw_type type;
    int64_t terms, step; /* so many terms share an element, and the next is so many bytes on */
    double literal;
} line;

typedef struct {
    const tw_operand *operand;
    line elements, scale, zero;
    int64_t index; /* of its row or column */
} reader;

static line line_of(const job *j, const tw_blockwise *blocks, position at) {
    if (blocks->tensor < 0)
        return (line){ .literal = blocks->literal };
    const tw_type type = j->problem->tensors[blocks->tensor].type;
    const position block = { at.batch, at.row / blocks->lines, at.column / blocks->lines };
    return (line){ address_of(j, blocks->tensor, block), type, blocks->terms,
                   blocks->depth_stride * tw_type_size(type) };
}

static reader reader_of(const job *j, const tw_operand *operand, position at, int64_t index) {
    const int nibbles = tw_nibbles_in(j->problem->tensors[operand->tensor].type);
    const tw_blockwise elements = { operand->tensor,
                                    .lines = operand->nibbles.axis == TW_ALONG_LINES ? nibbles : 1,
                                    .terms = operand->nibbles.axis == TW_ALONG_DEPTH ? nibbles : 1,
                                    .depth_stride = operand->depth_stride };
    reader r = { operand, line_of(j, &elements, at), .index = index };
    if (operand->decode == TW_DEQUANTISED) {
        r.scale = line_of(j, &operand->scale, at);
        r.zero = line_of(j, &operand->zero, at);
    }
    return r;
}

static tw_value load_term(const line *l, int64_t k) {
    return tw_load(l->first + k / l->terms * l->step, l->type);
}

static double as_real(tw_value value, tw_type type) { return tw_cast(value, type, TW_F64).real; }

static double real_term(const line *l, int64_t k) {
    return l->first ? as_real(load_term(l, k), l->type) : l->literal;
}

static tw_value decode(const reader *r, int64_t k) {
    const tw_operand *operand = r->operand;
    tw_value value = load_term(&r->elements, k);
    if (operand->nibbles.axis != TW_NO_NIBBLES) {
        const int64_t place = operand->nibbles.axis == TW_ALONG_DEPTH ? k : r->index;
        const int64_t nibble = (uint32_t)value.integer >> 4 * (place % tw_nibbles_in(r->elements.type)) & 15;
        value.integer = operand->nibbles.are_signed && nibble >= 8 ? nibble - 16 : nibble;
    }
    if (operand->decode != TW_DEQUANTISED)
        return value;
    value.real = (as_real(value, r->elements.type) - real_term(&r->zero, k)) * real_term(&r->scale, k);
    return tw_cast(value, TW_F64, operand->type);
}

static inline tw_value read_term(const reader *r, int64_t k) {
    const line *l = &r->elements;
    return r->operand->decode == TW_AS_STORED ? tw_load(l->first + k * l->step, l->type) : decode(r, k);
}

/* Floats are summed in f64 and rounded once, so that the oracle errs less than what it checks. */
typedef struct {
    bool is_float;
    double real;
    uint64_t integer;
} sum;

/* A NULL `a` reads zeros. */
static void add_terms(sum *total, const reader *a, const reader *b, int64_t count) {
    for (int64_t k = 0; k < count; k++) {
        const tw_value x = a ? read_term(a, k) : (tw_value){ 0 }, y = read_term(b, k);
        if (total->is_float)
            total->real += x.real * y.real;
        else
            total->integer += (uint64_t)x.integer * (uint64_t)y.integer;
    }
}

/* The readers start at the first channel of the first image's first pixel, and of the first tap. */
static void add_tap(sum *total, const tw_window *window, reader a, reader b, int64_t tap) {
    int64_t row = a.index, in_input = 0, in_filter = 0;
    bool is_inside = true;
    for (int axis = TW_WINDOW_AXES - 1; axis >= 0; axis--) {
        const tw_window_axis *at = &window->axes[axis];
        const int64_t place = row % at->output * at->stride - at->padding + tap % at->taps * at->dilation;
        is_inside &= place >= 0 && place < at->input;
        in_input += is_inside ? place * at->input_stride : 0;
        in_filter += tap % at->taps * at->filter_stride;
        row /= at->output;
        tap /= at->taps;
    }
    a.elements.first += (in_input + row * window->image_stride) * tw_type_size(a.elements.type);
    b.elements.first += in_filter * tw_type_size(b.elements.type);
    add_terms(total, is_inside ? &a : NULL, &b, window->channels);
}

static tw_value sum_product(const job *j, const tw_product *product, position at) {
    const tw_problem *p = j->problem;
    while (tw_is_grouped(p) && tw_end_of_group(p, j->buffers, at.batch) <= at.row)
        if (++at.batch == tw_batches(p))
            return (tw_value){ 0 };
    const tw_type type = tw_sum_type(p);
    const reader a = reader_of(j, &product->a, at, at.row), b = reader_of(j, &product->b, at, at.column);
    sum total = { tw_is_float(type) };
    if (tw_is_windowed(p))
        for (int64_t tap = 0; tap < p->depth / p->window.channels; tap++)
            add_tap(&total, &p->window, a, b, tap);
    else
        add_terms(&total, &a, &b, p->depth);
    if (total.is_float)
        return tw_cast((tw_value){ .real = total.real }, TW_F64, type);
    return (tw_value){ .integer = type == TW_I64 ? (int64_t)total.integer : (int32_t)total.integer };
}

static tw_value look_up(const job *j, const tw_node *node, position at) {
    const tw_table *table = &j->problem->tensors[node->index].table;
    const int64_t index =
        tw_index_at(address_of(j, table->indices, at), j->problem->tensors[table->indices].type);
    return tw_load(address_of(j, node->index, at) + tw_entry_offset(table, index) * tw_type_size(node->type),
                   node->type);
}

static tw_value evaluate(const job *j, const tw_node *node, const tw_value *values, position at) {
    const tw_problem *p = j->problem;
    if (node->op == TW_OP_LITERAL)
        return node->literal;
    if (node->op == TW_OP_PRODUCT)
        return sum_product(j, &p->products[node->index], at);
    if (node->op == TW_OP_LOAD && p->tensors[node->index].role == TW_BY_VALUE)
        return j->buffers[p->tensors[node->index].buffer];
    if (node->op == TW_OP_LOOKUP)
        return look_up(j, node, at);
    if (node->op == TW_OP_LOAD)
        return tw_load(address_of(j, node->index, at), node->type);

    const int arity = tw_ops[node->op].arity;
    tw_value args[TW_MAX_ARITY] = { 0 };
    for (int i = 0; i < arity; i++)
        args[i] = values[node->args[i]];
    const tw_type from = p->nodes[node->args[arity - 1]].type;
    if (node->op != TW_OP_STORE)
        return tw_evaluate(node->op, node->type, from, args);
    tw_store(address_of(j, node->index, at), node->type, tw_cast(args[0], from, node->type));
    return args[0];
}

static void compute_share(void *argument, int thread) {
    const job *j = argument;
    const tw_problem *p = j->problem;
    const int64_t rows = tw_rows(p), columns = tw_columns(p), elements = tw_result_elements(p);
    const int64_t share = tw_ceil_div(elements, j->threads);
    tw_value values[TW_MAX_NODES];
    for (int64_t e = thread * share; e < tw_min(elements, (thread + 1) * share); e++) {
        const position at = { e / columns / rows, e / columns % rows, e % columns };
        for (int i = 0; i < p->node_count; i++)
            values[i] = evaluate(j, &p->nodes[i], values, at);
    }
}

/* Reductions. The values that one combines are a row, even where they span several batches. */

static int64_t count_rows(const tw_problem *p) { return tw_batches(p) / tw_reduced_batches(p) * tw_rows(p); }

static position position_in_row(const tw_problem *p, int64_t row, int64_t k) {
    return (position){ row / tw_rows(p) * tw_reduced_batches(p) + k / tw_columns(p), row % tw_rows(p),
                       k % tw_columns(p) };
}

/* Evaluates the nodes before `end`, given the reductions among them. What a row stores once, it stores last.
 */
static void evaluate_in_row(const job *j, int end, tw_value *values, int64_t row, int64_t k) {
    const tw_problem *p = j->problem;
    const position at = position_in_row(p, row, k);
    for (const tw_node *node = p->nodes; node < p->nodes + end; node++) {
        const bool waits = node->op == TW_OP_STORE && !tw_varies_along_reduced(p, node->index) &&
                           k + 1 < tw_reduced_length(p);
        if (!tw_is_reduction(node->op) && !waits)
            values[node - p->nodes] = evaluate(j, node, values, at);
    }
}

static tw_value reduce(const job *j, const tw_node *node, tw_value *values, int64_t row) {
    const int64_t length = tw_reduced_length(j->problem);
    const tw_type type = tw_wide(node->type);
    const tw_op op = node->op == TW_OP_AMAX ? TW_OP_MAXIMUM : TW_OP_ADD;
    tw_value total = { 0 };
    long double real = 0;
    for (int64_t k = 0; k < length; k++) {
        evaluate_in_row(j, node->args[0] + 1, values, row, k);
        const tw_value value = values[node->args[0]];
        if (op == TW_OP_ADD && tw_is_float(type))
            real += value.real;
        else
            total = k ? tw_evaluate(op, type, type, (tw_value[TW_MAX_ARITY]){ total, value }) : value;
    }
    if (op != TW_OP_ADD || !tw_is_float(type))
        return total;
    total.real = (double)(node->op == TW_OP_MEAN ? real / (long double)length : real);
    return tw_cast(total, TW_F64, type);
}

static void reduce_share(void *argument, int thread) {
    const job *j = argument;
    const tw_problem *p = j->problem;
    const int64_t rows = count_rows(p), share = tw_ceil_div(rows, j->threads);
    tw_value values[TW_MAX_NODES] = { 0 };
    for (int64_t row = thread * share; row < tw_min(rows, (thread + 1) * share); row++) {
        for (int i = 0; i < p->node_count; i++)
            if (tw_is_reduction(p->nodes[i].op))
                values[i] = reduce(j, &p->nodes[i], values, row);
        for (int64_t k = 0; k < tw_reduced_length(p); k++)
            evaluate_in_row(j, p->node_count, values, row, k);
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const reference_kernel *self = (const reference_kernel *)kernel;
    TW_TRY(tw_check_indices(self->problem, buffers));
    TW_TRY(tw_check_offsets(self->problem, buffers));
    tw_parallel_for(context, self->threads, self->problem->reduced_axes ? reduce_share : compute_share,
                    &(job){ self->problem, buffers, self->threads });
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((reference_kernel *)kernel)->problem);
    free(kernel);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double elements = (double)tw_result_elements(p);
    int passes = 1;
    for (int i = 0; i < p->node_count; i++)
        passes += tw_is_reduction(p->nodes[i].op);
    const double sums = tw_problem_flops(p) / 2 * SECONDS_PER_TERM,
                 nodes = elements * passes * p->node_count * SECONDS_PER_NODE;
    const double worthwhile = 1 + (sums + nodes) / SECONDS_PER_THREAD;
    const int threads = worthwhile < target->cores ? (int)worthwhile : target->cores;
    tw_offer(offers, &(tw_candidate){ p,
                                      { [THREADS] = threads },
                                      .cost = { .math_s = sums / threads, .epilogue_s = nodes / threads } });
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    reference_kernel *self = malloc(sizeof *self);
    tw_problem *problem = tw_problem_clone(candidate->problem);
    if (!self || !problem) {
        free(self);
        free(problem);
        return TW_OUT_OF_MEMORY();
    }
    *self = (reference_kernel){ { run, free_kernel }, problem, candidate->knobs[THREADS] };
    *kernel = &self->kernel;
    return TW_OK;
}

const tw_solver tw_reference_solver = {
    .name = "reference",
    .file = "src/backends/reference/reference.c",
    .device = TW_CPU,
    .kind = TW_LAST_RESORT,
    .knob_names = { [THREADS] = "threads" },
    .propose = propose,
    .bind = bind,
};
