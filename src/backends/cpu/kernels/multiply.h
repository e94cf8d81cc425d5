/* The register tile. Each sum has one accumulator and takes its steps in order, whatever the tile's shape,
 * so no choice of blocks or threads changes a bit of it. */
#pragma once
#include "backends/cpu/kernels/step.h"
#include "base/machine.h"

/* Half of a panel's row, so that two strips are enough to prefetch a whole block. */
enum { PREFETCHED_BYTES = PANEL_VECTORS * sizeof(floats) / 2 };

/* Where a step is one line of B, the hardware brings it from L2 a little late. */
enum { STEPS_AHEAD = 8, STEPS_WORTH_A_PREFETCH = 48 };

/* Where vector `v` of a tile is, from the tile's first. */
INLINE int64_t offset_in_b(const tw_strip *s, tw_form form, int64_t v) {
    const int64_t vector_bytes = (int64_t)sizeof(floats) * tw_forms[form].b_bytes / tw_sum_size(form);
    return v / PANEL_VECTORS * s->b_panel_stride + v % PANEL_VECTORS * vector_bytes;
}

/* Where a tile reads. On a shared core every instruction besides the multiplications costs time, so `k`
 * counts bytes up to zero from the ends of A's rows, and needs no comparison. */
typedef struct {
    const char *a[TW_TILE_ROWS], *b;
    uintptr_t ahead;
    int64_t k;
} cursor;

INLINE cursor first_step(const tw_strip *s, tile_shape shape, int64_t first_vector) {
    const int64_t offset = offset_in_b(s, shape.form, first_vector);
    return (cursor){ .b = s->b + offset, s->ahead + (uintptr_t)offset };
}

INLINE void enter_run(tile_shape shape, cursor *at, const char *const *rows, int64_t steps) {
    at->k = -steps * tw_forms[shape.form].a_bytes;
    UNROLL
    for (int i = 0; i < shape.rows; i++)
        at->a[i] = in_register(rows[i] - at->k);
}

INLINE void prefetch_step(const tw_strip *s, tile_shape shape, const cursor *at) {
    UNROLL
    for (int v = 0; v < shape.vectors; v += PANEL_VECTORS) {
        const uintptr_t panel = (uintptr_t)offset_in_b(s, shape.form, v);
        UNROLL
        for (uintptr_t line = 0; line < PREFETCHED_BYTES; line += TW_CACHE_LINE)
            __builtin_prefetch((const void *)(at->ahead + panel + line), 0, 2); /* into L2 */
        if (PANEL_VECTORS * sizeof(floats) == TW_CACHE_LINE)
            __builtin_prefetch(
                (const void *)((uintptr_t)at->b + (uintptr_t)(STEPS_AHEAD * s->b_step_stride) + panel));
    }
}

INLINE void next_step(const tw_strip *s, tile_shape shape, cursor *at) {
    if (shape.rows >= TW_FEWEST_PREFETCHING_ROWS)
        prefetch_step(s, shape, at);
    at->b += s->b_step_stride;
    at->ahead += (uintptr_t)s->ahead_step;
    at->k += tw_forms[shape.form].a_bytes;
}

/* Unrolling this loop makes GCC spill the sums. */
INLINE void add_steps(const tw_strip *s, tile_shape shape, cursor at, tile sums) {
    const tw_form form = shape.form;
    held_tile running;
    FOR_EACH_SUM(i, v) { running[i][v] = hold(sums[i][v]); }
    const char *const *rows = s->a;
    int64_t left = s->steps, steps = s->first_run_steps;
    do {
        enter_run(shape, &at, rows, steps);
        do {
            FOR_EACH_SUM(i, v) {
                accumulate(form, broadcast(form, at.a[i] + at.k),
                           load_b(form, at.b + offset_in_b(s, form, v)), &running[i][v]);
            }
            next_step(s, shape, &at);
        } while (at.k != 0);
        rows += s->listed_rows, left -= steps, steps = tw_min(left, s->run_steps);
    } while (left > 0);
    FOR_EACH_SUM(i, v) { sums[i][v] = held(form, running[i][v]); }
}

