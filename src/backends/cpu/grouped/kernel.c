#include "backends/cpu/grouped/kernel.h"

#include <stdlib.h>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/target.h"
#include "solver/indices.h"

/* A short group is bound by reading its weights, so it must be one piece. Taller heights double. */
enum { EXACT_HEIGHTS = 24, MOST_HEIGHTS = EXACT_HEIGHTS + 8 };

#define BLOCK ((tw_block_size){ 4, 128 })

typedef struct {
    tw_kernel kernel;
    tw_problem *problem;
    tw_epilogue of_zeros;
    int height_count;
    tw_kernel *by_height[MOST_HEIGHTS];
} grouped_kernel;

static int64_t height_at(int rung) { return rung < EXACT_HEIGHTS ? rung + 1 : 2 * height_at(rung - 1); }

tw_problem tw_ungrouped(const tw_problem *p, int64_t batches, int64_t rows) {
    tw_problem plain = *p;
    plain.extents[0] = batches;
    plain.extents[1] = rows;
    for (int i = 0; i < p->product_count; i++)
        plain.products[i].b.fetch = TW_STRIDED;
    return plain;
}

size_t tw_ungrouped_rows_bytes(const tw_problem *p) { return tw_epilogue_scratch_bytes(p, BLOCK); }

/* Running */

static tw_status run_piece(const grouped_kernel *self, int rung, int64_t group, int64_t row,
                           const tw_value *buffers, const tw_context *context) {
    tw_value starts[TW_MAX_TENSORS];
    tw_find_starts(self->problem, buffers, group, row, starts);
    return self->by_height[rung]->run(self->by_height[rung], starts, context);
}

static void finish_rows_from(const grouped_kernel *self, int64_t first, const tw_value *buffers,
                             void *scratch) {
    const int64_t rows = tw_rows(self->problem), columns = tw_columns(self->problem);
    tw_interpreter interpreter;
    tw_interpreter_start(&interpreter, &self->of_zeros, buffers, scratch);
    tw_interpreter_enter_batch(&interpreter, 0);
    for (int64_t row = first; row < rows; row += BLOCK.rows)
        for (int64_t column = 0; column < columns; column += BLOCK.columns) {
            tw_interpreter_enter_block(&interpreter, row, column);
            tw_interpret(
                &interpreter, 0,
                (tw_block_size){ tw_min(BLOCK.rows, rows - row), tw_min(BLOCK.columns, columns - column) });
        }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const grouped_kernel *self = (const grouped_kernel *)kernel;
    const tw_problem *p = self->problem;
    TW_TRY(tw_check_offsets(p, buffers));
    int64_t row = 0;
    for (int64_t group = 0; group < tw_batches(p); group++) {
        const int64_t end = tw_end_of_group(p, buffers, group);
        for (int rung = self->height_count - 1; row < end; row += height_at(rung)) {
            while (height_at(rung) > end - row)
                rung--;
            TW_TRY(run_piece(self, rung, group, row, buffers, context));
        }
    }
    if (row < tw_rows(p))
        finish_rows_from(self, row, buffers, context->workspace);
    return TW_OK;
}

/* Binding */

static void free_kernel(tw_kernel *kernel) {
    grouped_kernel *self = (grouped_kernel *)kernel;
    for (int i = 0; i < self->height_count; i++)
        self->by_height[i]->free(self->by_height[i]);
    tw_epilogue_free(&self->of_zeros);
    free(self->problem);
    free(self);
}

static tw_status compile_for_zeros(grouped_kernel *self, const tw_target *target) {
    tw_problem *p = tw_problem_clone(self->problem);
    if (!p)
        return TW_OUT_OF_MEMORY();
    tw_node *nodes = (tw_node *)p->nodes;
    for (int i = 0; i < p->node_count; i++)
        if (nodes[i].op == TW_OP_PRODUCT)
            nodes[i] = (tw_node){ TW_OP_LITERAL, tw_wide(nodes[i].type) };
    const tw_status status = tw_epilogue_compile(p, tw_isa_of(target)->loops, BLOCK, &self->of_zeros);
    free(p);
    return status;
}

static tw_status bind_heights(grouped_kernel *self, const tw_solver *inner, tw_candidate piece,
                              const tw_target *target, tw_device *device) {
    const tw_problem *p = self->problem, ungrouped = tw_ungrouped(p, 1, tw_rows(p));
    tw_tensor_info tensors[TW_MAX_TENSORS];
    for (int rung = 0; rung < MOST_HEIGHTS && height_at(rung) <= tw_rows(p); rung++) {
        const tw_problem plain = tw_some_rows(&ungrouped, height_at(rung), tensors);
        piece.problem = &plain;
        piece.solver = inner;
        TW_TRY(inner->bind(&piece, target, NULL, device, &self->by_height[rung]));
        self->height_count++;
    }
    return TW_OK;
}

tw_status tw_make_grouped_kernel(const tw_solver *inner, const tw_candidate *candidate,
                                 const tw_target *target, tw_device *device, tw_kernel **kernel) {
    grouped_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (grouped_kernel){ { run, free_kernel }, tw_problem_clone(candidate->problem) };
    tw_status status = self->problem ? compile_for_zeros(self, target) : TW_OUT_OF_MEMORY();
    if (status == TW_OK)
        status = bind_heights(self, inner, *candidate, target, device);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}
