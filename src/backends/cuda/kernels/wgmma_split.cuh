/* The Hopper kernel with one tile for each cluster, whose SPLIT blocks each take a part of the depth. They
 * leave their sums in shared memory, where each then adds up a share of the tile, in a fixed order, and
 * finishes it. If SWAPPED, the instruction's rows are the result's columns. RESIDENTS blocks fit on a core.
 */
#include "strip_epilogue.cuh"
#include "wgmma_load.cuh"
#include "wgmma_multiply.cuh"

constexpr int CONSUMER_THREADS = 128 * CONSUMERS;
constexpr bool LENDS_REGISTERS = THREADS == 384; /* then the producer has a whole warpgroup */

/* The tile as the result has it. The padding spreads each store of a warp over the banks. */
constexpr int ROWS = SWAPPED ? TILE_N : TILE_M, COLUMNS = SWAPPED ? TILE_M : TILE_N;
typedef sum_type partial_sums[PRODUCTS][ROWS][COLUMNS + (SWAPPED ? 4 : 8)];
static_assert(sizeof(partial_sums[SLICES]) <= STAGES * sizeof(stage), "they take the ring's place");

INLINE void leave_sums(const tile_sums &sums, int member, partial_sums &partial) {
    UNROLLED_FOR (int band = 0; band < SUM_BANDS; band++)
        UNROLLED_FOR (int i = 0; i < MMA_N / 2; i += 2) {
            const int product = SWAPPED ? band / BANDS : i / (TILE_N / 2);
            const int m = (member * BANDS + band % BANDS) * 64 + row_held(i),
                      n = column_held(i % (TILE_N / 2));
            if constexpr (SWAPPED)
                UNROLLED_FOR (int j = 0; j < 2; j++)
                    partial[product][n + j][m] = sums[band][i + j];
            else
                *(packet<sum_type, 2> *)&partial[product][m][n] = { sums[band][i], sums[band][i + 1] };
        }
}

INLINE void add_parts(const partial_sums *partial, int row, int column, elements<WIDTH> &e) {
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++) {
        const auto read = [&](int part) {
            const auto &own = *(const packet<sum_type, WIDTH> *)&partial[part % SLICES][p][row][column];
            return SPLIT > 1 ? read_in_block(own, part / SLICES) : own;
        };
        packet<sum_type, WIDTH> total = read(0);
        UNROLLED_FOR (int part = 1; part < SPLIT * SLICES; part++)
            add_packet(total, read(part));
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            e.sums[p][i] = total.at[i];
    }
}

/* A thread reads for several strips before it writes any, so that their latencies overlap. */
INLINE void finish_share(const block &b, const tw_extents_argument &extents, corner tile,
                         const partial_sums *partial) {
    constexpr int STRIPS_PER_ROW = COLUMNS / WIDTH, STRIDE = CONSUMER_THREADS * SPLIT;
    const int top = SWAPPED ? tile.x : tile.y, left = SWAPPED ? tile.y : tile.x;
    const int strips = min(ROWS, (int)extents.rows - top) * STRIPS_PER_ROW;
    const i64 batch = tile.outer_batch * b.schedule.inner_batches + tile.inner_batch;
#pragma unroll 1
    for (int first = (threadIdx.x / 32 * SPLIT + rank_in_cluster()) * 32 + threadIdx.x % 32; first < strips;
         first += STRIPS_AT_ONCE * STRIDE) {
        elements<WIDTH> e[STRIPS_AT_ONCE];
        strip at[STRIPS_AT_ONCE];
        UNROLLED_FOR (int i = 0, index = first; i < STRIPS_AT_ONCE; i++, index += STRIDE) {
            const int row = min(index, strips - 1) / STRIPS_PER_ROW, column = index % STRIPS_PER_ROW * WIDTH;
            at[i] = { batch, top + row, left + column,
                      index < strips ? (int)extents.columns - left - column : 0 };
            add_parts(partial, row, column, e[i]);
            read_inputs(b.tensors, extents, at[i], e[i]);
        }
        UNROLLED_FOR (int i = 0; i < STRIPS_AT_ONCE; i++)
            write_results(b.tensors, extents, at[i], e[i]);
    }
}

INLINE void run_consumer(const block &b, const tw_extents_argument &extents, corner tile, int consumer) {
    const int member = consumer % TEAM_SIZE, slice = consumer / TEAM_SIZE;
    partial_sums *partial = (partial_sums *)b.shared.ring;
    cursor<STAGES> at = { (u32)slice };
    tile_sums sums;
    wait_for_earlier_writes();
    sum_tile(b, tile, member, slice, at, sums, [] {});
    meet<CONSUMER_THREADS>();
    leave_sums(sums, member, partial[slice]);
    SPLIT > 1 ? meet_cluster() : meet<CONSUMER_THREADS>();
    finish_share(b, extents, tile, partial);
    if constexpr (SPLIT > 1)
        outlive_cluster();
}

extern "C" __global__ __launch_bounds__(THREADS, RESIDENTS)
#if SPLIT > 1
    __cluster_dims__(SPLIT, 1, 1)
#endif
        void KERNEL(const __grid_constant__ map_list maps,
                    const __grid_constant__ tw_schedule_argument schedule,
                    const __grid_constant__ tensor_list tensors,
                    const __grid_constant__ tw_extents_argument extents) {
    extern __shared__ __align__(1024) char memory[];
    const block b = { *(shared_memory *)memory, maps, schedule, tensors };
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    start_up(b, warp);
    const corner tile = tile_of(b, 0);
    publish_barriers<1>();

    if (warp >= 4 * CONSUMERS) {
        if constexpr (LENDS_REGISTERS)
            give_up_registers<40>();
        if (warp == 4 * CONSUMERS && is_elected())
            run_producer(b, tile);
    } else {
        if constexpr (LENDS_REGISTERS)
            take_registers<232>();
        run_consumer(b, extents, tile, warp / 4);
    }
}
