/* What the warps of one block of the Hopper kernel share: its geometry and its memory. A and B,
 * rows and columns are the instruction's: if SWAPPED, A is the problem's second operand. */
#pragma once
#include "groups.cuh"
#include "hopper.cuh"
#if A_IS_PACKED
#include "packed.cuh"
#endif

/* A team is the consumers that work on one tile. In ping-pong, two teams of one take tiles in turn. Without
 * it, SLICES teams take one tile's steps in turn. */
constexpr int TEAMS = PINGPONG ? 2 : 1, TEAM_SIZE = CONSUMERS / TEAMS / SLICES;
constexpr int BANDS = TILE_M / 64 / TEAM_SIZE; /* of 64 rows, for each consumer */
constexpr int A_COUNT = SWAPPED ? PRODUCTS : 1, B_COUNT = SWAPPED ? 1 : PRODUCTS, SUM_BANDS = A_COUNT * BANDS;

/* A step of k has LAYERS layers, each of them one swizzled line deep. Nibbles arrive at half of that. */
constexpr int LINE_BYTES = 128, BOX_BYTES = 64 * LINE_BYTES,
              LOADED_LINE_BYTES = HAS_NIBBLES ? 64 : LINE_BYTES;
constexpr int BOX_K = LOADED_LINE_BYTES / ELEMENT_BYTES;

/* The epilogue passes through the slots in chunks of 64 x CHUNK_N, in the order of this number. */
constexpr int CHUNKS_PER_BAND = TILE_N / CHUNK_N, CHUNKS_PER_TILE = TILE_M / 64 * CHUNKS_PER_BAND;

/* What each thread of a consumer holds. */
typedef SUM_TYPE sum_type;
typedef sum_type tile_sums[SUM_BANDS][MMA_N / 2];

/* Where sum i of a band is: they come in pairs of neighbours, in two rows 8 apart, in every eighth column. */
INLINE int row_held(int i) { return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8; }
INLINE int column_held(int i) { return threadIdx.x % 4 * 2 + i / 4 * 8 + i % 2; }

constexpr int at_least_one(int count) { return count > 0 ? count : 1; }

#if A_IS_PACKED
typedef packed_block a_band; /* of both layers */
#else
typedef char a_band[64 * LOADED_LINE_BYTES];
#endif

/* One step. Two Bs lie side by side, and are multiplied as one. */
struct __align__(1024) stage {
    char b[LAYERS][B_COUNT][TILE_N * LINE_BYTES];
    a_band a[A_COUNT][A_IS_PACKED ? 1 : LAYERS][TILE_M / 64];
#if HAS_NIBBLES
    char b_nibbles[MMA_N * LOADED_LINE_BYTES];
    __device__ char *b_as_loaded(int, int i) { return b_nibbles + i * TILE_N * LOADED_LINE_BYTES; }
#else
    __device__ char *b_as_loaded(int layer, int i) { return b[layer][i]; }
#endif
};

struct shared_memory {
    stage ring[STAGES];
    char slots[at_least_one(SLOTS)][at_least_one(SLOT_BYTES)];
    __align__(16) char vectors[TEAMS][at_least_one(VECTOR_BYTES)];
    __align__(16) char relays[4 * CONSUMERS][at_least_one(RELAY_BYTES)];
    corner slot_corners[at_least_one(SLOTS)];

    barrier filled[STAGES], drained[STAGES], landed[HAS_NIBBLES ? STAGES : 1];
    /* A slot is ready for one consumer in particular: the other may be whole laps ahead. */
    barrier ready[CONSUMERS][at_least_one(SLOTS)], written[at_least_one(SLOTS)];
    barrier vectors_ready[TEAMS], vectors_read[TEAMS];
    barrier under_way; /* the first operands have come, so other loads no longer delay the start */
#if IS_GROUPED
    int end_rows[GROUP_SLOTS];
    u32 end_units[GROUP_SLOTS];
#endif
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host allows for all of it");

/* A cluster is a pair of persistent blocks that share their B, or else the blocks that split a tile's depth.
 */
INLINE bool is_paired() { return !IS_SPLIT && cluster_size() > 1; }
INLINE u32 rank_in_pair() { return IS_SPLIT ? 0 : rank_in_cluster(); }

/* A lane for each barrier of a kind. */
INLINE void initialise_barriers(shared_memory &shared, int lane) {
    if (lane < STAGES) {
        initialise(shared.filled[lane], HAS_NIBBLES ? 4 : 1);
        initialise(shared.drained[lane], TEAM_SIZE << is_paired());
        if constexpr (HAS_NIBBLES)
            initialise(shared.landed[lane], 1);
    }
    if constexpr (IS_SPLIT)
        return;
    if (lane < SLOTS) {
        UNROLLED_FOR (int consumer = 0; consumer < CONSUMERS; consumer++)
            initialise(shared.ready[consumer][lane], 1);
        initialise(shared.written[lane], 4);
    }
    if (lane < TEAMS) {
        initialise(shared.vectors_ready[lane], 1);
        initialise(shared.vectors_read[lane], 4 * TEAM_SIZE);
    }
    if (lane == 0)
        initialise(shared.under_way, 1);
}

/* Each A, each B, the staged tensors, and the last tiles of A and of B. */
struct map_list {
    tw_tensor_map at[MAPS];
};

struct block {
    shared_memory &shared;
    const map_list &maps;
    const tw_schedule_argument &schedule;
    const tensor_list &tensors;
};

struct step_range {
    int first, count;
};

INLINE step_range steps_of(const block &b) {
    if constexpr (!IS_SPLIT)
        return { 0, b.schedule.steps };
    const u32 before = b.schedule.steps * rank_in_cluster(), first = before / cluster_size();
    return { (int)first, (int)((before + b.schedule.steps) / cluster_size() - first) };
}

/* Those of one team that shares a tile's steps: they are SLICES apart. */
INLINE step_range steps_of(const block &b, int slice) {
    const step_range all = steps_of(b);
    return { all.first + slice, (int)((u32)(all.count - slice + SLICES - 1) / SLICES) };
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
