/* for each task, taken by any thread:
 *     for each block of the depth:             pack the blocks of A and B that need it
 *         for each group of columns:           its part of B stays in L2
 *             for each strip of rows:          its part of A stays in L1
 *                 for each panel: one tile     sums in registers, while the next group's B is prefetched
 *                 after the last block, the epilogue of every few strips
 *
 * Sums wait in the thread's scratch between blocks, so an output is written once and never read. */
#include "backends/cpu/product.h"

#include "backends/cpu/fold.h"
#include "backends/cpu/interpreter.h"
#include "backends/cpu/team_kernel.h"

typedef struct {
    tw_team_kernel base;
    tw_fold fold;
    const tw_isa *isa;
    const tw_tiles *tiles;
    tw_blocking blocking;
    size_t sums_bytes, feed_bytes; /* of a thread's scratch. Each product has its own sums */
    int64_t sums_row_bytes;        /* of a group */
    bool keeps_sums;               /* they wait for another block of the depth */
    int64_t row_blocks, column_blocks;
    bool runs_down;
} product_kernel;

/* One thread, and where it is in the loops above. */
typedef struct {
    const product_kernel *kernel;
    const tw_problem *problem;
    char *sums;
    tw_finish finish;
    tw_feed feed;
    tw_interpreter interpreter;
} walker;

/* The loops */

static void move_down(walker *w, int64_t height, tw_strip *strip) {
    strip->a += height;
    strip->sums += height * w->kernel->sums_row_bytes;
    strip->ahead += (uintptr_t)(strip->ahead_step * strip->steps);
    if (strip->excess)
        strip->excess += height;
    if (strip->finish)
        tw_move_finish_down(&w->finish, height);
}

static void multiply_rows(walker *w, int64_t rows, tw_strip *strips) {
    const tw_form form = w->kernel->blocking.panels.form;
    const bool is_triple = tw_is_triple(form, w->kernel->isa->panel_vectors, strips->vectors);
    const int64_t most = is_triple && rows > TW_TILE_ROWS ? TW_TRIPLE_TILE_ROWS : tw_tile_rows(form);
    for (int64_t height; rows > 0; rows -= height) {
        height = tw_strip_height(rows, most);
        for (int i = 0; i < w->problem->product_count; i++) {
            if (w->feed.skips_padding) {
                const tw_strip shorter = tw_skip_padding(&w->feed, &strips[i], height);
                w->kernel->tiles->multiply[height](&shorter);
            } else {
                w->kernel->tiles->multiply[height](&strips[i]);
            }
            move_down(w, height, &strips[i]);
        }
    }
}

static void finish_band(walker *w, tw_range rows, tw_range group, bool folds, tw_strip *strips) {
    const product_kernel *kernel = w->kernel;
    const tw_block_size size = { rows.count, group.count };
    const int folded = folds ? kernel->fold.instruction_count : 0;
    tw_interpreter *interpreter = &w->interpreter;
    tw_interpreter_enter_block(interpreter, rows.first, group.first);
    for (int i = 0; i < w->problem->product_count; i++) {
        if (!kernel->keeps_sums)
            strips[i].sums = w->sums + (size_t)i * kernel->sums_bytes;
        interpreter->origins[TW_AT_SUMS + i] = strips[i].sums;
    }
    if (folded) {
        tw_aim_finish(&w->finish, &kernel->fold, interpreter);
        strips->finish = &w->finish;
    }
    if (w->problem->has_lookups)
        tw_interpreter_prefetch(interpreter, size);
    multiply_rows(w, rows.count, strips);
    tw_interpret(interpreter, folded, size);
}

static void multiply_group(walker *w, tw_range group, const tw_strip *firsts) {
    const product_kernel *kernel = w->kernel;
    const tw_position *at = &w->feed.at;
    const int products = w->problem->product_count;
    const int64_t group_bytes = kernel->keeps_sums * kernel->blocking.rows * kernel->sums_row_bytes;
    const int64_t groups_before = (group.first - at->columns.first) / TW_GROUP_COLUMNS;
    tw_strip strips[TW_MAX_PRODUCTS] = { firsts[0], firsts[products - 1] };
    for (int i = 0; i < products; i++) {
        strips[i].sums = w->sums + (size_t)i * kernel->sums_bytes + groups_before * group_bytes;
        strips[i].sums_group_stride = group_bytes;
        tw_feed_group(&w->feed, i, group, &strips[i]);
    }
    if (tw_end_of(at->terms) < w->problem->depth) {
        multiply_rows(w, at->rows.count, strips);
        return;
    }
    /* The tile works in whole vectors, so it may touch tensors only if the band is made of those. */
    const bool folds = group.count % tw_vector_columns(kernel->isa, kernel->blocking.panels.form) == 0;
    const int64_t most = TW_BAND_ROWS, tile = tw_tile_rows(kernel->blocking.panels.form);
    for (int64_t row = at->rows.first, left, height; (left = tw_end_of(at->rows) - row) > 0; row += height) {
        height = left <= most ? left : left < most + tile ? most - tile : most; /* leaves no sliver */
        finish_band(w, (tw_range){ row, height }, group, folds, strips);
    }
}

