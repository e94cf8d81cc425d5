/* Element types as they are stored. widen_T(x) gives the wide value that computes, and to_T(From, x) rounds
 * or saturates one, once. Only a kernel that has an f64 needs an extension. */
#pragma once

#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR(header) _Pragma("unroll") for (header)
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

typedef float f32;
typedef char i8;
typedef int i32;
typedef long i64;
typedef uchar u8, f8e4m3, f8e5m2;
typedef uchar b8; /* a bool: any byte but zero is true */
typedef ushort f16, bf16;

#define widen_f64(x) (x)
#define widen_f32(x) (x)
#define widen_i64(x) (x)
#define widen_i32(x) (x)
#define widen_i8(x) ((i32)(x))
#define widen_u8(x) ((i32)(x))
#define widen_b8(x) ((x) != 0)

INLINE f32 widen_f16(f16 x) { return vload_half(0, (const half *)&x); }
INLINE f32 widen_bf16(bf16 x) { return as_float((uint)x << 16); }
INLINE f32 widen_f8e5m2(f8e5m2 x) { return widen_f16(x << 8); }

/* Placed in an f16, its exponent is 8 too small. */
INLINE f32 widen_f8e4m3(f8e4m3 x) {
    const uint magnitude = x & 0x7F;
    return 256 * widen_f16((x & 0x80) << 8 | (magnitude == 0x7F ? 0x7E00 : magnitude << 7));
}

/* To nearest even, in integers, since a device may flush subnormals. `limit` is the bits of what a magnitude
 * that is too large becomes. */
INLINE uint round_bits(f32 x, int exponent_bits, int fraction_bits, uint limit) {
    const uint sign = 1U << (exponent_bits + fraction_bits), bits = as_uint(x) & 0x7FFFFFFF;
    const int least_exponent = 129 - (1 << (exponent_bits - 1)), exponent = max((int)(bits >> 23), 1);
    /* The leading one stays, and adds itself to the exponent field, as a carry from rounding does. */
    const uint unrounded = bits - ((uint)(min(exponent, least_exponent) - 1) << 23);
    const int dropped = min(23 - fraction_bits + max(least_exponent - exponent, 0), 25);
    const uint rounded = (unrounded + (1U << (dropped - 1)) - 1 + (unrounded >> dropped & 1)) >> dropped;
    return x != x ? sign - 1 : min(rounded, limit) | (as_int(x) < 0 ? sign : 0);
}

/* These round toward zero and set the last bit if that lost anything, so that rounding again is exact. */
INLINE f32 odd_from_f32(f32 x) { return x; }

INLINE f32 odd_from_i64(i64 x) {
    const ulong magnitude = abs(x), dropped = (1UL << max(40 - (int)clz(magnitude), 0)) - 1;
    const f32 odd = (f32)((magnitude & ~dropped) | (magnitude & dropped ? dropped + 1 : 0));
    return x < 0 ? -odd : odd;
}

INLINE f32 odd_from_i32(i32 x) { return odd_from_i64(x); }

#if NEEDS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;

INLINE f32 odd_from_f64(f64 x) {
    const f32 nearest = (f32)x;
    return as_float((as_uint(nearest) - (fabs((f64)nearest) > fabs(x))) | ((f64)nearest != x));
}
#endif

#define to_f64(From, x) ((f64)(x))
#define to_f32(From, x) ((f32)(x))
#define to_f16(From, x) round_bits(odd_from_##From(x), 5, 10, 0x7C00)
#define to_bf16(From, x) round_bits(odd_from_##From(x), 8, 7, 0x7F80)
#define to_f8e4m3(From, x) round_bits(odd_from_##From(x), 4, 3, 0x7E)
#define to_f8e5m2(From, x) round_bits(odd_from_##From(x), 5, 2, 0x7C)
#define to_b8(From, x) ((x) != 0)
#define to_i8(From, x) saturate(x, i8, -128, 127)
#define to_u8(From, x) saturate(x, u8, 0, 255)
#define to_i32(From, x) saturate(x, i32, INT_MIN, INT_MAX)
#define to_i64(From, x) saturate(x, i64, LONG_MIN, LONG_MAX)

/* Truncates, and NaN gives 0. A float limit may round up, to the first value that is too large. */
#define saturate(x, T, lowest, highest) \
    ((x) != (x) ? (T)0 : (x) <= (lowest) ? (T)(lowest) : (x) >= (highest) ? (T)(highest) : (T)(x))
