/* The consumers' main loop: one tile's sums, in the order of k. */
#pragma once
#include "wgmma_instruction.cuh"
#include "wgmma_nibbles.cuh"
#include "wgmma_scales.cuh"

/* From one instruction's terms to the next one's, in a descriptor's units. */
constexpr int A_STRIDE = (A_TRANSPOSED ? 16 * LINE_BYTES : 32) >> 4,
              B_STRIDE = (B_TRANSPOSED ? 16 * LINE_BYTES : 32) >> 4;

INLINE void release_stage(const block &b, u32 index) {
    if (threadIdx.x % 128 <= is_paired())
        IS_SPLIT ? arrive(b.shared.drained[index])
                 : arrive_in_block(b.shared.drained[index], threadIdx.x % 128);
}

/* One of a consumer's bands of A, for the four instructions of one layer. */
struct a_layer {
    a_operand at[4];
};

INLINE a_layer layer_of(const stage &operands, int layer, int member, int band) {
    const a_band &source = operands.a[band / BANDS][A_IS_PACKED ? 0 : layer][member * BANDS + band % BANDS];
    u32 held[4][4] = {};
#if A_IS_PACKED
    decode_slices(source, threadIdx.x % 128, layer, held);
#elif HAS_NIBBLES
    widen_band(source, held);
#endif
    a_layer operand;
    UNROLLED_FOR (int k = 0; k < 4; k++) {
        operand.at[k].descriptor = describe_operand(shared_address(&source)) + k * A_STRIDE;
        UNROLLED_FOR (int i = 0; i < 4; i++) {
            if constexpr (A_IS_PACKED || HAS_NIBBLES)
                pin(held[k][i]);
            operand.at[k].held[i] = held[k][i];
        }
    }
    return operand;
}

/* Starts the products of COUNT bands from `first`, as one group. */
template <int COUNT>
INLINE void start_products(const stage &operands, int layer, int member, int first, bool overwrite,
                           product_type (*sums)[MMA_N / 2]) {
    const u64 b = describe_operand(shared_address(operands.b[layer]));
    a_layer a[COUNT];
    UNROLLED_FOR (int band = 0; band < COUNT; band++)
        a[band] = layer_of(operands, layer, member, first + band);
    begin_products();
    UNROLLED_FOR (int k = 0; k < 4; k++)
        UNROLLED_FOR (int band = 0; band < COUNT; band++)
            wgmma(sums[band], a[band].at[k], b + k * B_STRIDE, k > 0 || !overwrite);
    commit_products();
}

#if PROMOTES
/* Each step's products are added to the sums by the ordinary cores: the tensor cores keep only 14 bits of a
 * sum of fp8, and cannot scale one. Meanwhile the other consumer has them. */
template <class Then>
INLINE void sum_tile(const block &b, corner tile, int member, int slice, cursor<STAGES> &at, tile_sums &sums,
                     Then) {
    const step_range steps = steps_of(b, slice);
    tile_scales scales(b, tile, member, steps);
    product_type parts[MMA_N / 2];
    UNROLLED_FOR (int band = 0; band < SUM_BANDS; band++)
        UNROLLED_FOR (int i = 0; i < MMA_N / 2; i++)
            sums[band][i] = 0;
#pragma unroll 1
    for (int step = 0; step < steps.count; step++, at.next(SLICES)) {
        const step_scales scale = scales.advance(steps, step);
        wait(b.shared.filled[at.index], at.parity);
        UNROLLED_FOR (int band = 0; band < SUM_BANDS; band++) {
            start_products<1>(b.shared.ring[at.index], 0, member, band, true, &parts);
            wait_for_products<0>();
            if (band == SUM_BANDS - 1)
                release_stage(b, at.index);
            UNROLLED_FOR (int i = 0; i < MMA_N / 2; i++) {
                pin(parts[i]);
                sums[band][i] = scale.apply(band, i, parts[i], sums[band][i]);
            }
        }
    }
}
#else
/* One group of products stays in flight while the next is prepared. From registers, that is a band at a time.
 * `once_issued` is called as soon as the tensor cores have been given all of them. */
template <class Then>
INLINE void sum_tile(const block &b, corner, int member, int slice, cursor<STAGES> &at, tile_sums &sums,
                     Then once_issued) {
    constexpr int TOGETHER = A_IS_PACKED || HAS_NIBBLES ? 1 : SUM_BANDS;
    constexpr int IN_FLIGHT = !HAS_NIBBLES || SUM_BANDS > 1; /* a lone group would overwrite its own A */
    constexpr int STEPS_AT_ONCE = A_IS_PACKED && MMA_N <= 32 ? 2 : 1; /* where every instruction counts */
    const int steps = steps_of(b, slice).count;
    u32 previous = 0;
#pragma unroll STEPS_AT_ONCE
    for (int step = 0; step < steps; step++, previous = at.index, at.next(SLICES)) {
        wait(b.shared.filled[at.index], at.parity);
        UNROLLED_FOR (int layer = 0; layer < LAYERS; layer++)
            UNROLLED_FOR (int band = 0; band < SUM_BANDS; band += TOGETHER) {
                start_products<TOGETHER>(b.shared.ring[at.index], layer, member, band,
                                         step == 0 && layer == 0, sums + band);
                wait_for_products<IN_FLIGHT>();
                if (layer == 0 && band == 0 && step > 0)
                    release_stage(b, previous);
            }
    }
    once_issued();
    wait_for_products<0>();
    release_stage(b, previous);
    UNROLLED_FOR (int band = 0; band < SUM_BANDS; band++)
        UNROLLED_FOR (int i = 0; i < MMA_N / 2; i++) {
            pin(sums[band][i]);
#if HAS_NIBBLES
            sums[band][i] >>= NIBBLE_SHIFT;
#endif
        }
}
#endif
