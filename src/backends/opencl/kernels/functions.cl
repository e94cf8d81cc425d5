/* The operations of the notation that OpenCL C does not spell as one operator or call. Macros serve every
 * type, and the epilogue gives them only variables. */
#pragma once
#include "types.cl"

/* Integers wrap, so they are computed unsigned. */
#define wrap(T, a, operation, b) ((T)((ulong)(a)operation(ulong)(b)))

INLINE ulong integer_power(i64 base, i64 exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    ulong result = 1;
    for (ulong bits = exponent, square = base; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return result;
}

/* NaN propagates, as it does not through fmin and fmax. */
#define tw_minimum(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define tw_maximum(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))

/* A bare literal is a double. */
#define literal_f32(digits) digits##f
#define literal_f64(digits) digits

#define tw_sigmoid(x) (1 / (1 + exp(-(x))))
#define tw_silu(x) ((x) / (1 + exp(-(x))))
#define tw_gelu(T, x) ((x) / 2 * (1 + erf((x) * literal_##T(0.70710678118654752))))
#define gelu_slope(T, square) fma(literal_##T(0.071354816272600249), square, literal_##T(1.5957691216057308))
#define tw_gelu_tanh(T, x) ((x) * tw_sigmoid((x) * gelu_slope(T, (x) * (x))))
