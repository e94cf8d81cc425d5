/* What the warps of one block of the Hopper kernel share: its geometry, its memory, and its tiles. */
#pragma once
#include "hopper.cuh"
#include "strided.cuh"

/* A team is the consumers that work on one tile. In ping-pong, two teams of one take turns. */
constexpr int TEAMS = PINGPONG ? 2 : 1, TEAM_SIZE = CONSUMERS / TEAMS;
constexpr int BANDS = TILE_M / 64 / TEAM_SIZE; /* of 64 rows, for each consumer */
constexpr int STEP_K = 64, LINE_BYTES = 2 * STEP_K, BOX_BYTES = 64 * LINE_BYTES;

/* The epilogue passes through the slots in chunks of 64 x CHUNK_N, in the order of this number. */
constexpr int CHUNKS_PER_BAND = TILE_N / CHUNK_N, CHUNKS_PER_TILE = TILE_M / 64 * CHUNKS_PER_BAND;

/* What each thread of a consumer holds. */
typedef f32 tile_sums[BANDS][MMA_N / 2];

constexpr int at_least_one(int count) { return count > 0 ? count : 1; }

/* One step of k. Two products' Bs lie side by side, and are multiplied as one. */
struct stage {
    char a[TILE_M * LINE_BYTES], b[PRODUCTS][TILE_N * LINE_BYTES];
};

struct shared_memory {
    stage ring[STAGES];
    char slots[at_least_one(SLOTS)][at_least_one(SLOT_BYTES)];
    __align__(16) char vectors[TEAMS][at_least_one(VECTOR_BYTES)];
    corner slot_corners[at_least_one(SLOTS)];

    barrier filled[STAGES], drained[STAGES];
    /* A slot is ready for one consumer in particular: the other may be whole laps ahead. */
    barrier ready[CONSUMERS][at_least_one(SLOTS)], written[at_least_one(SLOTS)];
    barrier vectors_ready[TEAMS], vectors_read[TEAMS];
    barrier under_way; /* the first operands have come, so other loads no longer delay the start */
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host allows for all of it");

/* A, then each B, then the staged tensors. */
struct map_list {
    tw_tensor_map at[MAPS];
};

struct block {
    shared_memory &shared;
    const map_list &maps;
    const tw_schedule_argument &schedule;
    const tensor_list &tensors;
};

INLINE u32 rank_in_cluster() { return blockIdx.x % CLUSTER; }

/* A block's tiles are numbered by turn. */
INLINE u32 unit_of(u32 turn) { return blockIdx.x / CLUSTER + turn * (gridDim.x / CLUSTER); }
INLINE bool has_turn(const block &b, u32 turn) { return unit_of(turn) < b.schedule.units; }

/* x is the tile's first column, and y its first row. */
INLINE corner tile_of(const block &b, u32 turn) {
    const tw_schedule_argument &s = b.schedule;
    u32 unit = unit_of(turn);
    corner tile = {};
    if constexpr (BATCHED) {
        const u32 batch = unit / (s.unit_rows * s.unit_columns);
        unit -= batch * s.unit_rows * s.unit_columns;
        tile.inner_batch = batch % s.inner_batches;
        tile.outer_batch = batch / s.inner_batches;
    }
    const u32 top = unit / (s.band * s.unit_columns) * s.band, within = unit - top * s.unit_columns;
    const u32 height = min(s.band, s.unit_rows - top), column = within / height;
    tile.x = column * TILE_N;
    tile.y = ((top + within - column * height) * CLUSTER + rank_in_cluster()) * TILE_M;
    return tile;
}

/* A team's consumers alternate from chunk to chunk, so that each has one to write at once. */
INLINE u32 member_for(u32 chunk) { return chunk % TEAM_SIZE; }

INLINE corner corner_of_chunk(corner tile, u32 chunk) {
    tile.x += chunk / TEAM_SIZE % CHUNKS_PER_BAND * CHUNK_N;
    tile.y += (member_for(chunk) * BANDS + chunk / TEAM_SIZE / CHUNKS_PER_BAND) * 64;
    return tile;
}

template <class T> INLINE T *element_of(const tw_tensor_argument &tensor, corner tile, int row, int column) {
    T *matrix = (T *)tensor.address;
    if constexpr (BATCHED)
        matrix += tile.inner_batch * tensor.batch_strides[0] + tile.outer_batch * tensor.batch_strides[1];
    return matrix + row * tensor.row_stride + column * tensor.column_stride;
}
