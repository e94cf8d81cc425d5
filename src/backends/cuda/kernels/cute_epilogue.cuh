/* The generated epilogue, on sums that are still in the registers where a tiled MMA left them. */
#pragma once
#include "cute_tiles.cuh"

/* A thread finishes its sums in chunks, and a chunk in groups: as many as one stmatrix moves. */
constexpr int GROUP = 8, GROUPS_PER_CHUNK = 4, CHUNK = GROUP * GROUPS_PER_CHUNK;

/* Beside the ways of strided.cuh: on Hopper, TMA can carry one input and one output of 16 bits. */
constexpr int STAGED = PACKED + 1;

struct destination {
    const tw_extents_argument &extents;
    const tensor_list &tensors;
    tile_index tile;
};

/* The (row, column) of each of a thread's sums, by (place in group, group, chunk). An identity tensor
 * holds its own coordinates, so whatever cuts up the data, applied to it, says where each piece lies. */
template <class Mma> INLINE auto coordinates_of_sums(Mma mma, int thread, const destination &to) {
    Tensor all = make_identity_tensor(make_shape((int)to.extents.rows, (int)to.extents.columns));
    Tensor tile = local_tile(all, TileShape{}, make_coord(to.tile.m, to.tile.n));
    Tensor mine = mma.get_slice(thread).partition_C(tile);
    return mine.compose(
        make_layout(make_shape(Int<GROUP>{}, Int<GROUPS_PER_CHUNK>{}, size(mine) / Int<CHUNK>{})));
}

/* Calls move(i, packet) for each of a group's elements that lies in the tensor, or each pair if PACKED. */
template <class T, int WAY, class Coordinates, class Move>
INLINE void for_each_packet(const destination &to, int t, Coordinates at, Move move) {
    constexpr int WIDTH = WAY == PACKED ? 2 : 1;
    const tw_tensor_argument &tensor = to.tensors.at[t];
    Tensor matrix = matrix_of<T>(tensor, to.tile, make_shape((int)to.extents.rows, (int)to.extents.columns),
                                 make_stride(tensor.row_stride, WAY == PACKED ? 1 : tensor.column_stride));
    UNROLLED_FOR (int i = 0; i < GROUP; i += WIDTH)
        if (elem_less(at(i), shape(matrix)))
            move(i, *(packet<T, WIDTH> *)&matrix(at(i)));
}

template <class T, int WAY, class Coordinates>
INLINE void read_group(const destination &to, int t, Coordinates at, const u16 *staged,
                       wide<T> (&values)[GROUP]) {
    alignas(16) T stored[GROUP] = {};
    if constexpr (WAY == SCATTERED || WAY == PACKED)
        for_each_packet<T, WAY>(to, t, at,
                                [&](int i, auto &there) { *(decltype(&there))&stored[i] = there; });
    UNROLLED_FOR (int i = 0; i < GROUP; i++) {
        if constexpr (WAY == AS_NUMBER)
            stored[i] = number_in<T>(to.tensors.at[t]);
        if constexpr (WAY == STAGED)
            stored[i].bits = staged[i];
        values[i] = widen(stored[i]);
    }
}

template <class T, int WAY, class Coordinates>
INLINE void write_group(const destination &to, int t, Coordinates at, u16 *staged,
                        const wide<T> (&values)[GROUP]) {
    alignas(16) T stored[GROUP];
    UNROLLED_FOR (int i = 0; i < GROUP; i++) {
        stored[i] = narrow<T>(values[i]);
        if constexpr (WAY == STAGED)
            staged[i] = stored[i].bits;
    }
    if constexpr (WAY != STAGED)
        for_each_packet<T, WAY>(to, t, at,
                                [&](int i, auto &there) { there = *(decltype(&there))&stored[i]; });
}

/* `staged` holds the group's part of the staged input, and is given that of the staged output. */
template <class Sums, class Coordinates>
INLINE void finish_group(const destination &to, Sums sums, Coordinates at, u16 *staged = nullptr) {
#define READ(t, type, way) read_group<type, way>(to, t, at, staged, e.tensor##t);
#define WRITE(t, type, way) write_group<type, way>(to, t, at, staged, e.tensor##t);
    elements<GROUP> e;
    EACH_LOAD(READ)
    UNROLLED_FOR (int i = 0; i < GROUP; i++) {
        e.sums[0][i] = sums(i);
        epilogue(e, i);
    }
    EACH_STORE(WRITE)
}

/* Calls finish(chunk, its sums by group). A long epilogue is compiled once, in a loop. Registers cannot be
 * indexed, so the chunks take turns at the front; unrolled, that leaves no instruction. */
template <class Sums, class Finish> INLINE void for_each_chunk(Sums &sums, Finish finish) {
    constexpr int COUNT = decltype(size(sums))::value, UNROLLING = IS_UNROLLED ? COUNT / CHUNK : 1;
#pragma unroll UNROLLING
    for (int chunk = 0; chunk < COUNT / CHUNK; chunk++) {
        finish(chunk, make_tensor(sums.data(), Shape<Int<GROUP>, Int<GROUPS_PER_CHUNK>>{}));
        UNROLLED_FOR (int i = CHUNK; i < COUNT; i++)
            sums(i - CHUNK) = sums(i);
    }
}
