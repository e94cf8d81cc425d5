/* The loops of tw_reducing_loops, which an ISA's table lists as REDUCING_LOOPS. */
#pragma once
#include "backends/cpu/kernels/bypass.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/copy.h"

typedef double lanes_as_doubles __attribute__((vector_size(sizeof(double) * LANES)));

INLINE floats terms_at(const char *x, const char *y, int factors, int64_t column, int count) {
    const int64_t offset = column * (int64_t)sizeof(float);
    const floats first = load_lanes(x + offset, sizeof(float), count);
    return factors == 1 ? first : first * load_lanes(y + offset, sizeof(float), count);
}

INLINE void add_to_totals(double *totals, floats sums, int count) {
    if (count < LANES) {
        for (int i = 0; i < count; i++)
            totals[i] += sums[i];
        return;
    }
    lanes_as_doubles wide;
    memcpy(&wide, totals, sizeof wide);
    wide += __builtin_convertvector(sums, lanes_as_doubles);
    memcpy(totals, &wide, sizeof wide);
}

typedef enum { SUMS, SUMS_OF_PRODUCTS, MAXIMA } column_fold;

/* Either whole vectors, or one of `count` lanes. Going down a strip hides the order of memory from the
 * hardware, so this fetches the block below. */
INLINE void fold_strip(tw_pass p, column_fold fold, int64_t column, int vectors, int count) {
    const int factors = fold == SUMS_OF_PRODUCTS ? 2 : 1;
    const uintptr_t below = (uintptr_t)(p.rows * p.in[0].row_stride + column * (int64_t)sizeof(float));
    floats folded[STRIP_VECTORS] = { 0 };
    UNROLL
    for (int64_t i = 0; i < vectors; i++)
        folded[i] =
            fold == MAXIMA ? terms_at(p.out.data, p.out.data, 1, column + i * LANES, count) : splat(0);
    for (int64_t row = 0; row < p.rows; row++) {
        const char *x = tw_element(p.in[0], row, 0), *y = tw_element(p.in[factors - 1], row, 0);
        prefetch_rows((uintptr_t)x + below, 0, 1, vectors * (int64_t)sizeof(floats));
        UNROLL
        for (int64_t i = 0; i < vectors; i++) {
            const floats terms = terms_at(x, y, factors, column + i * LANES, count);
            folded[i] = fold == MAXIMA ? maximum(terms, folded[i]) : folded[i] + terms;
        }
    }
    UNROLL
    for (int64_t i = 0; i < vectors; i++) {
        if (fold != MAXIMA)
            add_to_totals((double *)p.out.data + column + i * LANES, folded[i], count);
        else if (count == LANES)
            store((float *)p.out.data + column + i * LANES, folded[i]);
        else
            store_first((float *)p.out.data + column, folded[i], count);
    }
}

INLINE void fold_columns(tw_pass p, column_fold fold) {
    int64_t column = 0;
    for (; column + STRIP_COLUMNS <= p.columns; column += STRIP_COLUMNS)
        fold_strip(p, fold, column, STRIP_VECTORS, LANES);
    if (column + STRIP_COLUMNS / 2 <= p.columns) {
        fold_strip(p, fold, column, STRIP_VECTORS / 2, LANES);
        column += STRIP_COLUMNS / 2;
    }
    for (; column < p.columns; column += LANES)
        fold_strip(p, fold, column, 1, (int)tw_min(LANES, p.columns - column));
}

static void sum_columns_1(const tw_pass *pass) { fold_columns(*pass, SUMS); }
static void sum_columns_2(const tw_pass *pass) { fold_columns(*pass, SUMS_OF_PRODUCTS); }
static void amax_columns(const tw_pass *pass) { fold_columns(*pass, MAXIMA); }

#define REDUCING_LOOPS { { sum_columns_1, sum_columns_2 }, amax_columns, run_chain, copy_past_caches }
