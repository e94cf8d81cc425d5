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

INLINE void add_terms(const tw_strip *s, tile sums, int64_t first_vector, int rows, int vectors) {
    const float *a = s->a, *const end = a + s->depth, *b = s->b + offset_in_b(s, first_vector);
    uintptr_t ahead = s->ahead + (uintptr_t)offset_in_b(s, first_vector) * sizeof(float);
    do {
        prefetch(s, ahead, vectors);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const floats factor = splat(a[i * s->a_row_stride]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[i][v] = multiply_add(factor, load(b + offset_in_b(s, v)), sums[i][v]);
        }
        b += s->b_depth_stride;
        ahead += (uintptr_t)s->ahead_step;
    } while (++a < end);
}

INLINE void multiply_tile(const tw_strip *s, int64_t first_vector, int rows, int vectors) {
    tile sums;
    float *const out = s->sums + first_vector * LANES;
    UNROLL
    for (int64_t i = 0; i < rows; i++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[i][v] = s->resumes ? load(out + i * TW_GROUP_COLUMNS + v * LANES) : splat(0);
    }
    add_terms(s, sums, first_vector, rows, vectors);
    UNROLL
    for (int64_t i = 0; i < rows; i++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store(out + i * TW_GROUP_COLUMNS + v * LANES, sums[i][v]);
    }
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
