/* mma.sync for each type and generation, behind one function. A type with no instruction of its own is
 * widened first, in registers. */
#pragma once
#include "types.cuh"

/* Two 4-bit integers. */
struct s4 {
    u8 bits;
};
struct u4 {
    u8 bits;
};

template <class T> constexpr bool is_nibbles = same<T, s4> || same<T, u4>;

/* 16 lines. Lane 4 g + t holds word t of line g + 8 i, in each half h of the terms, as at[i][h]. */
template <class Word> struct fragment {
    Word at[2][2];
};

/* The instructions. `d` is the sums of lines g and g + 8 of A with lines 2 t and 2 t + 1 of B. */

#define MMA(shape) "mma.sync.aligned." shape ".row.col." MMA_TYPES
#define MMA_8_BY_8(shape, SUM, WORD, d0, d1, a, b) \
    asm(MMA(shape) " {%0, %1}, {%2}, {%3}, {%0, %1};" : "+" SUM(d0), "+" SUM(d1) : WORD(a), WORD(b))
#define MMA_ONE_HALF(shape, SUM, WORD, d, a, b, h)                        \
    asm(MMA(shape) " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
        : "+" SUM(d[0]), "+" SUM(d[1]), "+" SUM(d[2]), "+" SUM(d[3])      \
        : WORD(a.at[0][h]), WORD(a.at[1][h]), WORD(b[h]))
#define MMA_BOTH_HALVES(shape, SUM, WORD, d, a, b)                                    \
    asm(MMA(shape) " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+" SUM(d[0]), "+" SUM(d[1]), "+" SUM(d[2]), "+" SUM(d[3])                  \
        : WORD(a.at[0][0]), WORD(a.at[1][0]), WORD(a.at[0][1]), WORD(a.at[1][1]), WORD(b[0]), WORD(b[1]))

/* MMA_TYPES names the instruction's types, and MMA_DEPTH and MMA_HALF_DEPTH its terms. */
template <class Word> INLINE void mma(f32 (&d)[4], const fragment<Word> &a, const Word (&b)[2]) {
    if constexpr (GENERATION >= 80)
        MMA_BOTH_HALVES("m16n8" MMA_DEPTH, "f", "r", d, a, b);
    else
        UNROLLED_FOR (int h = 0; h < 2; h++)
            MMA_ONE_HALF("m16n8" MMA_HALF_DEPTH, "f", "r", d, a, b, h);
}

template <class Word> INLINE void mma(i32 (&d)[4], const fragment<Word> &a, const Word (&b)[2]) {
    if constexpr (GENERATION >= 80)
        MMA_BOTH_HALVES("m16n8" MMA_DEPTH, "r", "r", d, a, b);
    else
        UNROLLED_FOR (int h = 0; h < 2; h++)
            UNROLLED_FOR (int i = 0; i < 2; i++)
                MMA_8_BY_8("m8n8" MMA_HALF_DEPTH, "r", "r", d[2 * i], d[2 * i + 1], a.at[i][h], b[h]);
}

/* f64 takes one half at a time: two of each fragment would leave too few registers for the sums. */
template <class Word> INLINE void mma(f64 (&d)[4], const fragment<Word> &a, const Word (&b)[2]) {
    if constexpr (GENERATION >= 90)
        MMA_ONE_HALF("m16n8" MMA_HALF_DEPTH, "d", "d", d, a, b, 0);
    else
        UNROLLED_FOR (int i = 0; i < 2; i++)
            MMA_8_BY_8("m8n8" MMA_HALF_DEPTH, "d", "d", d[2 * i], d[2 * i + 1], a.at[i][0], b[0]);
}

/* Widening. One word becomes two, and as A and B are split alike, terms still meet their partners. */

/* Placed in an f16, an e4m3's exponent is 8 too small. Only a NaN carries into the exponent's top bit. */
INLINE u32 e4m3_in_high_bytes_to_f16(u32 pair) {
    const u32 magnitudes = pair >> 1 & 0x3F803F80;
    u32 result = (pair & 0x80008000) | magnitudes | ((magnitudes + 0x00800080) & 0x40004000);
    asm("mul.f16x2 %0, %0, %1;" : "+r"(result) : "r"(0x5C005C00));
    return result;
}

template <class T> INLINE u32 widened(u32 word, int half) {
    if constexpr (is_nibbles<T>) {
        const u32 nibbles = word >> 4 * half & 0x0F0F0F0F;
        return same<T, u4> ? nibbles : nibbles + (nibbles & 0x08080808) * 0x1E;
    } else if constexpr (same<T, f8e4m3> && GENERATION >= 89) {
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"((u16)(word >> 16 * half)));
        return word;
    } else {
        const u32 pair = __byte_perm(word, 0, half ? 0x3424 : 0x1404);
        return same<T, f8e5m2> ? pair : e4m3_in_high_bytes_to_f16(pair);
    }
}

/* The instruction would only truncate an f32. */
template <class T, class Word> INLINE Word rounded(Word word) {
    if constexpr (same<T, f32>)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    return word;
}

/* What the instruction takes for a stored fragment: itself, or if WIDENS, what one of its halves becomes. */
template <class T, class Word> INLINE fragment<Word> prepared(fragment<Word> stored, int half) {
    fragment<Word> result;
    UNROLLED_FOR (int i = 0; i < 2; i++)
        UNROLLED_FOR (int h = 0; h < 2; h++)
            if constexpr (WIDENS)
                result.at[i][h] = widened<T>(stored.at[i][half], h);
            else
                result.at[i][h] = rounded<T>(stored.at[i][h]);
    return result;
}
