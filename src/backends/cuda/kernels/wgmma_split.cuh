/* The Hopper kernel with one tile for each cluster, whose blocks each take a part of the depth. They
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

typedef packet<sum_type, WIDTH> strip_sums;

/* Where a thread's strips are in the tile. It reads for several before it writes any, so that their latencies
 * overlap. */
struct strip_places {
    int rows[STRIPS_AT_ONCE], columns[STRIPS_AT_ONCE];
};

template <class Read>
INLINE void add_block(const partial_sums *partial, const strip_places &at, Read read,
                      strip_sums (&totals)[PRODUCTS][STRIPS_AT_ONCE]) {
    UNROLLED_FOR (int slice = 0; slice < SLICES; slice++)
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            UNROLLED_FOR (int i = 0; i < STRIPS_AT_ONCE; i++)
                add_packet(totals[p][i],
                           read(*(const strip_sums *)&partial[slice][p][at.rows[i]][at.columns[i]]));
}

/* Blocks past the cluster's last give zeros, so that no branch comes between the reads. */
INLINE void add_parts(const partial_sums *partial, const strip_places &at,
                      elements<WIDTH> (&e)[STRIPS_AT_ONCE]) {
    constexpr int BLOCKS_AT_ONCE = STRIPS_AT_ONCE * SLICES * PRODUCTS > 2 ? 2 : 4;
    strip_sums totals[PRODUCTS][STRIPS_AT_ONCE];
    UNROLLED_FOR (int i = 0; i < PRODUCTS * STRIPS_AT_ONCE * WIDTH; i++) /* adding to -0 changes no bit */
        totals[i / WIDTH / STRIPS_AT_ONCE][i / WIDTH % STRIPS_AT_ONCE].at[i % WIDTH] = -(sum_type)0;
    if (cluster_size() == 1)
        add_block(partial, at, [](const strip_sums &place) { return place; }, totals);
    else
#pragma unroll 1
        for (u32 first = 0; first < cluster_size(); first += BLOCKS_AT_ONCE)
            UNROLLED_FOR (int i = 0; i < BLOCKS_AT_ONCE; i++)
                add_block(
                    partial, at, [&](const strip_sums &place) { return read_in_block(place, first + i); },
                    totals);
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
        UNROLLED_FOR (int i = 0; i < STRIPS_AT_ONCE * WIDTH; i++)
            e[i / WIDTH].sums[p][i % WIDTH] = totals[p][i / WIDTH].at[i % WIDTH];
}

INLINE void finish_share(const block &b, const tw_extents_argument &extents, const placed_tile &place,
                         const partial_sums *partial) {
    constexpr int STRIPS_PER_ROW = COLUMNS / WIDTH;
    const corner &tile = place.tile;
    const int top = SWAPPED ? tile.x : tile.y, left = SWAPPED ? tile.y : tile.x;
    const int strips = min(ROWS, place.end_row - top) * STRIPS_PER_ROW,
              stride = CONSUMER_THREADS * cluster_size();
    const i64 batch = tile.outer_batch * b.schedule.inner_batches + tile.inner_batch;
#pragma unroll 1
    for (int first = (threadIdx.x / 32 * cluster_size() + rank_in_cluster()) * 32 + threadIdx.x % 32;
         first < strips; first += STRIPS_AT_ONCE * stride) {
        elements<WIDTH> e[STRIPS_AT_ONCE];
        strip at[STRIPS_AT_ONCE];
        strip_places places;
        UNROLLED_FOR (int i = 0, index = first; i < STRIPS_AT_ONCE; i++, index += stride) {
            const int row = places.rows[i] = min(index, strips - 1) / STRIPS_PER_ROW;
            const int column = places.columns[i] = index % STRIPS_PER_ROW * WIDTH;
            at[i] = { batch, top + row, left + column,
                      index < strips ? (int)extents.columns - left - column : 0 };
            read_inputs(b.tensors, extents, at[i], e[i]);
        }
        add_parts(partial, places, e);
        UNROLLED_FOR (int i = 0; i < STRIPS_AT_ONCE; i++) {
            ignore_sums_unless(place.has_terms, e[i]);
            write_results(b.tensors, extents, at[i], e[i]);
        }
    }
}

INLINE void run_consumer(const block &b, const tw_extents_argument &extents, const placed_tile &place,
                         int consumer) {
    const int member = consumer % TEAM_SIZE, slice = consumer / TEAM_SIZE;
    partial_sums *partial = (partial_sums *)b.shared.ring;
    cursor<STAGES> at = { (u32)slice };
    tile_sums sums;
    wait_for_earlier_writes();
    sum_tile(b, place.tile, member, slice, at, sums, [] {});
    meet<CONSUMER_THREADS>();
    leave_sums(sums, member, partial[slice]);
    cluster_size() > 1 ? meet_cluster() : meet<CONSUMER_THREADS>();
    finish_share(b, extents, place, partial);
    if (cluster_size() > 1)
        outlive_cluster();
}

extern "C" __global__ __launch_bounds__(THREADS, RESIDENTS) void KERNEL(
    const __grid_constant__ map_list maps, const __grid_constant__ tw_schedule_argument schedule,
    const __grid_constant__ tensor_list tensors, tw_fault_argument *fault,
    const __grid_constant__ tw_extents_argument extents) {
    extern __shared__ __align__(1024) char memory[];
    const block b = { *(shared_memory *)memory, maps, schedule, tensors };
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    start_up(b, warp);
    list_groups(b, warp, fault);
    if (!has_turn(b, 0))
        return;
    const placed_tile place = place_of(b, 0);
    publish_barriers(false);

    if (warp >= 4 * CONSUMERS) {
        if constexpr (LENDS_REGISTERS)
            give_up_registers<40>();
        if (warp < 4 * CONSUMERS + PRODUCERS && is_elected())
            run_producer(b, place.tile, PRODUCERS > 1 ? warp - 4 * CONSUMERS : 0);
    } else {
        if constexpr (LENDS_REGISTERS)
            take_registers<232>();
        run_consumer(b, extents, place, warp / 4);
    }
}
