/* Copies of 32-bit words between layouts: all packing is made of these. */
#pragma once
#include "backends/cpu/kernels/vector.h"
#include "base/machine.h"

INLINE void copy_rows(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    const int64_t whole = columns / LANES * LANES, size = sizeof(float);
    const int rest = (int)(columns - whole);
    for (int64_t i = 0; i < rows; i++) {
        char *out = tw_element(to, i, 0);
        const char *in = tw_element(from, i, 0);
        for (int64_t j = 0; j < whole; j += LANES)
            store(out + j * size, load(in + j * size));
        if (rest)
            store_first(out + whole * size, load_first(in + whole * size, rest), rest);
    }
}

INLINE void fill_rows(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        int32_t bits;
        memcpy(&bits, tw_element(from, i, 0), sizeof bits);
        int64_t j = 0;
        for (; j + LANES <= columns; j += LANES)
            store(tw_element(to, i, j), (floats)splat_int(bits));
        if (j < columns)
            store_first(tw_element(to, i, j), (floats)splat_int(bits), (int)(columns - j));
    }
}

INLINE void copy_singly(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            memcpy(tw_element(to, i, j), tw_element(from, i, j), sizeof(float));
}

/* `to` is dense along a row, and `from` along a column. Squares at the far edges overlap their
 * neighbours, so there must be at least one whole square. */
static void copy_squares(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    for (int64_t column = 0; column < columns; column += SQUARE)
        for (int64_t row = 0; row < rows; row += SQUARE) {
            const int64_t i = tw_min(row, rows - SQUARE), j = tw_min(column, columns - SQUARE);
            transpose_square(tw_element(to, i, j), to.row_stride, tw_element(from, i, j), from.column_stride);
        }
}

enum { QUAD = 4 };

/* The same for a strip of a product, which has fewer rows than a square. Each line of `to` is finished in one
 * visit, and its next part is prefetched: the lines are too many for the hardware to follow. */
static void copy_quads(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    typedef uint32_t quad __attribute__((vector_size(QUAD * sizeof(uint32_t))));
    for (int64_t row = 0; row < rows; row += QUAD)
        for (int64_t column = 0; column < columns; column += QUAD) {
            const int64_t i = tw_min(row, rows - QUAD), j = tw_min(column, columns - QUAD);
            quad in[QUAD];
            UNROLL
            for (int k = 0; k < QUAD; k++)
                memcpy(&in[k], tw_element(from, i, j + k), sizeof(quad));
            UNROLL
            for (int k = 0; k < QUAD; k++) {
                char *out = tw_element(to, i + k, j);
                memcpy(out, &(quad){ in[0][k], in[1][k], in[2][k], in[3][k] }, sizeof(quad));
                if (column == 0)
                    __builtin_prefetch((const void *)((uintptr_t)out + TW_CACHE_LINE), 1, 2);
            }
        }
}

static void transpose(tw_block to, tw_block from, int64_t rows, int64_t columns) {
    if (rows >= SQUARE && columns >= SQUARE)
        copy_squares(to, from, rows, columns);
    else if (rows >= QUAD && columns >= QUAD)
        copy_quads(to, from, rows, columns);
    else
        copy_singly(to, from, rows, columns);
}

static void copy_32(const tw_pass *pass) {
    const tw_block to = pass->out, from = pass->in[0];
    const int64_t rows = pass->rows, columns = pass->columns, size = sizeof(float);
    if (to.column_stride == size && from.column_stride == size)
        copy_rows(to, from, rows, columns);
    else if (to.column_stride == size && from.column_stride == 0)
        fill_rows(to, from, rows, columns);
    else if (to.column_stride == size && from.row_stride == size)
        transpose(to, from, rows, columns);
    else if (to.row_stride == size && from.column_stride == size)
        transpose(tw_transposed(to), tw_transposed(from), columns, rows);
    else
        copy_singly(to, from, rows, columns);
}

/* A word for each of `count` columns, with the first row's element lowest. */
INLINE floats interleave(const tw_spreading *s, const char *from, int terms, int count) {
    words word = (terms == 4 ? s->flipped : 0) + (words){ 0 };
    UNROLL
    for (int t = 0; t < terms; t++)
        word ^= (words)load_lanes(from + t * s->from_stride, 4 / terms, count) << (32 / terms * t);
    return (floats)word;
}

INLINE void prefetch_rows(uintptr_t first, int64_t stride, int rows, int64_t bytes) {
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int64_t line = 0; line < bytes; line += TW_CACHE_LINE)
            __builtin_prefetch((const void *)(first + (uintptr_t)(i * stride + line)), 0, 2);
    }
}

/* A band's rows are as many streams as the hardware prefetches, and a panel gets a run of whole lines. */
INLINE void spread(tw_spreading s, int terms) {
    enum { BAND_ROWS = 8, PANEL = PANEL_VECTORS * LANES };
    const int64_t size = 4 / terms, band = BAND_ROWS / terms, whole = s.columns / PANEL * PANEL;
    for (int64_t first = 0; first < s.steps; first += band) {
        const int64_t end = tw_min(first + band, s.steps);
        char *panel = s.to;
        for (int64_t column = 0; column < whole; column += PANEL, panel += s.panel_stride)
            for (int64_t step = first; step < end; step++) {
                const char *row = s.from + step * terms * s.from_stride + column * size;
                prefetch_rows((uintptr_t)row + (uintptr_t)(BAND_ROWS * s.from_stride), s.from_stride, terms,
                              PANEL * size);
                UNROLL
                for (int64_t j = 0; j < PANEL; j += LANES)
                    store(panel + step * s.step_stride + j * 4, interleave(&s, row + j * size, terms, LANES));
            }
        for (int64_t column = whole; column < s.columns; column += LANES)
            for (int64_t step = first; step < end; step++)
                store(panel + step * s.step_stride + (column - whole) * 4,
                      interleave(&s, s.from + step * terms * s.from_stride + column * size, terms,
                                 (int)tw_min(LANES, s.columns - column)));
    }
}

static void spread_words(const tw_spreading *s) { spread(*s, 1); }
static void spread_pairs(const tw_spreading *s) { spread(*s, 2); }
static void spread_quads(const tw_spreading *s) { spread(*s, 4); }
