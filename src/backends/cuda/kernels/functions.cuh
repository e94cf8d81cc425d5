/* The operations of the notation that CUDA does not spell as one operator or call. */
#pragma once
#include "types.cuh"

/* Integers wrap, so they are computed unsigned. */
template <class T> INLINE T tw_add(T a, T b) { return (T)((u64)a + (u64)b); }
template <class T> INLINE T tw_sub(T a, T b) { return (T)((u64)a - (u64)b); }
template <class T> INLINE T tw_mul(T a, T b) { return (T)((u64)a * (u64)b); }
template <class T> INLINE T tw_neg(T a) { return tw_sub((T)0, a); }
template <class T> INLINE T tw_abs(T a) { return a < 0 ? tw_neg(a) : a; }

/* One term of a product. */
template <class T> INLINE T multiply_add(T a, T b, T sum) {
    if constexpr (same<T, f32> || same<T, f64>)
        return fma(a, b, sum);
    else
        return tw_add(sum, tw_mul(a, b));
}

template <class T> INLINE T tw_pow(T base, T exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    T result = 1;
    for (u64 bits = exponent; bits; bits >>= 1, base = tw_mul(base, base))
        result = bits & 1 ? tw_mul(result, base) : result;
    return result;
}

/* NaN propagates, as it does not through fmin and fmax. */
template <class T> INLINE T tw_minimum(T a, T b) {
    if constexpr (same<T, f32> && ARCHITECTURE >= 80)
        asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else
        a = a < b || a != a ? a : b;
    return a;
}

template <class T> INLINE T tw_maximum(T a, T b) {
    if constexpr (same<T, f32> && ARCHITECTURE >= 80)
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else
        a = a > b || a != a ? a : b;
    return a;
}

/* Within one ulp, for arguments of at least 1. */
INLINE f64 reciprocal(f64 x) { return 1 / x; }
INLINE f32 reciprocal(f32 x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

template <class T> INLINE T tw_sigmoid(T x) { return reciprocal(1 + exp(-x)); }
template <class T> INLINE T tw_silu(T x) { return x * tw_sigmoid(x); }
template <class T> INLINE T tw_gelu(T x) { return (T)0.5 * x * (1 + erf(x * (T)0.70710678118654752)); }

template <class T> INLINE T tw_gelu_tanh(T x) {
    return x * tw_sigmoid(x * fma((T)0.071354816272600249, x * x, (T)1.5957691216057308));
}

/* The same formulas on the special function unit. jit/tolerance.c holds their errors, and decides where a
 * 16-bit result can afford them. */

INLINE f32 rough_tanh(f32 x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE f32 rough_exp(f32 x) {
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
    return x;
}

INLINE f32 rough_sigmoid(f32 x) { return reciprocal(1 + rough_exp(-x)); }
INLINE f32 rough_silu(f32 x) { return x * rough_sigmoid(x); }

/* x/2 * (1 + tanh(inner)) */
INLINE f32 gate(f32 x, f32 inner) { return fmaf(0.5f * x, rough_tanh(inner), 0.5f * x); }
INLINE f32 rough_gelu_tanh(f32 x) { return gate(x, x * fmaf(0.0356774081f, x * x, 0.7978845608f)); }

/* erf(x / sqrt 2) as the tanh of a fitted odd polynomial, which is held from turning back past 6. */
INLINE f32 rough_gelu(f32 x) {
    const f32 square = fminf(x * x, 36.0f);
    return gate(x, x * fmaf(fmaf(-0.0003515169816f, square, 0.03700564727f), square, 0.7975078828f));
}
