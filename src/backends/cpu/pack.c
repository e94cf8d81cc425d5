/* Packing, and cpu.pack: the private solver that does it once for a constant. */
#include "backends/cpu/pack.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/loop.h"
#include "backends/cpu/share.h"
#include "backends/cpu/target.h"

enum { CHUNK = 32, BAND_ROWS = 16, PACK_ROWS = 256 };

static tw_block dense(void *data, int64_t row_stride, int64_t size) {
    return (tw_block){ data, row_stride * size, size };
}

/* Only elements that are side by side can be widened, so others take two steps through a small buffer. */
static void widen_chunk(const tw_loops *loops, const tw_source *from, tw_block to) {
    float buffer[CHUNK * CHUNK];
    const int64_t size = tw_type_size(from->type), rows = from->rows, columns = from->columns;
    if (from->block.row_stride == size) {
        const tw_block by_column = { from->block.data, from->block.column_stride, size };
        const tw_block widened = { (char *)buffer, sizeof(float), CHUNK * sizeof(float) };
        loops->widen[from->type](
            &(tw_pass){ columns, rows, dense(buffer, CHUNK, sizeof(float)), { by_column } });
        loops->copy_32(&(tw_pass){ rows, columns, to, { widened } });
    } else {
        const tw_block gathered = dense(buffer, CHUNK, size);
        tw_copy_loop(loops, from->type)(&(tw_pass){ rows, columns, gathered, { from->block } });
        loops->widen[from->type](&(tw_pass){ rows, columns, to, { gathered } });
    }
}

static tw_source part_of(const tw_source *whole, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    return (tw_source){ tw_block_from(whole->block, row, column), whole->type,
                        tw_min(rows, whole->rows - row), tw_min(columns, whole->columns - column) };
}

void tw_pack_rows(const tw_loops *loops, const tw_source *from, float *to, int64_t row_stride) {
    const tw_block out = dense(to, row_stride, sizeof(float));
    if (from->type == TW_F32 || from->block.column_stride == tw_type_size(from->type)) {
        tw_loop *loop = from->type == TW_F32 ? loops->copy_32 : loops->widen[from->type];
        loop(&(tw_pass){ from->rows, from->columns, out, { from->block } });
        return;
    }
    for (int64_t row = 0; row < from->rows; row += CHUNK)
        for (int64_t column = 0; column < from->columns; column += CHUNK) {
            const tw_source chunk = part_of(from, row, column, CHUNK, CHUNK);
            widen_chunk(loops, &chunk, tw_block_from(out, row, column));
        }
}

static void pack_panel(const tw_isa *isa, const tw_source *panel, float *to, int64_t width) {
    if (panel->columns % isa->lanes)
        memset(to, 0, (size_t)(panel->rows * width) * sizeof *to);
    tw_pack_rows(isa->loops, panel, to, width);
}

/* Reads along whichever axis is dense: a few whole rows at a time, or whole columns. */
void tw_pack_panels(const tw_isa *isa, const tw_source *from, float *to, int64_t width) {
    const bool by_rows =
        from->columns > width && tw_abs(from->block.column_stride) < tw_abs(from->block.row_stride);
    const int64_t band = by_rows ? BAND_ROWS : from->rows;
    for (int64_t row = 0; row < from->rows; row += band)
        for (int64_t column = 0; column < from->columns; column += width) {
            const tw_source part = part_of(from, row, column, band, width);
            pack_panel(isa, &part, to + column * from->rows + row * width, width);
        }
}

int64_t tw_panel_width(const tw_isa *isa, int64_t columns) {
    return tw_min(isa->panel_columns, tw_round_up(columns, isa->lanes));
}

/* The solver. Its problem is a copy of B, with the depth as its rows; the copy's layout is the secret. */

enum { THREADS };
enum { SOURCE, PACKED };

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_problem *problem;
    const tw_isa *isa;
} pack_kernel;

static int64_t count_panels(const tw_problem *p, const tw_isa *isa) {
    return tw_ceil_div(tw_columns(p), isa->panel_columns);
}

