/* Element types as they are stored, and their conversions to and from the wide types that compute. */
#pragma once

#pragma nv_diag_suppress declared_but_not_referenced /* no configuration needs every constant */

#define INLINE __device__ __forceinline__
#define UNROLLED_FOR(...) _Pragma("unroll") for (__VA_ARGS__)

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};
struct f8e4m3 {
    u8 bits;
};
struct f8e5m2 {
    u8 bits;
};
struct b8 {
    u8 bits;
}; /* a bool: any byte but zero is true */

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

constexpr int smaller(int a, int b) { return a < b ? a : b; }
constexpr int parts_of(int whole, int part) { return (whole + part - 1) / part; }

INLINE f64 widen(f64 x) { return x; }
INLINE f32 widen(f32 x) { return x; }
INLINE i64 widen(i64 x) { return x; }
INLINE i32 widen(i32 x) { return x; }
INLINE i32 widen(i8 x) { return x; }
INLINE i32 widen(u8 x) { return x; }
INLINE i32 widen(b8 x) { return x.bits != 0; }
INLINE f32 widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }

INLINE f32 widen(f16 x) {
    f32 result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
    return result;
}

INLINE f32 widen(f8e5m2 x) { return widen(f16{ (u16)(x.bits << 8) }); }

INLINE f32 widen(f8e4m3 x) {
    if constexpr (ARCHITECTURE >= 89) {
        u32 pair;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((u16)x.bits));
        return widen(f16{ (u16)pair });
    }
    /* Placed in an f16, its exponent is 8 too small. */
    const u32 magnitude = x.bits & 0x7F;
    return 256 * widen(f16{ (u16)((x.bits & 0x80) << 8 | (magnitude == 0x7F ? 0x7E00 : magnitude << 7)) });
}

template <class T> using wide = decltype(widen(T()));

/* To nearest even, for formats that have no instruction on every card. `limit` is the bits of what a
 * magnitude that is too large becomes. */
template <int EXPONENT_BITS, int FRACTION_BITS> INLINE u32 round_bits(f32 x, u32 limit) {
    constexpr int BIAS = (1 << (EXPONENT_BITS - 1)) - 1, DROPPED = 23 - FRACTION_BITS;
    constexpr u32 SIGN = 1u << (EXPONENT_BITS + FRACTION_BITS), SMALLEST_NORMAL = (128 - BIAS) << 23;
    const u32 magnitude = __float_as_uint(fabsf(x));
    const u32 rebiased = magnitude - ((127 - BIAS) << 23);
    const u32 normal = (rebiased + (1 << (DROPPED - 1)) - 1 + (rebiased >> DROPPED & 1)) >> DROPPED;
    /* Adding a number whose last bit is worth the smallest subnormal makes the adder do the rounding. */
    const u32 aligner = SMALLEST_NORMAL + (DROPPED << 23);
    const u32 subnormal = __float_as_uint(fabsf(x) + __uint_as_float(aligner)) - aligner;
    const u32 rounded = min(magnitude < SMALLEST_NORMAL ? subnormal : normal, limit);
    return x != x ? SIGN - 1 : rounded | (__float_as_int(x) < 0 ? SIGN : 0);
}

INLINE u8 saturate_to_f8e4m3(f32 x) {
    u16 pair;
    if constexpr (ARCHITECTURE >= 89)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
    else
        pair = round_bits<4, 3>(x, 0x7E);
    return pair;
}

/* Rounds or saturates a wide value to its stored type. */
template <class T> INLINE T narrow(wide<T> x) {
    T result;
    if constexpr (same<T, f16>)
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
    else if constexpr (same<T, bf16> && ARCHITECTURE >= 80)
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
    else if constexpr (same<T, bf16>)
        result.bits = round_bits<8, 7>(x, 0x7F80);
    else if constexpr (same<T, f8e4m3>)
        result.bits = saturate_to_f8e4m3(x);
    else if constexpr (same<T, f8e5m2>)
        result.bits = round_bits<5, 2>(x, 0x7C);
    else if constexpr (same<T, b8>)
        result.bits = x != 0;
    else if constexpr (same<T, i8>)
        result = max(-128, min(x, 127));
    else if constexpr (same<T, u8>)
        result = max(0, min(x, 255));
    else
        result = x;
    return result;
}

/* Two 16-bit floats in one word. */
template <class T> INLINE u32 narrow_pair(f32 low, f32 high) {
    u32 pair;
    if constexpr (ARCHITECTURE < 80)
        pair = narrow<T>(low).bits | (u32)narrow<T>(high).bits << 16;
    else if constexpr (same<T, f16>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* Rounds toward zero and sets the last bit if that lost anything, so that rounding again is exact. */
INLINE f32 to_odd(f32 x) { return x; }
INLINE f32 to_odd(f64 x) {
    const f32 near = __double2float_rz(x);
    return __uint_as_float(__float_as_uint(near) | ((f64)near != x));
}
INLINE f32 to_odd(i64 x) {
    const f32 near = __ll2float_rz(x);
    return __uint_as_float(__float_as_uint(near) | ((i64)near != x));
}
INLINE f32 to_odd(i32 x) { return to_odd((i64)x); }

INLINE i32 saturate_to_i32(i32 x) { return x; }
INLINE i32 saturate_to_i32(i64 x) { return (i32)max(-2147483648LL, min(x, 2147483647LL)); }
INLINE i32 saturate_to_i32(f32 x) { return __float2int_rz(x); }
INLINE i32 saturate_to_i32(f64 x) { return x != x ? 0 : __double2int_rz(x); }

INLINE i64 saturate_to_i64(i32 x) { return x; }
INLINE i64 saturate_to_i64(i64 x) { return x; }
INLINE i64 saturate_to_i64(f32 x) { return x != x ? 0 : __float2ll_rz(x); }
INLINE i64 saturate_to_i64(f64 x) { return x != x ? 0 : __double2ll_rz(x); }

/* From any wide type to T's, such that narrow<T> of it rounds only once. */
template <class T, class From> INLINE wide<T> convert(From x) {
    if constexpr (same<T, f32> || same<T, f64>)
        return (T)x;
    else if constexpr (same<wide<T>, f32>)
        return to_odd(x);
    else if constexpr (same<T, b8>)
        return x != 0;
    else if constexpr (same<T, i64>)
        return saturate_to_i64(x);
    else
        return saturate_to_i32(x);
}

template <class T, class From> INLINE wide<T> cast(From x) { return widen(narrow<T>(convert<T>(x))); }

/* Neighbouring elements that move in one instruction. */
template <class T, int COUNT> struct __align__(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) packet {
    T at[COUNT];
};
