/* One step of each form. Whatever their type, operands and sums are held as `floats`. */
#pragma once
#include "backends/cpu/kernels/vector.h"

/* The file that includes this has defined, for those of its forms whose words hold several terms:
 *
 *     words add_dot(tw_form form, words a, words b, words sums) */

INLINE floats add_product(tw_form form, floats a, floats b, floats sums) {
    if (tw_forms[form].sum == TW_F64)
        return (floats)multiply_add_f64((doubles)a, (doubles)b, (doubles)sums);
    if (tw_forms[form].a == TW_F32)
        return multiply_add(a, b, sums);
    return (floats)add_dot(form, (words)a, (words)b, (words)sums);
}

/* Sums, while a loop adds to them. Only the form's own member lives on: were a loop's sums cast on every
 * turn, GCC would keep them twice, and spill. */
typedef struct {
    floats f32;
    doubles f64;
    words i32;
} accumulator;

INLINE accumulator hold(floats sums) { return (accumulator){ sums, (doubles)sums, (words)sums }; }

INLINE floats held(tw_form form, accumulator sums) {
    const tw_type type = tw_forms[form].sum;
    return type == TW_F64 ? (floats)sums.f64 : type == TW_I32 ? (floats)sums.i32 : sums.f32;
}

INLINE void accumulate(tw_form form, floats a, floats b, accumulator *sums) {
    *sums = hold(add_product(form, a, b, held(form, *sums)));
}

/* One step of a row of A, in every lane. */
INLINE floats broadcast(tw_form form, const char *from) {
    if (tw_forms[form].a == TW_F64) {
        double x;
        memcpy(&x, from, sizeof x);
        return (floats)(x - (doubles){ 0 });
    }
    if (tw_forms[form].a == TW_F32) {
        float x;
        memcpy(&x, from, sizeof x);
        return splat(x);
    }
    int32_t word;
    memcpy(&word, from, sizeof word);
    return (floats)splat_int(word);
}

/* One vector of B, widened to match A. */
INLINE floats load_b(tw_form form, const char *from) {
    const tw_form_info is = tw_forms[form];
#ifdef HAS_F16
    if (is.b == TW_F16)
        return load_f16(from);
#endif
    if (is.a == TW_F32 && is.b == TW_BF16)
        return (floats)(load_narrow(from, 2) << 16);
    if (is.a == TW_I16 && is.b != TW_I16)
        return (floats)load_as_i16(from, is.b == TW_I8);
    return load(from);
}

// clang-format off
#define FOR_EACH_SUM(i, v) \
    UNROLL \
    for (int64_t i = 0; (i) < shape.rows; (i)++) \
        UNROLL \
        for (int64_t v = 0; (v) < shape.vectors; (v)++)
// clang-format on

enum { BUSY_ACCUMULATORS = 8 }; /* two units, each with a latency of four cycles */

/* These are constants wherever a kernel is inlined, so a tile's sums live in registers. */
typedef struct {
    tw_form form;
    int rows, vectors;
} tile_shape;

typedef floats tile[BUSY_ACCUMULATORS][BUSY_ACCUMULATORS];
typedef accumulator held_tile[BUSY_ACCUMULATORS][BUSY_ACCUMULATORS];

/* Hides where a pointer came from, or the compiler would work it out again on every turn of a loop. */
INLINE const char *in_register(const char *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

INLINE char *vector_at(tw_block block, int64_t row, int64_t v) {
    return block.data + row * block.row_stride + v * (int64_t)sizeof(floats);
}

INLINE tw_block from_vector(tw_block block, int64_t v) {
    return (tw_block){ vector_at(block, 0, v), block.row_stride };
}

INLINE floats add(tw_form form, floats a, floats b) {
    if (tw_forms[form].sum == TW_I32)
        return (floats)((words)a + (words)b);
    return tw_forms[form].sum == TW_F64 ? (floats)((doubles)a + (doubles)b) : a + b;
}

INLINE floats times(tw_form form, floats a, floats b) {
    return tw_forms[form].sum == TW_F64 ? (floats)((doubles)a * (doubles)b) : a * b;
}
