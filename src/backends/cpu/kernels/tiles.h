/* An ISA file's table of kernels, which it names as TILES, for the list that it names as FORMS. */
#pragma once
#include "backends/cpu/isas.h"
#include "backends/cpu/kernels/dots.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/quantised.h"

INLINE void multiply_any_tile(const tw_strip *s, tile_shape shape, int64_t first_vector) {
    switch (tw_forms[shape.form].lanes) {
    case TW_ACROSS_COLUMNS: multiply_tile(s, shape, first_vector); break;
    case TW_QUANTISED: multiply_quantised_tile(s, shape, first_vector); break;
    case TW_DOTS: multiply_dots_tile(s, shape, first_vector); break;
    }
}

/* Few rows take several panels at once, to keep the multipliers busy. Widening keeps them waiting anyway. */
INLINE int widest_tile(tw_form form, int rows) {
    const tw_lanes lanes = tw_forms[form].lanes;
    if (lanes == TW_DOTS)
        return rows <= 3 || PANEL_VECTORS == 4 ? 4 : 2;
    const int wanted = lanes == TW_QUANTISED ? BUSY_ACCUMULATORS / 2 : BUSY_ACCUMULATORS;
    const int widest = (wanted + rows * PANEL_VECTORS - 1) / (rows * PANEL_VECTORS) * PANEL_VECTORS;
    return (int)tw_min(widest, TW_GROUP_COLUMNS * tw_sum_size(form) / (int64_t)sizeof(floats));
}

INLINE void multiply_strip(const tw_strip *s, tw_form form, int rows) {
    if (rows > tw_tile_rows(form))
        return;
    if (rows == TW_TRIPLE_TILE_ROWS && tw_is_triple(form, PANEL_VECTORS, s->vectors)) {
        multiply_tile(s, (tile_shape){ form, rows, 3 }, 0);
        return;
    }
    const int widest = widest_tile(form, rows);
    int64_t done = 0;
    for (; done + widest <= s->vectors; done += widest)
        multiply_any_tile(s, (tile_shape){ form, rows, widest }, done);
    /* The others are mostly bound by memory, and do not earn the code for every width. */
    if (tw_forms[form].lanes != TW_ACROSS_COLUMNS || tw_forms[form].b_bytes < 4) {
        for (; done < s->vectors; done++)
            multiply_any_tile(s, (tile_shape){ form, rows, 1 }, done);
        return;
    }
    for (; widest > PANEL_VECTORS && done + PANEL_VECTORS <= s->vectors; done += PANEL_VECTORS)
        multiply_tile(s, (tile_shape){ form, rows, PANEL_VECTORS }, done);
    UNROLL
    for (int rest = 1; rest < PANEL_VECTORS; rest++)
        if (done + rest == s->vectors)
            multiply_tile(s, (tile_shape){ form, rows, rest }, done);
}

// clang-format off
#define DEFINE_STRIP(tag, rows) \
    static void multiply_##tag##_##rows(const tw_strip *s) { multiply_strip(s, TW_FORM_##tag, rows); }

#define DEFINE_FORM(tag)                                                                            \
    DEFINE_STRIP(tag, 1) DEFINE_STRIP(tag, 2) DEFINE_STRIP(tag, 3)                                  \
    DEFINE_STRIP(tag, 4) DEFINE_STRIP(tag, 5) DEFINE_STRIP(tag, 6)                                  \
    static uint32_t excess_##tag(const char *a, int64_t steps) {                                    \
        return tw_is_int8(tw_forms[TW_FORM_##tag].a) ? excess_of_row(TW_FORM_##tag, a, steps) : 0;  \
    }

#define LIST_FORM(tag)                                                                              \
    [TW_FORM_##tag] = { { NULL, multiply_##tag##_1, multiply_##tag##_2, multiply_##tag##_3,         \
                          multiply_##tag##_4, multiply_##tag##_5, multiply_##tag##_6 }, excess_##tag },
// clang-format on

FORMS(DEFINE_FORM)

const tw_tiles TILES[TW_FORM_COUNT] = { FORMS(LIST_FORM) };
