/* Functions of f32 vectors. Each polynomial is a weighted minimax fit over the stated range, with its
 * coefficients rounded to f32 one at a time, lowest first. They meet 4 ulp with or without a fused
 * multiply-add, and tests/c/test_cpu_functions.c checks that. */
#pragma once
#include <math.h>

#include "backends/cpu/kernels/vector.h"

#define LOG2_E 1.44269504F
#define LN2_HIGH 0.693145752F /* 15 bits, so its product with an exponent is exact */
#define LN2_LOW 1.42860677e-6F

/* Adding this rounds a small float to an integer, which is then in the low bits of the sum. */
#define ROUNDER 0x1.8p23F

enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };

#define POLYNOMIAL(x, coefficients) horner(x, coefficients, TW_COUNT(coefficients))

INLINE floats horner(floats x, const float *coefficients, int count) {
    floats sum = splat(coefficients[count - 1]);
    UNROLL
    for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

INLINE floats power_of_two(ints n) { return (floats)((words)(n + EXPONENT_BIAS) << FRACTION_BITS); }

INLINE floats round_to_even(floats x) {
    const floats size = magnitude(x);
    return choose(size < 0x1p23F, with_sign_of(x, size + 0x1p23F - 0x1p23F), x);
}

#define FOR_EACH_VECTOR(count) UNROLL for (int64_t i = 0; i < (count); i++)

/* e^x = 2^n e^r, with |r| <= ln(2) / 2. With no instruction for it, scaling in two halves reaches the
 * subnormals and infinity. Where the results are known to be `normal`, adding n to the exponent gives the
 * same bits. This takes up to four vectors through each step together. */
INLINE void exponentials(floats *x, int count, bool normal) {
    static const float series[] = {
        1, 1, 0.49999994F, 0.16666521F, 0.041668262F, 0.008368672F, 0.0013820966F
    };
    const float rounder = normal ? ROUNDER : ROUNDER + 2 * EXPONENT_BIAS; /* a bias for each half of n */
    floats shifted[4], r[4];
    FOR_EACH_VECTOR (count) {
        const floats clamped = normal ? x[i] : lesser(splat(89), greater(splat(-104), x[i]));
        shifted[i] = multiply_add(clamped, splat(LOG2_E), splat(rounder));
        const floats whole = shifted[i] - rounder;
        r[i] = multiply_add(whole, splat(-LN2_LOW), multiply_add(whole, splat(-LN2_HIGH), clamped));
        x[i] = splat(series[TW_COUNT(series) - 1]);
    }
    UNROLL
    for (int term = TW_COUNT(series) - 2; term >= 0; term--) {
        FOR_EACH_VECTOR (count)
            x[i] = multiply_add(x[i], r[i], splat(series[term]));
    }
    FOR_EACH_VECTOR (count) {
#ifdef HAS_SCALING
        x[i] = scale_by_power_of_two(x[i], shifted[i] - rounder);
#else
        const words n = (words)shifted[i], half = n >> 1;
        x[i] = normal ? (floats)((words)x[i] + (n << FRACTION_BITS))
                      : x[i] * (floats)(half << FRACTION_BITS) * (floats)((n - half) << FRACTION_BITS);
#endif
    }
}

/* As integers, NaNs are the largest magnitudes. Where scaling is one instruction, looking gains nothing. */
INLINE bool have_normal_exponentials(const floats *x, int count) {
#ifdef HAS_SCALING
    return false;
#else
    ints room = { 0 };
    FOR_EACH_VECTOR (count)
        room |= (ints)splat(87) - (ints)magnitude(x[i]);
    return !has_negative_lane(room);
#endif
}

INLINE floats exponential(floats x) {
    exponentials(&x, 1, false);
    return x;
}

/* 2^x for x <= 0, within 2e-7 of itself. Below the normal numbers it is zero. */
INLINE floats small_power_of_two(floats x) {
    static const float series[] = { 1, 0.693147F, 0.24022247F, 0.055507112F, 0.009671294F, 0.0013269407F };
    x = greater(x, splat(-EXPONENT_BIAS));
    const floats shifted = x + (ROUNDER + EXPONENT_BIAS),
                 fraction = x - (shifted - (ROUNDER + EXPONENT_BIAS));
    return POLYNOMIAL(fraction, series) * (floats)((words)shifted << FRACTION_BITS);
}

/* x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
INLINE floats logarithm(floats x) {
    static const float series[] = { -0.49999988F, 0.33333325F, -0.2500161F, 0.20002013F, -0.1660843F,
                                    0.14180596F,  -0.132475F,  0.12914729F, -0.0762317F };
    const ints is_subnormal = x < 0x1p-126F;
    const words bits = (words)choose(is_subnormal, x * 0x1p23F, x);
    const ints exponent = (ints)(bits - (words)splat(0.70710678F)) >> FRACTION_BITS;
    const floats f = (floats)(bits - ((words)exponent << FRACTION_BITS)) - 1;
    const floats n = to_floats(exponent - (is_subnormal & FRACTION_BITS));
    const floats small = multiply_add(f * f, POLYNOMIAL(f, series), n * LN2_LOW);
    const floats usual = multiply_add(n, splat(LN2_HIGH), f + small);
    const floats unusual = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), usual, unusual);
}

INLINE floats hyperbolic_tangent(floats x) {
    /* (tanh(t) / t - 1) / t^2 in t^2, up to t = 0.625 */
    static const float series[] = { -0.33333284F, 0.13331485F, -0.05374299F, 0.02064901F, -0.005715355F };
    const floats t = magnitude(x), square = t * t;
    const floats near = multiply_add(t, square * POLYNOMIAL(square, series), t);
    return with_sign_of(x, choose(t < 0.625F, near, 1 - 2 / (exponential(t + t) + 1)));
}

INLINE floats error_function(floats x) {
    /* erf(t) / t - 1 in t^2, up to t = 1 */
    static const float series[] = { 0.12837917F,  -0.3761263F,     0.11283618F,  -0.026855126F,
                                    0.005190734F, -0.00080307614F, 7.920368e-05F };
    /* log2(erfc(t)) from 1 to 4, and falling for ever after */
    static const float tail[] = { -0.003854474F, -1.6121229F,  -0.94422805F,
                                  -0.12787199F,  0.021320269F, -0.0016596969F };
    const floats t = magnitude(x), near = multiply_add(t, POLYNOMIAL(t * t, series), t);
    return with_sign_of(x, choose(t >= 1, 1 - small_power_of_two(POLYNOMIAL(t, tail)), near));
}

/* The tail is the normal distribution's mass beyond |x|. The fit is from 0 to 6, and falls after that. */
INLINE floats log2_of_tail(floats x) {
    static const float tail[] = { -1,
                                  -1.151107F,
                                  -0.4591892F,
                                  -0.052561864F,
                                  0.007166671F,
                                  -0.00022076158F,
                                  -0.00014993137F,
                                  3.1487245e-05F,
                                  -2.1582396e-06F };
    return POLYNOMIAL(magnitude(x), tail);
}

INLINE floats gelu_from_tail(floats x, floats log2_tail) {
    const floats beyond = small_power_of_two(log2_tail);
    return x * choose(x > 0, 1 - beyond, beyond);
}

INLINE floats times_sigmoid(floats factor, floats x) { return factor / (1 + exponential(-x)); }

/* (1 + tanh(u)) / 2 is sigmoid(2u). */
INLINE floats gelu_tanh(floats x) {
    return times_sigmoid(x, x * multiply_add(x * x, splat(0.0713548163F), splat(1.59576912F)));
}