/* A task is one panel of one batch. */
static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const pack_kernel *self = (const pack_kernel *)kernel;
    const tw_problem *p = self->problem;
    const tw_type type = p->tensors[SOURCE].type;
    const int64_t size = tw_type_size(type), depth = tw_rows(p), panels = count_panels(p, self->isa);
    const int64_t width = tw_panel_width(self->isa, tw_columns(p));
    float *packed = (float *)tw_address(&p->tensors[PACKED], buffers);
    for (int64_t task; tw_take_task(share, &task);) {
        char *data =
            tw_address(&p->tensors[SOURCE], buffers) + tw_batch_offset(p, SOURCE, task / panels) * size;
        const tw_block block = { data, tw_row_stride(p, SOURCE) * size, tw_column_stride(p, SOURCE) * size };
        const tw_source matrix = { block, type, depth, tw_columns(p) };
        for (int64_t k = 0; k < depth; k += PACK_ROWS) {
            const tw_source part = part_of(&matrix, k, task % panels * width, PACK_ROWS, width);
            pack_panel(self->isa, &part, packed + (task * depth + k) * width, width);
        }
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    tw_team_run(&((const pack_kernel *)kernel)->team, kernel, buffers, context);
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((pack_kernel *)kernel)->problem);
    free(kernel);
}

static tw_team team_for(const tw_problem *p, const tw_target *target, int threads) {
    return (tw_team){ work, threads, tw_batches(p) * count_panels(p, tw_isa_of(target)) };
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double bytes = tw_problem_bytes(p);
    const int threads = tw_worthwhile_threads(bytes / tw_bytes_per_second(target, 1, bytes), target);
    const tw_team team = team_for(p, target, threads);
    const tw_cost cost = { tw_launch_seconds(threads),
                           .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) };
    tw_offer(offers, &(tw_candidate){ p,
                                      { [THREADS] = threads },
                                      .workspace_bytes = tw_team_workspace_bytes(&team),
                                      .cost = cost });
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    pack_kernel *self = malloc(sizeof *self);
    tw_problem *problem = tw_problem_clone(candidate->problem);
    if (!self || !problem) {
        free(self);
        free(problem);
        return TW_OUT_OF_MEMORY();
    }
    const tw_team team = team_for(problem, target, candidate->knobs[THREADS]);
    *self = (pack_kernel){ { run, free_kernel }, team, problem, tw_isa_of(target) };
    *kernel = &self->kernel;
    return TW_OK;
}

static const tw_solver pack_solver = {
    .name = "cpu.pack",
    .file = "src/backends/cpu/pack.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads" },
    .propose = propose,
    .bind = bind,
};

/* The child */

static void add_axis(tw_problem *copy, tw_tensor_info tensors[2], int64_t extent, int64_t from, int64_t to) {
    tensors[SOURCE].strides[copy->rank] = from;
    tensors[PACKED].strides[copy->rank] = to;
    copy->extents[copy->rank++] = extent;
}

tw_child tw_prepack(const tw_problem *p, const tw_operand *operand, const tw_isa *isa, tw_offers *offers,
                    tw_tensor_info *b) {
    const tw_tensor_info *source = &p->tensors[operand->tensor];
    const int64_t padded_columns = tw_round_up(tw_columns(p), tw_panel_width(isa, tw_columns(p)));
    int64_t floats = p->depth * padded_columns;
    *b = (tw_tensor_info){ TW_CONSTANT, TW_F32, .alignment = source->alignment };
    b->strides[p->rank - 1] = 1;
    for (int axis = p->rank - 3; axis >= 0; axis--)
        if (source->strides[axis]) {
            b->strides[axis] = floats;
            floats *= p->extents[axis];
        }
    b->buffer = tw_offers_buffer(offers, (size_t)floats * sizeof(float));

    tw_tensor_info tensors[] = {
        [SOURCE] = { TW_CONSTANT, source->type, source->buffer, source->alignment, source->offset },
        [PACKED] = { TW_VARIABLE, TW_F32, b->buffer, b->alignment },
    };
    const tw_node nodes[] = { { TW_OP_LOAD, source->type, .index = SOURCE },
                              { TW_OP_STORE, TW_F32, .index = PACKED } };
    tw_problem copy = { .tensor_count = TW_COUNT(tensors), .node_count = TW_COUNT(nodes) };
    for (int axis = 0; axis < p->rank - 2; axis++)
        if (source->strides[axis])
            add_axis(&copy, tensors, p->extents[axis], source->strides[axis], b->strides[axis]);
    add_axis(&copy, tensors, p->depth, operand->depth_stride, padded_columns);
    add_axis(&copy, tensors, tw_columns(p), tw_column_stride(p, operand->tensor), 1);
    copy.tensors = tw_offers_keep(offers, tensors, sizeof tensors);
    copy.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    return (tw_child){ tw_offers_keep(offers, &copy, sizeof copy), &pack_solver };
}
