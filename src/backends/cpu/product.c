/* for each task, taken by any thread:
 *     for each block of the depth:             pack this block of A, if it needs that
 *         for each group of columns:           pack this block of B, if it needs that; it stays in L2
 *             for each strip of rows:          its part of A stays in L1
 *                 for each panel: one tile     sums in registers, while the next block of B is prefetched
 *                 after the last block, the epilogue of this strip
 *
 * Sums wait in the thread's scratch between blocks, so an output is written once and never read. */
#include "backends/cpu/product.h"

#include <stdlib.h>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/pack.h"
#include "base/machine.h"

enum { LINE_FLOATS = TW_CACHE_LINE / sizeof(float) };

/* The parts of a thread's scratch, in floats. Each product has its own sums and its own B. */
typedef struct {
    int64_t sums, a, b;
} scratch_sizes;

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_epilogue epilogue;
    const tw_isa *isa;
    tw_blocking blocking;
    scratch_sizes sizes;
    int64_t panel_width, row_blocks, column_blocks;
} product_kernel;

typedef struct {
    int64_t first, count;
} range;

/* One thread, and where it is in the loops above. */
typedef struct {
    const product_kernel *kernel;
    const tw_problem *problem;
    float *sums, *packed_a, *packed_b;
    range rows, columns, terms;
    tw_interpreter interpreter;
} walker;

static range range_from(int64_t first, int64_t most, int64_t end) {
    return (range){ first, tw_min(most, end - first) };
}

static int64_t end_of(range r) { return r.first + r.count; }

/* Operands */