/* One strip reuses nothing, so until its epilogue is due it takes all whole groups at once. */
static void multiply_block(walker *w, const tw_strip *firsts) {
    const tw_position *at = &w->feed.at;
    const tw_form form = w->kernel->blocking.panels.form;
    tw_range rest = at->columns;
    if (at->rows.count <= tw_tile_rows(form) && tw_end_of(at->terms) < w->problem->depth &&
        tw_forms[form].lanes != TW_DOTS && rest.count >= TW_GROUP_COLUMNS) {
        const tw_range whole = { rest.first, rest.count / TW_GROUP_COLUMNS * TW_GROUP_COLUMNS };
        multiply_group(w, whole, firsts);
        rest = (tw_range){ tw_end_of(whole), rest.count - whole.count };
    }
    TW_FOR_EACH_PART(group, rest, TW_GROUP_COLUMNS) { multiply_group(w, group, firsts); }
}

static void compute_task(walker *w, tw_position at) {
    if (at.batch != w->feed.at.batch)
        tw_interpreter_enter_batch(&w->interpreter, at.batch);
    TW_FOR_EACH_PART(terms, at.terms, w->kernel->blocking.depth) {
        tw_strip firsts[TW_MAX_PRODUCTS];
        tw_feed_block(&w->feed, &(tw_position){ at.batch, at.rows, at.columns, terms }, firsts);
        multiply_block(w, firsts);
    }
}

static tw_position find_task(const product_kernel *self, int64_t task) {
    const tw_problem *p = self->base.epilogue.problem;
    const tw_blocking *blocking = &self->blocking;
    const int64_t down = self->row_blocks, across = self->column_blocks, block = task % (down * across);
    const int64_t i = self->runs_down ? block % down : block / across;
    const int64_t j = self->runs_down ? block / down : block % across;
    return (tw_position){ task / (down * across),
                          tw_range_from(i * blocking->rows, blocking->rows, tw_rows(p)),
                          tw_range_from(j * blocking->columns, blocking->columns, tw_columns(p)),
                          { 0, p->depth } };
}

static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const product_kernel *self = (const product_kernel *)kernel;
    const tw_problem *p = self->base.epilogue.problem;
    char *feed_scratch = (char *)scratch + (size_t)p->product_count * self->sums_bytes;
    walker w; /* not zeroed: its interpreter is large */
    w.kernel = self;
    w.problem = p;
    w.sums = scratch;
    tw_feed_start(&w.feed, p, self->isa, &self->blocking, buffers, feed_scratch);
    tw_interpreter_start(&w.interpreter, &self->base.epilogue, buffers, feed_scratch + self->feed_bytes);
    for (int64_t task; tw_take_task(share, &task);)
        compute_task(&w, find_task(self, task));
}

/* The kernel */

static size_t sums_bytes(const tw_problem *p, const tw_blocking *blocking) {
    const int64_t sums = blocking->depth < p->depth ? blocking->rows * blocking->columns
                                                    : (int64_t)TW_BAND_ROWS * TW_GROUP_COLUMNS;
    return (size_t)(sums * tw_sum_size(blocking->panels.form));
}

bool tw_tasks_run_down(const tw_problem *p, const tw_blocking *blocking) {
    return blocking->b[0] == TW_PACKED_PER_CALL && blocking->a == TW_IN_PLACE &&
           (blocking->depth >= p->depth || tw_packs_whole_depth(p, blocking));
}

int64_t tw_count_tasks(const tw_problem *p, const tw_blocking *blocking) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), blocking->rows) *
           tw_ceil_div(tw_columns(p), blocking->columns);
}

tw_team tw_product_team(const tw_problem *p, const tw_blocking *blocking) {
    return (tw_team){ work, blocking->threads, tw_count_tasks(p, blocking),
                      (size_t)p->product_count * sums_bytes(p, blocking) +
                          tw_feed_scratch_bytes(p, blocking) + tw_epilogue_scratch_bytes(p, TW_BAND_SIZE) };
}

tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel) {
    const tw_form form = blocking->panels.form;
    const product_kernel draft = {
        .base.team = tw_product_team(p, blocking),
        .isa = isa,
        .tiles = tw_tiles_of(isa, form),
        .blocking = *blocking,
        .sums_bytes = sums_bytes(p, blocking),
        .feed_bytes = tw_feed_scratch_bytes(p, blocking),
        .sums_row_bytes = TW_GROUP_COLUMNS * tw_sum_size(form),
        .keeps_sums = blocking->depth < p->depth,
        .row_blocks = tw_ceil_div(tw_rows(p), blocking->rows),
        .column_blocks = tw_ceil_div(tw_columns(p), blocking->columns),
        .runs_down = tw_tasks_run_down(p, blocking),
    };
    TW_TRY(tw_make_team_kernel(&draft.base, sizeof draft, p, isa->loops, TW_BAND_SIZE, kernel));
    product_kernel *self = (product_kernel *)*kernel;
    if (tw_forms[form].lanes == TW_ACROSS_COLUMNS)
        self->fold = tw_find_fold(&self->base.epilogue, isa->loops);
    return TW_OK;
}
