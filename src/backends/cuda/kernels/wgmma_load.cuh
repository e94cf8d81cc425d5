/* The producers: threads that keep the ring filled, and take its stages in turn. */
#pragma once
#include "wgmma_tiles.cuh"
#include "wgmma_window.cuh"

/* The operand that is likelier to be large and cold. */
constexpr bool WEIGHTS_ARE_A = SWAPPED || A_IS_PACKED;

/* The lines of A or B that one tile loads. TMA is far slower to fill a line with zeros than to load it, so a
 * last tile has a map of its own, whose box holds only those that exist. The stale ones reach only sums that
 * nobody stores. */
struct line_range {
    int first, count;
    bool is_tail;
};

INLINE line_range lines_of(const tw_tail_argument &tail, int first, int tile) {
    const bool is_tail = first >= tail.first_line;
    return { min(first, tail.first_line), is_tail ? tail.lines : tile, is_tail };
}
INLINE line_range a_lines(const block &b, corner tile) {
    return lines_of(b.schedule.tails[0], tile.y, TILE_M);
}
INLINE line_range b_lines(const block &b, corner tile) {
    return lines_of(b.schedule.tails[1], tile.x, TILE_N);
}

/* Visits this block's boxes of one operand's step, with their places in a stage. A transposed operand has its
 * lines adjacent in memory, and not its k. Two blocks that share an operand each load one `half`. */
template <int MOST_LINES, bool TRANSPOSED, class Visit>
INLINE void each_box(corner tile, line_range lines, int half, int step, Visit visit) {
    const int part = half * ((u32)(TRANSPOSED ? BOX_K : lines.count) / 2);
    UNROLLED_FOR (int layer = 0; layer < LAYERS; layer++)
        UNROLLED_FOR (int box = 0; box < (TRANSPOSED ? MOST_LINES / 64 : 1); box++) {
            const int k = (step * LAYERS + layer) * BOX_K;
            tile.x = TRANSPOSED ? lines.first + 64 * box : k;
            tile.y = TRANSPOSED ? k + part : lines.first + part;
            if (box == 0 || 64 * box < lines.count)
                visit(layer, part * LOADED_LINE_BYTES + box * BOX_BYTES, tile);
        }
}

/* Where one of A's bands has its packed block for a step. */
INLINE const char *packed_step(const block &b, int a, corner tile, int band, int step) {
    const char *first = element_of<char>(b.tensors.at[b.schedule.operands[a]], tile, 0, 0);
    return first + ((i64)(tile.y / 64 + band) * b.schedule.steps + step) * sizeof(a_band);
}

INLINE void load_stage(const block &b, corner tile, int step, const window_walk &window, stage &to,
                       barrier &landed) {
    const tw_schedule_argument &s = b.schedule;
    const line_range of_a = a_lines(b, tile), of_b = b_lines(b, tile);
    const u32 whole = sizeof to.a + (HAS_NIBBLES ? sizeof to.b / 2 : sizeof to.b);
    arrive_expecting(landed,
                     whole - (TILE_M - of_a.count + TILE_N - of_b.count) * LAYERS * LOADED_LINE_BYTES);
    UNROLLED_FOR (int a = 0; a < A_COUNT; a++) {
        const bool is_read_once = WEIGHTS_ARE_A ? s.streams_weights : s.streams_activations;
        const tw_tensor_map &map = b.maps.at[of_a.is_tail ? MAPS - 2 : a];
        const auto load = [&](int layer, int offset, corner at) {
            load_box((char *)to.a[a][layer] + offset, map, at, landed, is_read_once);
        };
        if constexpr (A_IS_PACKED)
            UNROLLED_FOR (int band = 0; band < TILE_M / 64; band++)
                load_bytes(&to.a[a][0][band], packed_step(b, a, tile, band, step), sizeof(a_band), landed,
                           is_read_once);
        else if constexpr (WINDOW_AXES && !SWAPPED)
            window.load(to.a, map, landed);
        else
            each_box<TILE_M, A_TRANSPOSED>(tile, of_a, 0, step, load);
    }
    UNROLLED_FOR (int i = 0; i < B_COUNT; i++) {
        const tw_tensor_map &map = b.maps.at[of_b.is_tail ? MAPS - 1 : A_COUNT + i];
        const auto load = [&](int layer, int offset, corner at) {
            load_box(to.b_as_loaded(layer, i) + offset, map, at, landed,
                     WEIGHTS_ARE_A ? s.streams_activations : s.streams_weights, is_paired());
        };
        if constexpr (WINDOW_AXES && SWAPPED)
            window.load(to.b, map, landed);
        else
            each_box<TILE_N, B_TRANSPOSED>(tile, of_b, rank_in_pair(), step, load);
    }
}

