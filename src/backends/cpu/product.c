/* for each task, taken by any thread:
 *     for each block of the depth:             pack the blocks of A and B that need it
 *         for each group of columns:           its part of B stays in L2
 *             for each strip of rows:          its part of A stays in L1
 *                 for each panel: one tile     sums in registers, while the next group's B is prefetched
 *                 after the last block, the epilogue of this strip
 *
 * Sums wait in the thread's scratch between blocks, so an output is written once and never read. */
#include "backends/cpu/product.h"

#include <stdlib.h>

#include "backends/cpu/fold.h"
#include "backends/cpu/interpreter.h"
#include "backends/cpu/pack.h"
#include "base/machine.h"

enum {
    LINE_FLOATS = TW_CACHE_LINE / sizeof(float),
    FEWEST_PREFETCHING_ROWS = 4 /* fewer read B as fast as it comes, and the hardware does better alone */
};

/* The parts of a thread's scratch, in floats. Each product has its own sums and its own B. */
typedef struct {
    int64_t sums, a, b;
} scratch_sizes;

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_epilogue epilogue;
    tw_fold fold;
    const tw_isa *isa;
    tw_blocking blocking;
    scratch_sizes sizes;
    bool keeps_sums; /* from one block of the depth to the next */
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
    tw_finish finish;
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