INLINE tw_block kept_sums(const tw_strip *s, tw_form form, int64_t first_vector) {
    const uint64_t row_bytes = TW_GROUP_COLUMNS * (uint64_t)tw_sum_size(form);
    const uint64_t bytes = (uint64_t)first_vector * sizeof(floats);
    return (tw_block){ s->sums + (int64_t)(bytes / row_bytes) * s->sums_group_stride + bytes % row_bytes,
                       (int64_t)row_bytes };
}

INLINE void finish_step(tile_shape shape, tile sums, tw_op op, tw_block with) {
    const tw_form form = tw_forms[shape.form].sum == TW_F64 ? TW_FORM_F64 : TW_FORM_F32;
    if (op == TW_OP_ADD) {
        FOR_EACH_SUM(i, v) { sums[i][v] = add(form, sums[i][v], load(vector_at(with, i, v))); }
    } else if (op == TW_OP_MUL || tw_forms[form].sum == TW_F64) {
        FOR_EACH_SUM(i, v) { sums[i][v] = times(form, sums[i][v], load(vector_at(with, i, v))); }
    } else if (op == TW_OP_MINIMUM) {
        FOR_EACH_SUM(i, v) { sums[i][v] = minimum(sums[i][v], load(vector_at(with, i, v))); }
    } else {
        FOR_EACH_SUM(i, v) { sums[i][v] = maximum(sums[i][v], load(vector_at(with, i, v))); }
    }
}

INLINE void store_tile(const tw_strip *s, tile_shape shape, int64_t first_vector, tile sums) {
    const tw_finish *finish = s->finish;
    if (tw_forms[shape.form].sum == TW_I32 && finish && finish->converts) {
        FOR_EACH_SUM(i, v) { sums[i][v] = to_floats((ints)sums[i][v]); }
    }
    for (int step = 0; finish && step < finish->step_count; step++)
        finish_step(shape, sums, finish->ops[step], from_vector(finish->operands[step], first_vector));
    const tw_block out =
        finish ? from_vector(finish->out, first_vector) : kept_sums(s, shape.form, first_vector);
    FOR_EACH_SUM(i, v) { store(vector_at(out, i, v), sums[i][v]); }
}

INLINE void prefetch_tile(tile_shape shape, tw_block block, int64_t first_row) {
    FOR_EACH_SUM(i, v) {
        if (v * sizeof(floats) % TW_CACHE_LINE == 0)
            __builtin_prefetch(vector_at(block, first_row + i, v), 1);
    }
}

INLINE void multiply_tile(const tw_strip *s, tile_shape shape, int64_t first_vector) {
    const tw_block kept = kept_sums(s, shape.form, first_vector);
    tile sums;
    FOR_EACH_SUM(i, v) { sums[i][v] = s->resumes ? load(vector_at(kept, i, v)) : splat(0); }
    if (s->steps >= STEPS_WORTH_A_PREFETCH) { /* the next strip's sums, and this one's place */
        prefetch_tile(shape, kept, shape.rows);
        if (s->finish)
            prefetch_tile(shape, from_vector(s->finish->out, first_vector), 0);
    }
    add_steps(s, shape, first_step(s, shape, first_vector), sums);
    if (tw_forms[shape.form].terms == 4 && s->excess) {
        FOR_EACH_SUM(i, v) { sums[i][v] = (floats)((words)sums[i][v] - s->excess[i]); }
    }
    store_tile(s, shape, first_vector, sums);
}

/* A flipped top bit adds 128 to a signed byte, or -128 to an unsigned one: either way, the byte 0x80. */
INLINE uint32_t excess_of_row(tw_form form, const char *a, int64_t steps) {
    floats sums = splat(0);
    for (int64_t step = 0; step < steps; step += LANES) {
        const floats bytes = load_lanes(a + 4 * step, 4, (int)tw_min(LANES, steps - step));
        sums = add_product(form, bytes, (floats)(0x80808080U + (words){ 0 }), sums);
    }
    uint32_t total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += ((words)sums)[lane];
    return total;
}
