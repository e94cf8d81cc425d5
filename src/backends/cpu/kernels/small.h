/* The register tile of a small product. It reads the operands where they are, and writes the result. */
#pragma once
#include "backends/cpu/kernels/step.h"

enum { WHOLE = -1 }; /* in place of a number of words */

INLINE floats load_vector(const char *row, tile_shape shape, int64_t v, int last_words) {
    const char *from = row + v * (int64_t)sizeof(floats);
    return v == shape.vectors - 1 && last_words != WHOLE ? load_first(from, last_words) : load(from);
}

INLINE floats splat_number(tw_form form, double x) {
    return tw_forms[form].sum == TW_F64 ? (floats)(x - (doubles){ 0 }) : splat((float)x);
}

/* Its last vector has only `last_words`. */
INLINE void multiply_small_tile(const tw_small *s, tile_shape shape, int last_words, const char *a,
                                const char *b, const char *c, char *d) {
    const tw_form form = shape.form;
    const int64_t a_row_stride = s->a_row_stride, d_row_stride = s->d_row_stride;
    held_tile running;
    FOR_EACH_SUM(i, v) { running[i][v] = hold(splat(0)); }
    const char *lower = a + TW_SMALL_ROWS / 2 * a_row_stride; /* two bases are enough for x86's addressing */
    int64_t left = s->depth;
    do {
        a = in_register(a), lower = in_register(lower);
        FOR_EACH_SUM(i, v) {
            const char *term = (i < TW_SMALL_ROWS / 2 ? a : lower) + i % (TW_SMALL_ROWS / 2) * a_row_stride;
            accumulate(form, broadcast(form, term), load_vector(b, shape, v, last_words), &running[i][v]);
        }
        a += s->a_depth_stride, lower += s->a_depth_stride, b += s->b_depth_stride;
    } while (--left);
    tile sums;
    FOR_EACH_SUM(i, v) { sums[i][v] = held(form, running[i][v]); }
    if (s->is_scaled) {
        const floats alpha = splat_number(form, s->alpha), beta = splat_number(form, s->beta);
        FOR_EACH_SUM(i, v) { sums[i][v] = times(form, sums[i][v], alpha); }
        if (s->adds_c) {
            FOR_EACH_SUM(i, v) {
                const floats addend = load_vector(c + i * s->c_row_stride, shape, v, last_words);
                sums[i][v] = add(form, sums[i][v], times(form, addend, beta));
            }
        }
    }
    FOR_EACH_SUM(i, v) {
        char *to = vector_at((tw_block){ d, d_row_stride }, i, v);
        if (v < shape.vectors - 1 || last_words == WHOLE)
            store(to, sums[i][v]);
        else
            store_first(to, sums[i][v], last_words);
    }
}

/* Whole panels, and then the rest in one tile. One vector leaves registers for more rows. */
INLINE void multiply_small_strip(const tw_small *s, tw_form form, int rows, const char *a, const char *b,
                                 const char *c, char *d) {
    enum { PANEL_BYTES = PANEL_VECTORS * sizeof(floats) };
    const int most_vectors = rows > TW_TILE_ROWS ? 1 : PANEL_VECTORS;
    int64_t left = s->row_bytes;
    for (; most_vectors > 1 && left >= PANEL_BYTES; left -= PANEL_BYTES) {
        multiply_small_tile(s, (tile_shape){ form, rows, PANEL_VECTORS }, WHOLE, a, b, c, d);
        b += PANEL_BYTES, c += PANEL_BYTES, d += PANEL_BYTES;
    }
    if (left == sizeof(floats)) {
        multiply_small_tile(s, (tile_shape){ form, rows, 1 }, WHOLE, a, b, c, d);
        return;
    }
    UNROLL
    for (int vectors = 1; vectors <= most_vectors; vectors++) {
        const int64_t last_bytes = left - (vectors - 1) * (int64_t)sizeof(floats);
        if (last_bytes > 0 && last_bytes <= (int64_t)sizeof(floats))
            multiply_small_tile(s, (tile_shape){ form, rows, vectors }, (int)((uint64_t)last_bytes / 4), a, b,
                                c, d);
    }
}

// clang-format off
#define DEFINE_SMALL(tag, rows)                                                                        \
    static void small_##tag##_##rows(const tw_small *s, const char *a, const char *b, const char *c,   \
                                     char *d) {                                                        \
        multiply_small_strip(s, TW_FORM_##tag, rows, a, b, c, d);                                      \
    }
#define LIST_SMALL(tag, rows) [rows] = small_##tag##_##rows,
#define FOR_SMALL_ROWS(X, tag) X(tag, 1) X(tag, 2) X(tag, 3) X(tag, 4) X(tag, 5) X(tag, 6) X(tag, 7) X(tag, 8)
// clang-format on

FOR_SMALL_ROWS(DEFINE_SMALL, F32)
FOR_SMALL_ROWS(DEFINE_SMALL, F64)
