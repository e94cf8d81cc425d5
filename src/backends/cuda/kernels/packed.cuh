/* Quantised weights in blocks of 64 lines x 128 terms, ordered as four warps hold the tensor cores' A
 * operand. For each slice of 16 terms a thread has four pairs of neighbours. Pair i is in the thread's line,
 * or for odd i in the line 8 further on; pairs 2 and 3 are 8 terms further on. */
#pragma once
#include "types.cuh"

constexpr int PACKED_SLICES = 8, WORDS_PER_SLICE = PACKED_BITS / 4, PACKED_GROUPS = 128 / PACKED_GROUP;
constexpr bool PACKED_IS_FLOAT = same<wide<PACKED_ELEMENT>, f32>;

/* Integers are kept unsigned, so that they become floats by taking the last bits of a power of two. */
constexpr int PACKED_BIAS = PACKED_IS_SIGNED << (PACKED_BITS - 1);
constexpr int HALF_POWER = same<DECODED_TYPE, f16> ? 1024 : 128;

#if PACKED_IN_HALVES
typedef DECODED_TYPE coefficient;
#else
typedef f32 coefficient;
#endif

struct packed_block {
    packet<u32, 4> words[PACKED_SLICES * WORDS_PER_SLICE / 4][128];
    /* The scales, then any offsets, which are added first. Four threads share their two lines. */
    packet<coefficient, 2> coefficients[1 + PACKED_HAS_ZEROS][PACKED_GROUPS][32];
};
static_assert(sizeof(packed_block) == PACKED_BLOCK_BYTES, "the host agrees");

INLINE int packed_line(int thread, int pair) { return thread / 32 * 16 + thread % 32 / 4 + pair % 2 * 8; }
INLINE int packed_term(int thread, int pair) { return thread % 4 * 2 + pair / 2 * 8; }

/* Where a pair's first or second element starts, among its slice's bits. */
INLINE int packed_bit(int pair, int element) {
    return PACKED_BITS == 4 ? 4 * pair + 16 * element : 16 * pair + 8 * element;
}

INLINE f32 offset_for(f32 zero) { return PACKED_IN_HALVES ? -(zero + HALF_POWER + PACKED_BIAS) : -zero; }

/* a * b + c in both halves. Only Hopper has bf16 sums and products of their own. */
INLINE u32 fma_halves(u32 a, u32 b, u32 c) {
    if constexpr (same<DECODED_TYPE, f16>)
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

INLINE u32 decode_in_halves(u32 nibbles, const u32 &scales, const u32 &offsets, int line) {
    constexpr bool IS_F16 = same<DECODED_TYPE, f16>;
    constexpr u32 POWER = IS_F16 ? 0x64006400 : 0x43004300, ONE = IS_F16 ? 0x3C003C00 : 0x3F803F80,
                  MINUS = 0x80008000, UNBIAS = MINUS | POWER | PACKED_BIAS * 0x10001;
    const u32 both = line ? 0x3232 : 0x1010;
    u32 raised;
    asm("lop3.b32 %0, %1, 0x000F000F, %2, 0xEA;" : "=r"(raised) : "r"(nibbles), "n"(POWER));
    return fma_halves(fma_halves(raised, ONE, PACKED_HAS_ZEROS ? __byte_perm(offsets, 0, both) : UNBIAS),
                      __byte_perm(scales, 0, both), MINUS);
}

INLINE f32 decode_widely(u32 word, int bit, f32 scale, f32 offset) {
    const u8 byte = word >> bit;
    f32 value;
    if constexpr (PACKED_IS_FLOAT)
        value = widen((const PACKED_ELEMENT &)byte);
    else if constexpr (PACKED_BITS == 8)
        value = __uint_as_float(__byte_perm(word, 0x4B000000, 0x7650 + bit / 8)) - (0x800000 + PACKED_BIAS);
    else
        value = __uint_as_float(word >> bit & 15 | 0x4B000000) - (0x800000 + PACKED_BIAS);
    return (PACKED_HAS_ZEROS ? value + offset : value) * scale;
}

/* Four slices, which are half a block, as pairs of DECODED_TYPE. `thread` is below 128. */
INLINE void decode_slices(const packed_block &block, int thread, int half, u32 (&pairs)[4][4]) {
    packet<u32, 4> words[WORDS_PER_SLICE];
    UNROLLED_FOR (int i = 0; i < WORDS_PER_SLICE; i++)
        words[i] = block.words[half * WORDS_PER_SLICE + i][thread];
    UNROLLED_FOR (int slice = 0; slice < 4; slice++) {
        const int group = (half * 4 + slice) * 16 / PACKED_GROUP;
        const auto &scales = block.coefficients[0][group][thread / 4],
                   &offsets = block.coefficients[PACKED_HAS_ZEROS][group][thread / 4];
        UNROLLED_FOR (int pair = 0; pair < 4; pair++) {
            const int at = slice * WORDS_PER_SLICE + packed_bit(pair, 0) / 32, line = pair % 2;
            const u32 word = words[at / 4].at[at % 4];
            const auto decode = [&](int element) {
                return decode_widely(word, packed_bit(pair, element) % 32, widen(scales.at[line]),
                                     widen(offsets.at[line]));
            };
            if constexpr (PACKED_IN_HALVES)
                pairs[slice][pair] = decode_in_halves(word >> packed_bit(pair, 0), (const u32 &)scales,
                                                      (const u32 &)offsets, line);
            else
                pairs[slice][pair] = narrow_pair<DECODED_TYPE>(decode(0), decode(1));
        }
    }
}
