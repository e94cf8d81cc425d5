/* The register tile. Each sum has one accumulator and takes its terms in order, whatever the tile's shape,
 * so no choice of blocks or threads changes a bit of it. */
#pragma once
#include "backends/cpu/kernels/vector.h"
#include "base/machine.h"

enum {
    BUSY_ACCUMULATORS = 8, /* two units, each with a latency of four cycles */
    /* Half of a panel's row, so that two strips are enough to prefetch a whole block. */
    PREFETCHED_BYTES = PANEL_VECTORS * sizeof(floats) / 2
};

/* Its sizes are constants wherever these functions are inlined, so its sums live in registers. */
typedef floats tile[TW_TILE_ROWS][BUSY_ACCUMULATORS];

// clang-format off
#define FOR_EACH_SUM(i, v) \
    UNROLL \
    for (int64_t i = 0; (i) < rows; (i)++) \
        UNROLL \
        for (int64_t v = 0; (v) < vectors; (v)++)
// clang-format on

/* Where vector `v` of a tile is, from the tile's first. */
INLINE int64_t offset_in_b(const tw_strip *s, int64_t v) {
    return v / PANEL_VECTORS * s->b_panel_stride + v % PANEL_VECTORS * LANES;
}

INLINE void prefetch(const tw_strip *s, uintptr_t ahead, int vectors) {
    UNROLL
    for (int v = 0; v < vectors; v += PANEL_VECTORS) {
        const uintptr_t stream = ahead + (uintptr_t)offset_in_b(s, v) * sizeof(float);
        UNROLL
        for (uintptr_t line = 0; line < PREFETCHED_BYTES; line += TW_CACHE_LINE)
            __builtin_prefetch((const void *)(stream + line), 0, 2); /* into L2 */
    }
}

/* Hides where a pointer came from, or the compiler would work it out again on every turn of a loop. */
INLINE const float *in_register(const float *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* On a shared core every instruction besides the multiplications costs time, so k counts up to zero from
 * the ends of A's rows and needs no comparison. Unrolling this loop makes GCC spill the sums. */
INLINE void add_terms(const tw_strip *s, tile sums, int64_t first_vector, int rows, int vectors) {
    const float *a[TW_TILE_ROWS], *b = s->b + offset_in_b(s, first_vector);
    UNROLL
    for (int i = 0; i < rows; i++)
        a[i] = in_register(s->a + i * s->a_row_stride + s->depth);
    uintptr_t ahead = s->ahead + (uintptr_t)offset_in_b(s, first_vector) * sizeof(float);
    int64_t k = -s->depth;
    do {
        prefetch(s, ahead, vectors);
        FOR_EACH_SUM(i, v) {
            sums[i][v] = multiply_add(splat(a[i][k]), load(b + offset_in_b(s, v)), sums[i][v]);
        }
        b += s->b_depth_stride;
        ahead += (uintptr_t)s->ahead_step;
    } while (++k != 0);
}

INLINE char *vector_at(tw_block block, int64_t row, int64_t v) {
    return block.data + row * block.row_stride + v * (int64_t)sizeof(floats);
}

INLINE tw_block from_vector(tw_block block, int64_t v) {
    return (tw_block){ vector_at(block, 0, v), block.row_stride };
}

INLINE void finish_step(tile sums, tw_op op, tw_block with, int rows, int vectors) {
    if (op == TW_OP_ADD) {
        FOR_EACH_SUM(i, v) { sums[i][v] += load(vector_at(with, i, v)); }
    } else if (op == TW_OP_MUL) {
        FOR_EACH_SUM(i, v) { sums[i][v] *= load(vector_at(with, i, v)); }
    } else if (op == TW_OP_MINIMUM) {
        FOR_EACH_SUM(i, v) { sums[i][v] = minimum(sums[i][v], load(vector_at(with, i, v))); }
    } else {
        FOR_EACH_SUM(i, v) { sums[i][v] = maximum(sums[i][v], load(vector_at(with, i, v))); }
    }
}

INLINE void multiply_tile(const tw_strip *s, int64_t first_vector, int rows, int vectors) {
    tile sums;
    const tw_block kept = { (char *)(s->sums + first_vector * LANES), TW_GROUP_COLUMNS * sizeof(float) };
    FOR_EACH_SUM(i, v) { sums[i][v] = s->resumes ? load(vector_at(kept, i, v)) : splat(0); }
    add_terms(s, sums, first_vector, rows, vectors);
    const tw_finish *finish = s->finish;
    for (int step = 0; finish && step < finish->step_count; step++)
        finish_step(sums, finish->ops[step], from_vector(finish->operands[step], first_vector), rows,
                    vectors);
    const tw_block out = finish ? from_vector(finish->out, first_vector) : kept;
    FOR_EACH_SUM(i, v) { store(vector_at(out, i, v), sums[i][v]); }
}

/* Few rows take several panels at once, to keep the multipliers busy. */
INLINE void multiply_strip(const tw_strip *s, int rows) {
    const int wide = (BUSY_ACCUMULATORS + rows * PANEL_VECTORS - 1) / (rows * PANEL_VECTORS) * PANEL_VECTORS;
    int64_t done = 0;
    for (; wide > PANEL_VECTORS && done + wide <= s->vectors; done += wide)
        multiply_tile(s, done, rows, wide);
    for (; done + PANEL_VECTORS <= s->vectors; done += PANEL_VECTORS)
        multiply_tile(s, done, rows, PANEL_VECTORS);
    UNROLL
    for (int rest = 1; rest < PANEL_VECTORS; rest++)
        if (done + rest == s->vectors)
            multiply_tile(s, done, rows, rest);
}

static void multiply_1(const tw_strip *s) { multiply_strip(s, 1); }
static void multiply_2(const tw_strip *s) { multiply_strip(s, 2); }
static void multiply_3(const tw_strip *s) { multiply_strip(s, 3); }
static void multiply_4(const tw_strip *s) { multiply_strip(s, 4); }
static void multiply_5(const tw_strip *s) { multiply_strip(s, 5); }
static void multiply_6(const tw_strip *s) { multiply_strip(s, 6); }
