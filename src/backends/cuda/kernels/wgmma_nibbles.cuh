/* 4-bit integers on the 8-bit tensor cores. Both operands put the low nibbles of 16 bytes before the high
 * ones, which only reorders the terms. A signed nibble goes to the top of its byte, so the sums are 16 times
 * too large for each signed operand. */
#pragma once
#include "wgmma_tiles.cuh"

#if HAS_NIBBLES
constexpr int NIBBLE_SHIFT = 4 * (A_IS_SIGNED + B_IS_SIGNED);

template <bool IS_SIGNED> INLINE u32 widen_nibbles(u32 word, int high) {
    return IS_SIGNED ? word << (high ? 0 : 4) & 0xF0F0F0F0 : word >> (high ? 4 : 0) & 0x0F0F0F0F;
}

/* A's go straight to registers. */
INLINE void widen_band(const a_band &band, u32 (&slices)[4][4]) {
    const u32 row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 16, lane_byte = threadIdx.x % 32 / 16 * 16;
    UNROLLED_FOR (int half = 0; half < 2; half++) {
        u32 words[4];
        load_matrices(shared_address(&band) + swizzle<64>(row * 64 + half * 32 + lane_byte), words);
        UNROLLED_FOR (int i = 0; i < 8; i++)
            slices[2 * half + i / 4][i % 4] = widen_nibbles<A_IS_SIGNED>(words[i / 4 * 2 + i % 2], i / 2 % 2);
    }
}

/* B's go back to shared memory, by a warpgroup of their own. */
INLINE void run_widener(const block &b) {
    cursor<STAGES> at;
    for (u32 turn = 0; has_turn(b, turn); turn++)
#pragma unroll 1
        for (int step = 0; step < b.schedule.steps; step++, at.next()) {
            stage &operands = b.shared.ring[at.index];
            wait(b.shared.landed[at.index], at.parity);
            UNROLLED_FOR (int i = 0, unit = threadIdx.x % 128; i < MMA_N / 32; i++, unit += 128) {
                const auto loaded = *(const packet<u32, 4> *)(operands.b_nibbles + swizzle<64>(unit * 16));
                UNROLLED_FOR (int high = 0; high < 2; high++) {
                    packet<u32, 4> widened;
                    UNROLLED_FOR (int j = 0; j < 4; j++)
                        widened.at[j] = widen_nibbles<B_IS_SIGNED>(loaded.at[j], high);
                    *(packet<u32, 4> *)((char *)operands.b + swizzle<128>(unit * 32 + high * 16)) = widened;
                }
            }
            fence_for_tma();
            arrive_as_warp(b.shared.filled[at.index]);
        }
}
#endif
