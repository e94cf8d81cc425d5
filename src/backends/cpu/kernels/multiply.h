/* The register tile. Each sum has one accumulator and takes its terms in order, whatever the tile's shape,
 * so no choice of blocks or threads changes a bit of it. */
#pragma once
#include "backends/cpu/kernels/vector.h"

enum {
    BUSY_ACCUMULATORS = 8, /* two units, each with a latency of four cycles */
    PANEL_PREFETCHES = (PANEL_VECTORS * LANES + 31) / 32
};

/* Where vector `v` of a tile is, from the tile's first. */
INLINE int64_t offset_in_b(const tw_strip *s, int64_t v) {
    return v / PANEL_VECTORS * s->b_panel_stride + v % PANEL_VECTORS * LANES;
}

/* `rows` and `vectors` are constants wherever this is inlined, so `sums` lives in registers. */
INLINE void multiply_tile(const tw_strip *s, int64_t first_vector, int rows, int vectors) {
    floats sums[TW_TILE_ROWS][BUSY_ACCUMULATORS];
    float *const out = s->sums + first_vector * LANES;
    const int64_t out_stride = s->sums_row_stride;
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[i][v] = s->resumes ? load(out + i * out_stride + v * LANES) : splat(0);
    }
    const float *const a = s->a, *b = s->b + offset_in_b(s, first_vector);
    uintptr_t ahead = s->ahead + (uintptr_t)offset_in_b(s, first_vector) * sizeof(float);
    for (int64_t k = 0; k < s->depth; k++, b += s->b_depth_stride, ahead += (uintptr_t)s->ahead_step) {
        UNROLL
        for (int v = 0; v < vectors; v += PANEL_VECTORS / PANEL_PREFETCHES)
            __builtin_prefetch((const void *)(ahead + (uintptr_t)offset_in_b(s, v) * sizeof(float)), 0, 2);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const floats factor = splat(a[i * s->a_row_stride + k]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[i][v] = multiply_add(factor, load(b + offset_in_b(s, v)), sums[i][v]);
        }
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store(out + i * out_stride + v * LANES, sums[i][v]);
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