/* An odd number of lines, so that the rows of a strip fall in different sets of the cache. */
static int64_t packed_a_stride(const tw_blocking *blocking) {
    return (tw_ceil_div(blocking->depth, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static tw_source block_of_a(const walker *w) {
    const tw_operand *a = &w->problem->products[0].a;
    const tw_type type = w->problem->tensors[a->tensor].type;
    const tw_block matrix = { w->interpreter.matrices[a->tensor],
                              w->kernel->epilogue.tensors[a->tensor].row_stride,
                              a->depth_stride * tw_type_size(type) };
    return (tw_source){ tw_block_from(matrix, w->rows.first, w->terms.first), type, w->rows.count,
                        w->terms.count };
}

static tw_source block_of_b(const walker *w, const tw_operand *b, range group) {
    const tw_type type = w->problem->tensors[b->tensor].type;
    const tw_block matrix = { w->interpreter.matrices[b->tensor], b->depth_stride * tw_type_size(type),
                              w->kernel->epilogue.tensors[b->tensor].column_stride };
    return (tw_source){ tw_block_from(matrix, w->terms.first, group.first), type, w->terms.count,
                        group.count };
}

static void fetch_a(const walker *w, tw_strip *strip) {
    const tw_source a = block_of_a(w);
    if (w->kernel->blocking.a == TW_IN_PLACE) {
        strip->a = (const float *)a.block.data;
        strip->a_row_stride = a.block.row_stride / (int64_t)sizeof(float);
    } else {
        strip->a = w->packed_a;
        strip->a_row_stride = packed_a_stride(&w->kernel->blocking);
        tw_pack_rows(w->kernel->isa->loops, &a, w->packed_a, strip->a_row_stride);
    }
}

/* In floats, from the start of a prepacked matrix. */
static int64_t prepacked_offset(const walker *w, int64_t k, int64_t column) {
    return column * w->problem->depth + k * w->kernel->panel_width;
}

/* The block after this one, if this thread goes on to the next task. */
static int64_t next_prepacked_offset(const walker *w, range group) {
    if (end_of(group) < end_of(w->columns))
        return prepacked_offset(w, w->terms.first, end_of(group));
    if (end_of(w->terms) < w->problem->depth)
        return prepacked_offset(w, end_of(w->terms), w->columns.first);
    return prepacked_offset(w, 0, end_of(group) < tw_columns(w->problem) ? end_of(group) : 0);
}

static void fetch_b(const walker *w, int product, range group, tw_strip *strip) {
    const product_kernel *kernel = w->kernel;
    const tw_operand *operand = &w->problem->products[product].b;
    const int64_t width = kernel->panel_width;
    if (kernel->blocking.b == TW_PREPACKED) {
        const float *matrix = (const float *)w->interpreter.matrices[operand->tensor];
        strip->b = matrix + prepacked_offset(w, w->terms.first, group.first);
        strip->b_depth_stride = width;
        strip->b_panel_stride = width * w->problem->depth;
        strip->ahead = (uintptr_t)(matrix + next_prepacked_offset(w, group));
        strip->ahead_step =
            tw_ceil_div(width * (int64_t)sizeof(float), tw_ceil_div(w->rows.count, TW_TILE_ROWS));
        return;
    }
    const tw_source b = block_of_b(w, operand, group);
    if (kernel->blocking.b == TW_IN_PLACE && group.count % kernel->isa->lanes == 0) {
        strip->b = (const float *)b.block.data;
        strip->b_depth_stride = operand->depth_stride;
        strip->b_panel_stride = width;
    } else { /* in place, a last part of a vector would read past B */
        float *packed = w->packed_b + product * kernel->sizes.b;
        tw_pack_panels(kernel->isa, &b, packed, width);
        strip->b = packed;
        strip->b_depth_stride = width;
        strip->b_panel_stride = width * w->terms.count;
    }
    strip->ahead = (uintptr_t)strip->b;
    strip->ahead_step = 0;
}

/* The loops */

/* Seven or eight rows are better as two halves than as a whole tile and a sliver. */
static int64_t strip_height(int64_t rows_left) {
    if (rows_left > TW_TILE_ROWS && rows_left < 2 * (int64_t)TW_TILE_ROWS)
        return (rows_left + 1) / 2;
    return tw_min(rows_left, TW_TILE_ROWS);
}

/* `start` has A and the depth. With one block of depth, every strip uses the same sums. */
static void multiply_group(walker *w, range group, const tw_strip *start) {
    const product_kernel *kernel = w->kernel;
    const int products = w->problem->product_count;
    const bool keeps_sums = kernel->blocking.depth < w->problem->depth;
    const int64_t sums_of_group = (group.first - w->columns.first) * kernel->blocking.rows;
    tw_strip strips[TW_MAX_PRODUCTS];
    for (int i = 0; i < products; i++) {
        strips[i] = *start;
        strips[i].vectors = tw_ceil_div(group.count, kernel->isa->lanes);
        strips[i].sums = w->sums + i * kernel->sizes.sums + (keeps_sums ? sums_of_group : 0);
        fetch_b(w, i, group, &strips[i]);
    }
    for (int64_t row = 0, height; row < w->rows.count; row += height) {
        height = strip_height(w->rows.count - row);
        for (int i = 0; i < products; i++) {
            tw_strip *strip = &strips[i];
            strip->a = start->a + row * strip->a_row_stride;
            kernel->isa->loops->multiply[height](strip);
            w->interpreter.origins[TW_AT_SUMS + i] = (char *)strip->sums;
            strip->sums += keeps_sums ? height * strip->sums_row_stride : 0;
            strip->ahead += (uintptr_t)(strip->ahead_step * strip->depth);
        }
        if (end_of(w->terms) == w->problem->depth)
            tw_interpret(&w->interpreter, w->rows.first + row, group.first,
                         (tw_block_size){ height, group.count });
    }
}

static void compute_task(walker *w) {
    const int64_t depth = w->problem->depth, block_depth = w->kernel->blocking.depth;
    for (int64_t k = 0; k < depth; k += block_depth) {
        w->terms = range_from(k, block_depth, depth);
        tw_strip start = { .sums_row_stride = w->kernel->epilogue.size.columns,
                           .depth = w->terms.count,
                           .resumes = k > 0 };
        fetch_a(w, &start);
        for (int64_t column = w->columns.first; column < end_of(w->columns); column += TW_GROUP_COLUMNS)
            multiply_group(w, range_from(column, TW_GROUP_COLUMNS, end_of(w->columns)), &start);
    }
}

/* Tasks are numbered in row-major order, so that neighbours share their A. */
static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const product_kernel *self = (const product_kernel *)kernel;
    const tw_problem *p = self->epilogue.problem;
    const tw_blocking *blocking = &self->blocking;
    walker w; /* not zeroed: its interpreter is large */
    w.kernel = self;
    w.problem = p;
    w.sums = scratch;
    w.packed_a = w.sums + p->product_count * self->sizes.sums;
    w.packed_b = w.packed_a + self->sizes.a;
    tw_interpreter_start(&w.interpreter, &self->epilogue, buffers,
                         w.packed_b + p->product_count * self->sizes.b);
    for (int64_t task; tw_take_task(share, &task);) {
        const int64_t row_block = task / self->column_blocks;
        tw_interpreter_enter_batch(&w.interpreter, row_block / self->row_blocks);
        w.rows = range_from(row_block % self->row_blocks * blocking->rows, blocking->rows, tw_rows(p));
        w.columns =
            range_from(task % self->column_blocks * blocking->columns, blocking->columns, tw_columns(p));
        compute_task(&w);
    }
}

/* The kernel */

tw_block_size tw_strip_size(const tw_problem *p, const tw_isa *isa) {
    return (tw_block_size){ TW_TILE_ROWS, tw_min(TW_GROUP_COLUMNS, tw_round_up(tw_columns(p), isa->lanes)) };
}

static scratch_sizes size_scratch(const tw_problem *p, const tw_blocking *blocking) {
    const bool keeps_sums = blocking->depth < p->depth;
    return (scratch_sizes){
        .sums = keeps_sums ? blocking->rows * blocking->columns : (int64_t)TW_TILE_ROWS * TW_GROUP_COLUMNS,
        .a = blocking->a == TW_IN_PLACE ? 0 : blocking->rows * packed_a_stride(blocking),
        .b = blocking->b == TW_PREPACKED ? 0 : blocking->depth * TW_GROUP_COLUMNS,
    };
}

tw_team tw_product_team(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking) {
    const scratch_sizes sizes = size_scratch(p, blocking);
    const size_t operand_bytes =
        (size_t)(sizes.a + p->product_count * (sizes.sums + sizes.b)) * sizeof(float);
    const int64_t per_batch =
        tw_ceil_div(tw_rows(p), blocking->rows) * tw_ceil_div(tw_columns(p), blocking->columns);
    return (tw_team){ work, blocking->threads, tw_batches(p) * per_batch,
                      operand_bytes + tw_epilogue_scratch_bytes(p, tw_strip_size(p, isa)) };
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    tw_team_run(&((const product_kernel *)kernel)->team, kernel, buffers, context);
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    tw_epilogue_free(&((product_kernel *)kernel)->epilogue);
    free(kernel);
}

tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel) {
    product_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (product_kernel){ { run, free_kernel },
                              tw_product_team(p, isa, blocking),
                              .isa = isa,
                              .blocking = *blocking,
                              .sizes = size_scratch(p, blocking),
                              .panel_width = tw_panel_width(isa, tw_columns(p)),
                              .row_blocks = tw_ceil_div(tw_rows(p), blocking->rows),
                              .column_blocks = tw_ceil_div(tw_columns(p), blocking->columns) };
    const tw_status status = tw_epilogue_compile(p, isa->loops, tw_strip_size(p, isa), &self->epilogue);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}
