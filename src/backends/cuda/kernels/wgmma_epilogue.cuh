/* The Hopper kernel's epilogue. Consumers touch only shared memory wherever a tensor allows it: porters
 * move whole chunks in and out by TMA, and a steward fetches vectors such as a bias, all ahead of need. */
#pragma once
#include "wgmma_tiles.cuh"

/* EACH_LOAD and EACH_STORE give a tensor's number, type, way, offset in a slot or among the vectors, and map.
 */

constexpr int PORTERS = 3 - PRODUCERS; /* they share a warpgroup with the steward */
constexpr bool PREFETCHES = SLOT_LOAD_BYTES > 0 && SLOTS < CHUNKS_PER_TILE;
constexpr bool HAS_STEWARD = VECTOR_BYTES > 0 || PREFETCHES;

INLINE void send_slot(const block &b, cursor<at_least_one(SLOTS)> slot) {
    wait(b.shared.written[slot.index], slot.parity ^ 1);
    const corner at = b.shared.slot_corners[slot.index];
#define SEND(t, type, way, offset, map) \
    if constexpr (way == TW_STAGED)     \
        store_box(b.maps.at[map], at, b.shared.slots[slot.index] + offset);
    EACH_STORE(SEND)
}

INLINE void prepare_slot(const block &b, u32 slot, corner at, int consumer) {
    barrier &ready = b.shared.ready[consumer][slot];
    b.shared.slot_corners[slot] = at;
    arrive_expecting(ready, SLOT_LOAD_BYTES);
#define FETCH(t, type, way, offset, map) \
    if constexpr (way == TW_STAGED)      \
        load_box(b.shared.slots[slot] + offset, b.maps.at[map], at, ready);
    EACH_LOAD(FETCH)
}

/* One thread. For each of its slots in turn: sends off the last chunk, and prepares the next. */
INLINE void run_porter(const block &b, int porter) {
    cursor<at_least_one(SLOTS)> slot;
    bool lapped = false;
    wait_for_earlier_writes();
    if constexpr (SLOT_LOAD_BYTES > 0)
        wait(b.shared.under_way, 0);
    for (u32 turn = 0; has_turn(b, turn); turn++) {
        const corner tile = tile_of(b, turn);
#pragma unroll 1
        for (int chunk = 0; chunk < CHUNKS_PER_TILE; chunk++, slot.next(), lapped |= slot.parity) {
            if (slot.index % PORTERS != porter)
                continue;
            if (lapped) {
                send_slot(b, slot);
                wait_until_stores_are_read();
            }
            prepare_slot(b, slot.index, corner_of_chunk(tile, chunk),
                         PINGPONG ? turn % 2 : member_for(chunk));
        }
    }
#pragma unroll 1
    for (int left = SLOTS; left > 0; left--, slot.next(), lapped |= slot.parity)
        if (lapped && slot.index % PORTERS == porter)
            send_slot(b, slot);
    wait_until_stores_are_read();
}

/* Past the tensor's edge it repeats the last element, whose results are never stored. */
template <class T, int WAY>
INLINE void fetch_vector(const block &b, const tw_tensor_argument &tensor, corner tile, char *vector) {
    constexpr int LENGTH = WAY == TW_BY_COLUMN ? TILE_N : TILE_M;
    T fetched[LENGTH / 32];
    UNROLLED_FOR (int i = 0, at = threadIdx.x % 32; i < LENGTH / 32; i++, at += 32)
        fetched[i] = WAY == TW_BY_COLUMN
                         ? *element_of<T>(tensor, tile, 0, min(tile.x + at, b.schedule.columns - 1))
                         : *element_of<T>(tensor, tile, min(tile.y + at, b.schedule.rows - 1), 0);
    UNROLLED_FOR (int i = 0, at = threadIdx.x % 32; i < LENGTH / 32; i++, at += 32)
        ((wide<T> *)vector)[at] = widen(fetched[i]);
}

/* One warp, a tile ahead of each team. Chunks that have no slot yet are at least brought into L2. */
INLINE void run_steward(const block &b) {
    wait_for_earlier_writes();
    for (u32 turn = 0; has_turn(b, turn); turn++) {
        const corner tile = tile_of(b, turn);
        const u32 team = turn % TEAMS;
        [[maybe_unused]] char *vectors = b.shared.vectors[team];
        wait(b.shared.vectors_read[team], turn / TEAMS % 2 ^ 1);
#define FETCH_VECTOR(t, type, way, offset, map)            \
    if constexpr (way == TW_BY_COLUMN || way == TW_BY_ROW) \
        fetch_vector<type, way>(b, b.tensors.at[t], tile, vectors + offset);
        EACH_LOAD(FETCH_VECTOR)
        arrive_as_warp(b.shared.vectors_ready[team]);
#define PREFETCH(t, type, way, offset, map) \
    if constexpr (way == TW_STAGED)         \
        prefetch_box(b.maps.at[map], corner_of_chunk(tile, chunk));
        if (PREFETCHES && threadIdx.x % 32 == 0) {
            wait(b.shared.under_way, 0);
#pragma unroll 1
            for (int chunk = turn ? 0 : SLOTS; chunk < CHUNKS_PER_TILE; chunk++) {
                EACH_LOAD(PREFETCH)
            }
        }
        __syncwarp();
    }
}

