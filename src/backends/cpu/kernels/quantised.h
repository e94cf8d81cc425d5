/* The register tile for a B of 4-bit or 8-bit integers, which are widened in registers. Each group of steps
 * is summed alone, and then scaled and added to the sums in memory. */
#pragma once
#include "backends/cpu/kernels/multiply.h"

/* An integer at bit `at` of a float's fraction counts in ones if the float is 2^(23 - at). So a word with
 * every bit of the exponent set is one mask away from that power plus any integer of its lower half, and
 * one subtraction from the integer itself. */

enum { ALL_OF_EXPONENT = 0x7F800000, HALF_WORD = 16 };

INLINE float unit_for(int at) { return (float)(1 << (23 - at)); }

/* Has the value computed here and now. GCC would put off the sums until it ran out of registers, and do an
 * `or` again after each mask. */
INLINE floats settled(floats x) {
#if defined(__AVX2__)
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

INLINE words with_exponent(words half) { return (words)settled((floats)(half | ALL_OF_EXPONENT)); }

INLINE floats unit_plus_integer(words half, int bits, int at) {
    return (floats)(half & ((words)splat(unit_for(at)) | ((1U << bits) - 1) << at));
}

/* The terms in one half of each word of a step. */
INLINE void add_half_step(const tw_strip *s, tile_shape shape, const cursor *at, int half, const char *zeros,
                          tile sums) {
    const tw_form form = shape.form;
    const int terms = (int)tw_forms[form].terms / 2, bits = HALF_WORD / terms;
    words halves[BUSY_ACCUMULATORS];
    UNROLL
    for (int v = 0; v < shape.vectors; v++)
        halves[v] = with_exponent((words)load(at->b + offset_in_b(s, form, v)) >> HALF_WORD * half);
    UNROLL
    for (int t = 0; t < terms; t++) {
        const floats origin = splat(s->widening.middle) + unit_for(bits * t);
        const int64_t k = at->k + (half * terms + t) * (int64_t)sizeof(float);
        FOR_EACH_SUM(i, v) {
            floats b = unit_plus_integer(halves[v], bits, bits * t) - origin;
            if (zeros)
                b -= load(zeros + offset_in_b(s, form, v));
            sums[i][v] = settled(multiply_add(broadcast(form, at->a[i] + k), b, sums[i][v]));
        }
    }
}

INLINE void add_group(const tw_strip *s, tile_shape shape, cursor *at, const char *zeros, tile sums) {
    const int64_t end = tw_min(0, at->k + s->widening.group_steps * tw_forms[shape.form].a_bytes);
    do {
        add_half_step(s, shape, at, 0, zeros, sums);
        add_half_step(s, shape, at, 1, zeros, sums);
        next_step(s, shape, at);
    } while (at->k != end);
}

INLINE void multiply_quantised_tile(const tw_strip *s, tile_shape shape, int64_t first_vector) {
    const tw_block kept = kept_sums(s, shape.form, first_vector);
    cursor at = first_step(s, shape, first_vector);
    enter_run(shape, &at, s->a, s->steps);
    tile sums;
    if (!s->resumes) {
        FOR_EACH_SUM(i, v) { store(vector_at(kept, i, v), splat(0)); }
    }
    const char *row = at.b; /* as far from the group's scales and zeros as B is from the first group's */
    do {
        FOR_EACH_SUM(i, v) { sums[i][v] = splat(0); }
        if (s->widening.zeros)
            add_group(s, shape, &at, row + s->widening.zeros, sums);
        else
            add_group(s, shape, &at, NULL, sums);
        FOR_EACH_SUM(i, v) {
            const floats scale = load(row + s->widening.scales + offset_in_b(s, shape.form, v));
            store(vector_at(kept, i, v), multiply_add(sums[i][v], scale, load(vector_at(kept, i, v))));
        }
        row += s->b_step_stride;
    } while (at.k != 0);
}