INLINE void prefetch_weights(const block &b, corner tile, int step) {
    UNROLLED_FOR (int p = 0; p < (WEIGHTS_ARE_A ? A_COUNT : B_COUNT); p++) {
        const auto prefetch = [&](int, int, corner at) { prefetch_box(b.maps.at[!SWAPPED + p], at); };
        if constexpr (A_IS_PACKED)
            UNROLLED_FOR (int band = 0; band < TILE_M / 64; band++)
                prefetch_bytes(packed_step(b, p, tile, band, step), sizeof(a_band));
        else if constexpr (SWAPPED)
            each_box<TILE_M, A_TRANSPOSED>(tile, { tile.y, TILE_M }, 0, step, prefetch);
        else
            each_box<TILE_N, B_TRANSPOSED>(tile, { tile.x, TILE_N }, rank_in_pair(), step, prefetch);
    }
}

/* Brings the weights' first steps into L2, in turns with the other blocks that need them. L2 is coherent, so
 * this is safe while the kernel before may still be writing them. */
INLINE void fetch_weights_early(const block &b, corner tile, step_range steps, int producer) {
    const int turn = WEIGHTS_ARE_A ? (u32)tile.x / TILE_N : (u32)tile.y / TILE_M >> is_paired();
    const int sharers = WEIGHTS_ARE_A ? b.schedule.unit_columns : b.schedule.unit_rows;
    const int end = min(steps.count, b.schedule.early_steps);
#pragma unroll 1
    for (int step = turn * PRODUCERS + producer; step < end; step += sharers * PRODUCERS)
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

/* The producers' alternation runs on from tile to tile, so either may have a tile's first step. */
INLINE void run_producer(const block &b, corner tile, int producer) {
    const step_range steps = steps_of(b);
    cursor<STAGES> at = { (u32)producer };
    fetch_weights_early(b, tile, steps, producer);
    wait_for_earlier_writes();
    int step = producer;
    for (u32 turn = 0; has_turn(b, turn); tile = tile_of(b, ++turn)) {
        window_walk window(b, tile, (SWAPPED ? b_lines(b, tile) : a_lines(b, tile)).first,
                           steps.first + step);
#pragma unroll 1
        for (; step < steps.count; step += PRODUCERS, at.next(PRODUCERS)) {
            if (step + PRODUCERS >= steps.count) /* any sooner, and it would compete for memory */
                let_next_kernel_start();
            wait(b.shared.drained[at.index], at.parity ^ 1);
            load_stage(b, tile, steps.first + step, window, b.shared.ring[at.index],
                       (HAS_NIBBLES ? b.shared.landed : b.shared.filled)[at.index]);
            UNROLLED_FOR (int i = 0; i < PRODUCERS; i++)
                window.next();
            if (SLOT_LOAD_BYTES > 0 && turn == 0 && step == min(steps.count - 1, STAGES))
                arrive(b.shared.under_way);
        }
        step = PRODUCERS > 1 ? step - steps.count : 0;
    }
    /* A block must outlive the last arrivals from its neighbour. */
    if (is_paired())
        for (; step < STAGES; step += PRODUCERS, at.next(PRODUCERS))
            wait(b.shared.drained[at.index], at.parity ^ 1);
}
