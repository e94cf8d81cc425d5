/* Conversions of vectors, each as tw_cast does it. Narrow values are the low bits of their lanes. */
#pragma once
#include "backends/cpu/kernels/functions.h"

/* A float of 8 or 16 bits. */
typedef struct {
    int sign_bit, fraction_bits, bias;
    int32_t overflow; /* the bits of infinity, or of the largest number if there is none */
    bool has_infinity;
} small_float;

#define AS_F16 ((small_float){ 15, 10, 15, 0x7C00, true })
#define AS_F8E4M3 ((small_float){ 7, 3, 7, 0x7E, false })
#define AS_F8E5M2 ((small_float){ 7, 2, 15, 0x7C, true })

INLINE ints clamp_int(ints i, int32_t lowest, int32_t highest) {
    return choose_int(i < lowest, splat_int(lowest), choose_int(i > highest, splat_int(highest), i));
}

/* The distance between the format's subnormals. */
INLINE floats smallest_step(small_float format) {
    return power_of_two(splat_int(1 - format.bias - format.fraction_bits));
}

INLINE floats decode(words bits, small_float format) {
    const ints size = (ints)bits & ((1 << format.sign_bit) - 1);
    const ints normal =
        (size << (FRACTION_BITS - format.fraction_bits)) + ((EXPONENT_BIAS - format.bias) << FRACTION_BITS);
    floats x =
        choose(size < 1 << format.fraction_bits, to_floats(size) * smallest_step(format), (floats)normal);
    if (format.has_infinity)
        x = choose(size == format.overflow, splat(INFINITY), x);
    x = choose(size > format.overflow, splat(NAN), x);
    return with_sign_of((floats)(bits << (31 - format.sign_bit)), x);
}

INLINE floats widen_f16(words bits) {
#ifdef HAS_F16
    uint16_t halves[LANES];
    store_narrow(halves, bits, sizeof *halves);
    return load_f16(halves);
#else
    return decode(bits, AS_F16);
#endif
}

INLINE words nibbles_as_bytes(words byte) { return (byte | byte << 4) & 0x0F0F; }

/* Shifts right, rounding to nearest even. A carry runs on into the exponent, as it should. */
INLINE ints drop_bits(words bits, int count) {
    return (ints)((bits + ((1U << (count - 1)) - 1) + (bits >> count & 1)) >> count);
}

INLINE ints encode(floats x, small_float format) {
    const floats size = magnitude(x), rounder = smallest_step(format) * 0x1p23F;
    const ints subnormal = (ints)(size + rounder) - (ints)rounder;
    const ints normal = drop_bits((words)size, FRACTION_BITS - format.fraction_bits) -
                        ((EXPONENT_BIAS - format.bias) << format.fraction_bits);
    const ints bits = choose_int(normal < 1 << format.fraction_bits, subnormal,
                                 choose_int(normal > format.overflow, splat_int(format.overflow), normal));
    const ints sign = (ints)((words)x >> 31 << format.sign_bit);
    return choose_int(is_nan(x), splat_int((1 << format.sign_bit) - 1), sign | bits);
}

INLINE ints encode_f16(floats x) {
#ifdef HAS_F16
    uint16_t halves[LANES];
    store_f16(halves, choose(is_nan(x), (floats)splat_int(INT32_MAX), x)); /* the one NaN that we store */
    return (ints)load_narrow(halves, sizeof *halves);
#else
    return encode(x, AS_F16);
#endif
}

INLINE ints encode_bf16(floats x) {
    return choose_int(is_nan(x), splat_int(0x7FFF), drop_bits((words)x, 16));
}

INLINE ints truncate_to_i32(floats x) {
    const floats in_range = choose(magnitude(x) < 0x1p31F, x, splat(0));
    return __builtin_convertvector(in_range, ints) | ((x >= 0x1p31F) & INT32_MAX) |
           ((x <= -0x1p31F) & INT32_MIN);
}
