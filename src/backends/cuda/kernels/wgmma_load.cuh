/* The producer: one thread that keeps the ring filled. Each block of a CLUSTER loads a part of their common
 * B, for both. */
#pragma once
#include "wgmma_block.cuh"

/* The operand that is likelier to be large and cold. */
constexpr bool WEIGHTS_ARE_A = SWAPPED || A_IS_PACKED;

/* Visits this block's boxes of one operand's step, with their places in a stage. A transposed operand has
 * its lines adjacent in memory, and not its k. */
template <int LINES, bool TRANSPOSED, int SHARERS, class Visit>
INLINE void each_box(corner tile, int first_line, int step, Visit visit) {
    const int part = SHARERS > 1 ? rank_in_cluster() * (TRANSPOSED ? BOX_K : LINES) / SHARERS : 0;
    UNROLLED_FOR (int layer = 0; layer < LAYERS; layer++)
        UNROLLED_FOR (int box = 0; box < (TRANSPOSED ? LINES / 64 : 1); box++) {
            const int k = (step * LAYERS + layer) * BOX_K;
            tile.x = TRANSPOSED ? first_line + 64 * box : k;
            tile.y = TRANSPOSED ? k + part : first_line + part;
            visit(layer, part * LOADED_LINE_BYTES + box * BOX_BYTES, tile);
        }
}

/* Where one of A's bands has its packed block for a step. */
INLINE const char *packed_step(const block &b, int a, corner tile, int band, int step) {
    const char *first = element_of<char>(b.tensors.at[b.schedule.operands[a]], tile, 0, 0);
    return first + ((i64)(tile.y / 64 + band) * b.schedule.steps + step) * sizeof(a_band);
}

INLINE void load_stage(const block &b, corner tile, int step, stage &to, barrier &landed) {
    const bool a_once = WEIGHTS_ARE_A && b.schedule.streams_weights,
               b_once = !WEIGHTS_ARE_A && b.schedule.streams_weights;
    arrive_expecting(landed, sizeof to.a + (HAS_NIBBLES ? sizeof to.b / 2 : sizeof to.b));
    UNROLLED_FOR (int a = 0; a < A_COUNT; a++)
        if constexpr (A_IS_PACKED)
            UNROLLED_FOR (int band = 0; band < TILE_M / 64; band++)
                load_bytes(&to.a[a][0][band], packed_step(b, a, tile, band, step), sizeof(a_band), landed,
                           a_once);
        else
            each_box<TILE_M, A_TRANSPOSED, 1>(tile, tile.y, step, [&](int layer, int offset, corner at) {
                load_box((char *)to.a[a][layer] + offset, b.maps.at[a], at, landed, a_once);
            });
    UNROLLED_FOR (int i = 0; i < B_COUNT; i++)
        each_box<TILE_N, B_TRANSPOSED, CLUSTER>(tile, tile.x, step, [&](int layer, int offset, corner at) {
            load_box<CLUSTER>(to.b_as_loaded(layer, i) + offset, b.maps.at[A_COUNT + i], at, landed, b_once);
        });
}

INLINE void prefetch_weights(const block &b, corner tile, int step) {
    UNROLLED_FOR (int p = 0; p < (WEIGHTS_ARE_A ? A_COUNT : B_COUNT); p++) {
        const auto prefetch = [&](int, int, corner at) { prefetch_box(b.maps.at[!SWAPPED + p], at); };
        if constexpr (A_IS_PACKED)
            UNROLLED_FOR (int band = 0; band < TILE_M / 64; band++)
                prefetch_bytes(packed_step(b, p, tile, band, step), sizeof(a_band));
        else if constexpr (SWAPPED)
            each_box<TILE_M, A_TRANSPOSED, 1>(tile, tile.y, step, prefetch);
        else
            each_box<TILE_N, B_TRANSPOSED, CLUSTER>(tile, tile.x, step, prefetch);
    }
}

/* Brings the weights' first steps into L2, in turns with the other blocks that need them. L2 is coherent, so
 * this is safe while the kernel before may still be writing them. */
INLINE void fetch_weights_early(const block &b, corner tile) {
    const step_range steps = steps_of(b);
    const int turn = WEIGHTS_ARE_A ? (u32)tile.x / TILE_N : (u32)tile.y / (TILE_M * CLUSTER);
    const int sharers = WEIGHTS_ARE_A ? b.schedule.unit_columns : b.schedule.unit_rows;
#pragma unroll 1
    for (int step = turn; step < min(steps.count, b.schedule.early_steps); step += sharers)
        prefetch_weights(b, tile, steps.first + step);
}

/* Each block brings its share of a small operand into L2, in one run that memory serves far better than it
 * does boxes. */
INLINE void warm_operand(const block &b, int operand) {
    const u32 bytes = b.schedule.warm_bytes[operand];
    const u32 share = (bytes / gridDim.x / 1024 + 1) * 1024, start = share * blockIdx.x;
    if (start < bytes)
        prefetch_bytes(b.tensors.at[b.schedule.operands[operand]].address + start, min(share, bytes - start));
}

/* What the warps of a new block do before they meet. */
INLINE void start_up(const block &b, int warp) {
    if (warp == 1)
        initialise_barriers(b.shared, threadIdx.x % 32);
    if (warp == 0 && is_elected())
        UNROLLED_FOR (int map = A_IS_PACKED ? A_COUNT : 0; map < MAPS; map++)
            prefetch_map(b.maps.at[map]);
    if (warp == 2 && threadIdx.x % 32 < 1 + PRODUCTS)
        warm_operand(b, threadIdx.x % 32);
}

INLINE void run_producer(const block &b, corner tile) {
    const step_range steps = steps_of(b);
    cursor<STAGES> at;
    fetch_weights_early(b, tile);
    wait_for_earlier_writes();
    for (u32 turn = 0; has_turn(b, turn); tile = tile_of(b, ++turn)) {
#pragma unroll 1
        for (int step = 0; step < steps.count; step++, at.next()) {
            if (step == steps.count - 1) /* any sooner, and it would compete for memory */
                let_next_kernel_start();
            wait(b.shared.drained[at.index], at.parity ^ 1);
            load_stage(b, tile, steps.first + step, b.shared.ring[at.index],
                       (HAS_NIBBLES ? b.shared.landed : b.shared.filled)[at.index]);
            if (SLOT_LOAD_BYTES > 0 && turn == 0 && step == min(steps.count - 1, STAGES))
                arrive(b.shared.under_way);
        }
    }
    /* A block must outlive the last arrivals from its neighbour. */
    for (int left = CLUSTER > 1 ? STAGES : 0; left > 0; left--, at.next())
        wait(b.shared.drained[at.index], at.parity ^ 1);
}