/* A consumer finishes 64 rows by SPAN columns at a time. */
constexpr int SPAN = 32, HELD = SPAN / 2;

struct span {
    corner tile;
    int end_row;
    int row, column; /* in the tile */
    int within;      /* the column, in its chunk */
    char *slot;
    const char *vectors;
};

template <class T> INLINE packet<T, 2> read_pair(const void *array, int first) {
    return *(const packet<T, 2> *)((const T *)array + first);
}

template <class T> INLINE packet<T, 2> *staged_pair(const span &at, int offset, int i) {
    const u32 byte = (row_held(i) * CHUNK_N + at.within + column_held(i)) * sizeof(T);
    return (packet<T, 2> *)(at.slot + offset + swizzle<CHUNK_N * sizeof(T)>(byte));
}

/* The row that this thread names to ldmatrix or stmatrix, for 16 of the span's columns. */
INLINE u32 staged_matrices(const span &at, int offset, int half) {
    const u32 row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 16, lane_byte = threadIdx.x % 32 / 16 * 16;
    const u32 byte = swizzle<CHUNK_N * 2>(row * CHUNK_N * 2 + lane_byte) ^ (at.within + half * 16) * 2;
    return shared_address(at.slot) + offset + byte;
}

/* A tensor that TMA cannot move passes through the warp's relay: its 16 rows of a span, in shared memory.
 * Between there and global memory, neighbouring lanes take neighbouring elements. */
template <class T> struct relay {
    static constexpr int PITCH = SPAN + 8;
    T *elements, *near, *far;
    int near_step, count;
    i64 far_step;

    __device__ relay(const block &b, const tw_tensor_argument &tensor, const span &at) {
        const bool is_transposed = llabs(tensor.row_stride) < llabs(tensor.column_stride);
        const int lane = threadIdx.x % 32, row = is_transposed ? lane % 16 : 0,
                  column = is_transposed ? lane / 16 : lane;
        const int top = at.tile.y + at.row + threadIdx.x % 128 / 32 * 16, left = at.tile.x + at.column;
        const int rows = at.end_row - top - row, columns = b.schedule.columns - left - column;
        elements = (T *)b.shared.relays[threadIdx.x / 32 % (4 * CONSUMERS)];
        near = elements + row * PITCH + column;
        far = element_of<T>(tensor, at.tile, top + row, left + column);
        near_step = is_transposed ? 2 : PITCH;
        far_step = is_transposed ? 2 * tensor.column_stride : tensor.row_stride;
        count = rows <= 0 || columns <= 0 ? 0 : is_transposed ? (columns + 1) / 2 : rows;
    }

    __device__ packet<T, 2> &pair(int i) const {
        return *(packet<T, 2> *)(elements + row_held(i) % 16 * PITCH + column_held(i));
    }

    __device__ void fill() const {
        T fetched[HELD] = {};
        UNROLLED_FOR (int i = 0; i < HELD; i++)
            if (i < count)
                fetched[i] = far[i * far_step];
        __syncwarp();
        UNROLLED_FOR (int i = 0; i < HELD; i++)
            near[i * near_step] = fetched[i];
        __syncwarp();
    }

    __device__ void send() const {
        T results[HELD];
        __syncwarp();
        UNROLLED_FOR (int i = 0; i < HELD; i++)
            results[i] = near[i * near_step];
        T *to = far;
        UNROLLED_FOR (int i = 0; i < HELD; i++, to += far_step)
            if (i < count)
                *to = results[i];
    }
};

template <class T, int WAY>
INLINE void read_span(const block &b, const tw_tensor_argument &tensor, const span &at, int offset,
                      wide<T> (&values)[HELD]) {
    u32 pairs[HELD / 2];
    if constexpr (WAY == TW_STAGED && sizeof(T) == 2)
        UNROLLED_FOR (int half = 0; half < 2; half++)
            load_matrices(staged_matrices(at, offset, half), pairs + 4 * half);
    const relay<T> through(b, tensor, at);
    if constexpr (WAY == TW_RELAYED)
        through.fill();
    UNROLLED_FOR (int i = 0; i < HELD; i++) {
        if constexpr (WAY == TW_AS_NUMBER)
            values[i] = number_in<T>(tensor);
        else if constexpr (WAY == TW_BY_COLUMN)
            values[i] = read_pair<wide<T>>(at.vectors + offset, at.column + column_held(i & ~1)).at[i % 2];
        else if constexpr (WAY == TW_BY_ROW)
            values[i] = ((const wide<T> *)(at.vectors + offset))[at.row + row_held(i)];
        else if constexpr (WAY == TW_STAGED && sizeof(T) == 2)
            values[i] = widen(T{ (u16)(pairs[i / 2] >> i % 2 * 16) });
        else if constexpr (WAY == TW_STAGED)
            values[i] = widen(read_pair<T>(staged_pair<T>(at, offset, i & ~1), 0).at[i % 2]);
        else
            values[i] = widen(through.pair(i & ~1).at[i % 2]);
    }
}

