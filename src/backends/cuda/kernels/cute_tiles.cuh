/* Which tile of the result a block computes, and the problem's tensors as CuTe tensors. */
#pragma once
#include "cute_operands.cuh"
#include "strided.cuh"

/* m and n count tiles. */
struct tile_index {
    int m, n, inner_batch, outer_batch;
};

/* A unit is the tiles of one cluster, one above the other. */
INLINE u32 unit_rows(const tw_extents_argument &extents) {
    return ceil_div((int)extents.rows, TILE_M * CLUSTER);
}
INLINE u32 unit_columns(const tw_extents_argument &extents) { return ceil_div((int)extents.columns, TILE_N); }
INLINE u32 unit_count(const tw_extents_argument &extents) {
    return (u32)extents.batches * unit_rows(extents) * unit_columns(extents);
}
INLINE u32 inner_batches(const tw_extents_argument &extents) {
    return extents.batch_rank ? (u32)extents.batch_extents[0] : 1;
}

/* Units are numbered down the columns of a band of rows, so that those that run together share A and B
 * in L2. */
INLINE tile_index tile_in(const tw_extents_argument &extents, u32 unit) {
    constexpr u32 BAND = 8;
    const u32 rows = unit_rows(extents), columns = unit_columns(extents);
    const u32 batch = unit / (rows * columns), in_batch = unit % (rows * columns);
    const u32 top = in_batch / (BAND * columns) * BAND, in_band = in_batch - top * columns;
    const u32 height = ::min(BAND, rows - top);
    return { (int)((top + in_band % height) * CLUSTER + blockIdx.x % CLUSTER), (int)(in_band / height),
             (int)(batch % inner_batches(extents)), (int)(batch / inner_batches(extents)) };
}

/* The matrix of the tile's batch: a pointer, and a layout that maps coordinates to offsets from it. */
template <class T, class Extents, class Strides>
INLINE auto matrix_of(const tw_tensor_argument &tensor, tile_index tile, Extents extents, Strides strides) {
    const i64 offset =
        tile.inner_batch * tensor.batch_strides[0] + tile.outer_batch * tensor.batch_strides[1];
    return make_tensor(make_gmem_ptr((T *)tensor.address + offset), make_layout(extents, strides));
}