static tw_source block_of_b(const walker *w, int product, range columns) {
    const tw_operand *b = &w->problem->products[product].b;
    const tw_type type = w->problem->tensors[b->tensor].type;
    const tw_block matrix = { w->interpreter.matrices[b->tensor], b->depth_stride * tw_type_size(type),
                              w->kernel->epilogue.tensors[b->tensor].column_stride };
    return (tw_source){ tw_block_from(matrix, w->terms.first, columns.first), type, w->terms.count,
                        columns.count };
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

static tw_packing packing_of_b(const walker *w, int product) {
    return tw_packing_of_b(w->problem, &w->kernel->blocking, product);
}

static void use_panels(const walker *w, const float *panels, int64_t depth, tw_strip *strip) {
    strip->b = panels;
    strip->b_depth_stride = w->kernel->panel_width;
    strip->b_panel_stride = w->kernel->panel_width * depth;
}

static void pack_b(const walker *w, int product, range columns, tw_strip *strip) {
    const tw_source b = block_of_b(w, product, columns);
    float *panels = w->packed_b + product * w->kernel->sizes.b;
    tw_pack_panels(w->kernel->isa, &b, panels, w->kernel->panel_width);
    use_panels(w, panels, w->terms.count, strip);
}

static const float *prepacked_at(const walker *w, int product, int64_t k, int64_t column) {
    const float *matrix = (const float *)w->interpreter.matrices[w->problem->products[product].b.tensor];
    return matrix + column * w->problem->depth + k * w->kernel->panel_width;
}

/* Gives the strip the panels of the task's first group. */
static void fetch_b(const walker *w, int product, tw_strip *strip) {
    switch (packing_of_b(w, product)) {
    case TW_PACKED_PER_CALL: pack_b(w, product, w->columns, strip); break;
    case TW_PREPACKED:
        use_panels(w, prepacked_at(w, product, w->terms.first, w->columns.first), w->problem->depth, strip);
        break;
    case TW_IN_PLACE:
        strip->b = (const float *)block_of_b(w, product, w->columns).block.data;
        strip->b_depth_stride = w->problem->products[product].b.depth_stride;
        strip->b_panel_stride = w->kernel->panel_width;
        break;
    }
}

static int64_t group_stride(const walker *w, const tw_strip *strip) {
    return TW_GROUP_COLUMNS / w->kernel->isa->panel_columns * strip->b_panel_stride;
}

/* What this thread reads after the task's last group, if it goes on to the next task. */
static const float *next_prepacked(const walker *w, int product) {
    if (end_of(w->terms) < w->problem->depth)
        return prepacked_at(w, product, end_of(w->terms), w->columns.first);
    return prepacked_at(w, product, 0, end_of(w->columns) < tw_columns(w->problem) ? end_of(w->columns) : 0);
}

/* The strips of a group share the prefetching of the next group's panels. */
static void aim_prefetch(const walker *w, int product, range group, tw_strip *strip) {
    const tw_packing packing = packing_of_b(w, product);
    const bool is_last = end_of(group) == end_of(w->columns);
    strip->ahead = (uintptr_t)strip->b;
    strip->ahead_step = 0;
    if (packing == TW_IN_PLACE || (is_last && packing != TW_PREPACKED) ||
        w->rows.count < FEWEST_PREFETCHING_ROWS)
        return;
    strip->ahead = (uintptr_t)(is_last ? next_prepacked(w, product) : strip->b + group_stride(w, strip));
    strip->ahead_step =
        tw_ceil_div(strip->b_depth_stride * (int64_t)sizeof(float), tw_ceil_div(w->rows.count, TW_TILE_ROWS));
}

/* The loops */

/* The last rows are better as two halves than as a whole tile and a sliver. */
static int64_t strip_height(int64_t rows_left) {
    if (rows_left > TW_TILE_ROWS && rows_left < 2 * (int64_t)TW_TILE_ROWS)
        return (rows_left + 1) / 2;
    return tw_min(rows_left, TW_TILE_ROWS);
}

/* Narrows the strip for a whole task to one group. With one block of depth, all use the same sums. */
static void enter_group(const walker *w, int product, range group, tw_strip *strip) {
    const product_kernel *kernel = w->kernel;
    const int64_t skipped = group.first - w->columns.first;
    strip->b += skipped / TW_GROUP_COLUMNS * group_stride(w, strip);
    strip->vectors = tw_ceil_div(group.count, kernel->isa->lanes);
    strip->sums += kernel->keeps_sums ? skipped * kernel->blocking.rows : 0;
    if (packing_of_b(w, product) == TW_IN_PLACE && strip->vectors * kernel->isa->lanes > group.count)
        pack_b(w, product, group, strip); /* its last vector would reach past B */
    aim_prefetch(w, product, group, strip);
}

static void multiply_strip(const walker *w, int64_t height, const tw_strip *strips) {
    for (int i = 0; i < w->problem->product_count; i++)
        w->kernel->isa->loops->multiply[height](&strips[i]);
}

/* The tile works in whole vectors, so it may touch tensors only if the strip is made of those. */
static void finish_strip(walker *w, range rows, range group, tw_strip *strips) {
    const tw_fold *fold = &w->kernel->fold;
    tw_interpreter *interpreter = &w->interpreter;
    tw_interpreter_enter_block(interpreter, rows.first, group.first);
    for (int i = 0; i < w->problem->product_count; i++)
        interpreter->origins[TW_AT_SUMS + i] = (char *)strips[i].sums;
    const int folded = strips->vectors * w->kernel->isa->lanes == group.count ? fold->instruction_count : 0;
    if (folded) {
        w->finish.out = tw_block_at(interpreter, &fold->out);
        for (int i = 0; i < fold->step_count; i++)
            w->finish.operands[i] = tw_block_at(interpreter, &fold->operands[i]);
        strips->finish = &w->finish;
    }
    multiply_strip(w, rows.count, strips);
    tw_interpret(interpreter, folded, (tw_block_size){ rows.count, group.count });
}

static void multiply_group(walker *w, range group, const tw_strip *wholes) {
    const int products = w->problem->product_count;
    tw_strip strips[TW_MAX_PRODUCTS] = { wholes[0], wholes[1] };
    for (int i = 0; i < products; i++)
        enter_group(w, i, group, &strips[i]);
    for (int64_t row = 0, height; row < w->rows.count; row += height) {
        height = strip_height(w->rows.count - row);
        for (int i = 0; i < products; i++)
            strips[i].a = wholes[i].a + row * wholes[i].a_row_stride;
        if (end_of(w->terms) == w->problem->depth)
            finish_strip(w, (range){ w->rows.first + row, height }, group, strips);
        else
            multiply_strip(w, height, strips);
        for (tw_strip *strip = strips; strip < strips + products; strip++) {
            strip->sums += w->kernel->keeps_sums ? height * TW_GROUP_COLUMNS : 0;
            strip->ahead += (uintptr_t)(strip->ahead_step * strip->depth);
        }
    }
}

static void multiply_block(walker *w) {
    tw_strip with_a = { .depth = w->terms.count, .resumes = w->terms.first > 0 };
    fetch_a(w, &with_a);
    tw_strip wholes[TW_MAX_PRODUCTS] = { with_a, with_a };
    for (int i = 0; i < w->problem->product_count; i++) {
        wholes[i].sums = w->sums + i * w->kernel->sizes.sums;
        fetch_b(w, i, &wholes[i]);
    }
    for (int64_t column = w->columns.first; column < end_of(w->columns); column += TW_GROUP_COLUMNS)
        multiply_group(w, range_from(column, TW_GROUP_COLUMNS, end_of(w->columns)), wholes);
}

static void compute_task(walker *w) {
    const int64_t depth = w->problem->depth, block_depth = w->kernel->blocking.depth;
    for (int64_t k = 0; k < depth; k += block_depth) {
        w->terms = range_from(k, block_depth, depth);
        multiply_block(w);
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
    w.finish.step_count = self->fold.step_count;
    w.finish.ops = self->fold.ops;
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

static scratch_sizes size_scratch(const tw_problem *p, const tw_blocking *blocking) {
    const bool keeps_sums = blocking->depth < p->depth;
    const int64_t packed_columns = blocking->b == TW_IN_PLACE ? TW_GROUP_COLUMNS : blocking->columns;
    return (scratch_sizes){
        .sums = keeps_sums ? blocking->rows * blocking->columns : (int64_t)TW_TILE_ROWS * TW_GROUP_COLUMNS,
        .a = blocking->a == TW_IN_PLACE ? 0 : blocking->rows * packed_a_stride(blocking),
        .b = blocking->b == TW_PREPACKED ? 0 : blocking->depth * packed_columns,
    };
}

int64_t tw_count_tasks(const tw_problem *p, const tw_blocking *blocking) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), blocking->rows) *
           tw_ceil_div(tw_columns(p), blocking->columns);
}

tw_team tw_product_team(const tw_problem *p, const tw_blocking *blocking) {
    const scratch_sizes sizes = size_scratch(p, blocking);
    const size_t operand_bytes =
        (size_t)(sizes.a + p->product_count * (sizes.sums + sizes.b)) * sizeof(float);
    return (tw_team){ work, blocking->threads, tw_count_tasks(p, blocking),
                      operand_bytes + tw_epilogue_scratch_bytes(p, TW_STRIP_SIZE) };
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
                              tw_product_team(p, blocking),
                              .isa = isa,
                              .blocking = *blocking,
                              .sizes = size_scratch(p, blocking),
                              .keeps_sums = blocking->depth < p->depth,
                              .panel_width = tw_panel_width(isa, tw_columns(p)),
                              .row_blocks = tw_ceil_div(tw_rows(p), blocking->rows),
                              .column_blocks = tw_ceil_div(tw_columns(p), blocking->columns) };
    const tw_status status = tw_epilogue_compile(p, isa->loops, TW_STRIP_SIZE, &self->epilogue);
    if (status != TW_OK) {
        free_kernel(&self->kernel);
        return status;
    }
    self->fold = tw_find_fold(&self->epilogue, isa->loops);
    *kernel = &self->kernel;
    return TW_OK;
}
