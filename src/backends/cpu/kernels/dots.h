/* The register tile whose lanes lie along the depth, for operands that are both dense that way. Its
 * `vectors` are columns, and each sum is the total of an accumulator's lanes. */
#pragma once
#include "backends/cpu/kernels/step.h"

/* The last terms of a line, and then zeros. */
INLINE floats load_last(const char *from, int64_t bytes) {
    floats x = splat(0);
    if (bytes % 4)
        memcpy(&x, from, (size_t)bytes);
    else if (bytes)
        x = load_first(from, (int)bytes / 4);
    return x;
}

INLINE void keep_total(tw_form form, floats x, bool resumes, char *sum) {
    typedef float quarter __attribute__((vector_size(16)));
    typedef double quarter_f64 __attribute__((vector_size(16)));
    typedef uint32_t quarter_i32 __attribute__((vector_size(16)));
    quarter parts[LANES / 4];
    memcpy(parts, &x, sizeof x);
    quarter total = parts[0];
    quarter_f64 total_f64 = (quarter_f64)total;
    quarter_i32 total_i32 = (quarter_i32)total;
    UNROLL
    for (int i = 1; i < TW_COUNT(parts); i++) {
        total += parts[i];
        total_f64 += (quarter_f64)parts[i];
        total_i32 += (quarter_i32)parts[i];
    }
    if (tw_forms[form].sum == TW_F32)
        *(float *)sum = (resumes ? *(float *)sum : 0) + ((total[0] + total[2]) + (total[1] + total[3]));
    else if (tw_forms[form].sum == TW_F64)
        *(double *)sum = (resumes ? *(double *)sum : 0) + (total_f64[0] + total_f64[1]);
    else
        *(uint32_t *)sum =
            (resumes ? *(uint32_t *)sum : 0) + total_i32[0] + total_i32[1] + total_i32[2] + total_i32[3];
}

/* The terms that do not fill a vector, and the totals. Loops keep this small: it is not where time goes. */
INLINE void finish_dots(const tw_strip *s, tile_shape shape, int64_t first_column, tile sums) {
    const tw_form form = shape.form;
    const int64_t a_size = tw_forms[form].a_bytes, b_size = tw_forms[form].b_bytes;
    const int64_t rest = s->steps % ((int64_t)sizeof(floats) / a_size), k = s->steps - rest;
    floats a[TW_TILE_ROWS];
    for (int64_t i = 0; i < shape.rows; i++)
        a[i] = load_last(s->a[i] + k * a_size, rest * a_size);
    for (int64_t v = 0, column = first_column; v < shape.vectors; v++, column++) {
        const floats stored = load_last(s->b + column * s->b_panel_stride + k * b_size, rest * b_size);
        const floats b = load_b(form, (const char *)&stored);
        for (int64_t i = 0; i < shape.rows; i++)
            keep_total(form, add_product(form, a[i], b, sums[i][v]), s->resumes,
                       s->sums + (i * TW_GROUP_COLUMNS + column) * tw_sum_size(form));
    }
}

INLINE void multiply_dots_tile(const tw_strip *s, tile_shape shape, int64_t first_column) {
    const tw_form form = shape.form;
    const int64_t a_size = tw_forms[form].a_bytes, b_size = tw_forms[form].b_bytes;
    const int64_t per_vector = (int64_t)sizeof(floats) / a_size, whole = s->steps / per_vector * per_vector;
    const char *a[TW_TILE_ROWS], *b[BUSY_ACCUMULATORS];
    tile sums;
    FOR_EACH_SUM(i, v) {
        a[i] = s->a[i];
        b[v] = s->b + (first_column + v) * s->b_panel_stride;
        sums[i][v] = splat(0);
    }
    for (int64_t k = 0; k < whole; k += per_vector) {
        FOR_EACH_SUM(i, v) {
            sums[i][v] =
                add_product(form, load(a[i] + k * a_size), load_b(form, b[v] + k * b_size), sums[i][v]);
        }
    }
    tile totals; /* a copy, so that `sums` is never indexed by a variable */
    FOR_EACH_SUM(i, v) { totals[i][v] = sums[i][v]; }
    finish_dots(s, shape, first_column, totals);
}