template <class T, int WAY>
INLINE void write_span(const block &b, const tw_tensor_argument &tensor, const span &at, int offset,
                       const wide<T> (&values)[HELD]) {
    if constexpr (WAY == TW_STAGED && sizeof(T) == 2) {
        u32 pairs[HELD / 2];
        UNROLLED_FOR (int i = 0; i < HELD; i += 2)
            pairs[i / 2] = narrow_pair<T>(values[i], values[i + 1]);
        UNROLLED_FOR (int half = 0; half < 2; half++)
            store_matrices(staged_matrices(at, offset, half), pairs + 4 * half);
    } else if constexpr (WAY == TW_STAGED) {
        UNROLLED_FOR (int i = 0; i < HELD; i += 2)
            *staged_pair<T>(at, offset, i) = { narrow<T>(values[i]), narrow<T>(values[i + 1]) };
    } else {
        const relay<T> through(b, tensor, at);
        __syncwarp();
        UNROLLED_FOR (int i = 0; i < HELD; i += 2)
            through.pair(i) = { narrow<T>(values[i]), narrow<T>(values[i + 1]) };
        through.send();
    }
}

constexpr int SPANS_PER_BAND = TILE_N / SPAN, SPANS = BANDS * SPANS_PER_BAND;

/* Registers cannot be indexed, so this branches to the span's. Unrolled, it leaves no instruction. */
template <int FIRST = 0, int END = SPANS>
INLINE void take_sums(const tile_sums &sums, u32 span_index, elements<HELD> &e) {
    constexpr int MIDDLE = (FIRST + END) / 2;
    if constexpr (MIDDLE == FIRST) {
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            UNROLLED_FOR (int i = 0; i < HELD; i++) {
                e.sums[p][i] =
                    sums[FIRST / SPANS_PER_BAND][p * TILE_N / 2 + FIRST % SPANS_PER_BAND * HELD + i];
                if constexpr (!IS_UNROLLED)
                    pin<FIRST>(e.sums[p][i]); /* or the branches would become a load from memory */
            }
    } else if (span_index < MIDDLE) {
        take_sums<FIRST, MIDDLE>(sums, span_index, e);
    } else {
        take_sums<MIDDLE, END>(sums, span_index, e);
    }
}

INLINE void finish_span(const block &b, const span &at, elements<HELD> &e) {
#define READ(t, type, way, offset, map) read_span<type, way>(b, b.tensors.at[t], at, offset, e.tensor##t);
#define WRITE(t, type, way, offset, map) write_span<type, way>(b, b.tensors.at[t], at, offset, e.tensor##t);
    EACH_LOAD(READ)
    UNROLLED_FOR (int i = 0; i < HELD; i++)
        epilogue(e, i);
    EACH_STORE(WRITE)
}

/* A long epilogue is not unrolled over the spans, since that would be slow to compile and to fetch.
 * `parities` has a bit for each slot: that of the phase in which it is next ready for this consumer. */
INLINE void finish_tile(const block &b, int consumer, u32 turn, u32 &parities, const tile_sums &sums) {
    constexpr int RING = at_least_one(SLOTS), UNROLLING = IS_UNROLLED ? SPANS : 1;
    const int team = PINGPONG ? consumer : 0, member = PINGPONG ? 0 : consumer;
    const auto [tile, end_row, has_terms] = place_of(b, turn);
    if constexpr (HAS_STEWARD)
        wait(b.shared.vectors_ready[team], turn / TEAMS % 2);
#pragma unroll UNROLLING
    for (u32 index = 0; index < SPANS; index++) {
        const u32 chunk = index * SPAN / CHUNK_N * TEAM_SIZE + member,
                  slot = (turn % RING * CHUNKS_PER_TILE + chunk) % RING;
        const int within = index * SPAN % CHUNK_N, row = (member * BANDS + index / SPANS_PER_BAND) * 64;
        if (SLOTS > 0 && within == 0) {
            wait(b.shared.ready[consumer][slot], parities >> slot & 1);
            parities ^= 1 << slot;
        }
        elements<HELD> e;
        take_sums(sums, index, e);
        ignore_sums_unless(has_terms, e);
        finish_span(b,
                    { tile, end_row, row, (int)(index % SPANS_PER_BAND) * SPAN, within, b.shared.slots[slot],
                      b.shared.vectors[team] },
                    e);
        if (SLOTS > 0 && within + SPAN == CHUNK_N) {
            fence_for_tma();
            arrive_as_warp(b.shared.written[slot]);
        }
    }
    if constexpr (HAS_STEWARD)
        arrive_as_warp(b.shared.vectors_read[team]);
}
