/* Quantised weights in blocks of 64 lines x 128 terms, ordered as four warps hold the tensor cores' A
 * operand. For each slice of 16 terms a thread has four pairs of neighbours. Pair i is in the thread's line,
 * or for odd i in the line 8 further on; pairs 2 and 3 are 8 terms further on. */
#pragma once
#include "types.cuh"

constexpr int PACKED_SLICES = 8, WORDS_PER_SLICE = PACKED_BITS / 4, PACKED_GROUPS = 128 / PACKED_GROUP;
constexpr bool PACKED_IS_FLOAT = same<wide<PACKED_ELEMENT>, f32>;

/* Integers are kept unsigned, so that they become floats by taking the last bits of a power of two. */
constexpr int PACKED_BIAS = PACKED_IS_SIGNED << (PACKED_BITS - 1);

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

/* In halves, the odd pairs are decoded where they lie, four bits up, which spares their shifts. An f16 has
 * room for them there. A bf16 has it only as a subnormal number, which the largest power of two brings up to
 * a quarter of the integer. */
constexpr bool HALVES_ARE_F16 = same<DECODED_TYPE, f16>;

INLINE f32 unit_of(int line) { return PACKED_IN_HALVES && !HALVES_ARE_F16 && line ? 0.25f : 1; }
INLINE f32 scale_for(f32 scale, int line) { return scale / unit_of(line); }

INLINE f32 offset_for(f32 zero, int line) {
    const int power = HALVES_ARE_F16 ? (line ? 64 : 1024) : (line ? 0 : 128);
    return PACKED_IN_HALVES ? -(zero + power + PACKED_BIAS) * unit_of(line) : -zero;
}

/* a * b + c in both halves. Only Hopper has bf16 sums and products of their own. */
INLINE u32 fma_halves(u32 a, u32 b, u32 c) {
    if constexpr (HALVES_ARE_F16)
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

/* The line's pair among the low bytes of both halves. */
INLINE u32 decode_in_halves(u32 bytes, const u32 &scales, const u32 &offsets, int line) {
    /* A nibble goes into the bits of `power`. Times `factor`, plus `unbias`, that is its integer's units. */
    constexpr struct {
        u32 power, factor, unbias;
    } FORMS[2][2] = {
        { { 0x4300, 0x3F80, 0xC300 + PACKED_BIAS }, { 0, 0x7F00, PACKED_BIAS ? 0xC000 : 0 } },
        { { 0x6400, 0x3C00, 0xE400 + PACKED_BIAS }, { 0x6400, 0x2C00, 0xD400 + 16 * PACKED_BIAS } },
    };
    const auto form = FORMS[HALVES_ARE_F16][line];
    const u32 both = line ? 0x3232 : 0x1010;
    u32 raised;
    asm("lop3.b32 %0, %1, %2, %3, 0xEA;"
        : "=r"(raised)
        : "r"(bytes), "r"(0x000F000F << 4 * line), "r"(form.power * 0x10001));
    const u32 integers = fma_halves(raised, form.factor * 0x10001,
                                    PACKED_HAS_ZEROS ? __byte_perm(offsets, 0, both) : form.unbias * 0x10001);
    return fma_halves(integers, __byte_perm(scales, 0, both), 0x80008000); /* adding -0 changes no bit */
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
                pairs[slice][pair] =
                    decode_in_halves(word >> pair / 2 * 8, (const u32 &)scales, (const u32 &)offsets, line);
            else
                pairs[slice][pair] = narrow_pair<DECODED_TYPE>(decode(0), decode(1));
        }
    }
}
