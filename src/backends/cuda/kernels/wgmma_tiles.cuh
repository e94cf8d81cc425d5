/* Which tiles a block of the Hopper kernel takes. They are numbered by turn. */
#pragma once
#include "wgmma_block.cuh"

INLINE u32 unit_of(u32 turn) { return cluster_index() + turn * cluster_count(); }

/* Units go down bands of a few rows. x is the unit's column, and y its row. */
INLINE corner unit_in_bands(u32 unit, u32 band, u32 rows, u32 columns) {
    const u32 top = unit / (band * columns) * band, within = unit - top * columns;
    const u32 height = min(band, rows - top), column = within / height;
    return { (int)column, (int)(top + within - column * height) };
}

/* x is the tile's first column, and y its first row. `end_row` is the problem's, which is a column if
 * SWAPPED.
 */
struct placed_tile {
    corner tile;
    int end_row;
    bool has_terms;
};

#if IS_GROUPED
INLINE u32 rows_of_unit() { return SWAPPED ? TILE_N : TILE_M << is_paired(); }
INLINE u32 units_of_groups(const block &b) { return b.shared.end_units[GROUP_SLOTS - 1]; }

/* For the whole block, before it asks for any tile. */
INLINE void list_groups(const block &b, int warp, tw_fault_argument *fault) {
    if (warp == 3)
        each_group(b.tensors, b.schedule.inner_batches, SWAPPED ? b.schedule.columns : b.schedule.rows,
                   rows_of_unit(), blockIdx.x == 0 ? fault : nullptr, [&](row_group group) {
                       b.shared.end_rows[group.index] = group.end_row;
                       b.shared.end_units[group.index] = group.end_unit;
                   });
    __syncthreads();
}

INLINE bool has_turn(const block &b, u32 turn) {
    const u32 units = units_of_groups(b) * (SWAPPED ? b.schedule.unit_rows : b.schedule.unit_columns);
    return (!IS_SPLIT || turn == 0) && unit_of(turn) < units;
}

/* Rows with no terms are multiplied by the last group's weights, and their sums are then ignored. */
INLINE placed_tile place_of(const block &b, u32 turn) {
    const tw_schedule_argument &s = b.schedule;
    if (!has_turn(b, turn))
        return {};
    const corner at = unit_in_bands(unit_of(turn), s.band, SWAPPED ? s.unit_rows : units_of_groups(b),
                                    SWAPPED ? units_of_groups(b) : s.unit_columns);
    const u32 unit = SWAPPED ? at.x : at.y;
    u32 group = 0, first_unit = 0, first_row = 0;
#pragma unroll 1
    for (u32 leap = 1u << 31 - __clz(s.inner_batches); leap > 0; leap /= 2)
        if (const u32 last = group + leap - 1; last < s.inner_batches && b.shared.end_units[last] <= unit)
            group = last + 1, first_unit = b.shared.end_units[last], first_row = b.shared.end_rows[last];
    const int row = first_row + (unit - first_unit) * rows_of_unit() + rank_in_pair() * TILE_M;
    return { { SWAPPED ? row : at.x * TILE_N, SWAPPED ? at.y * TILE_M : row,
               (int)min(group, s.inner_batches - 1) },
             b.shared.end_rows[group],
             group < s.inner_batches };
}
#else
INLINE void list_groups(const block &, int, tw_fault_argument *) {}

INLINE bool has_turn(const block &b, u32 turn) {
    return IS_SPLIT ? turn == 0 : unit_of(turn) < b.schedule.units;
}

INLINE placed_tile place_of(const block &b, u32 turn) {
    const tw_schedule_argument &s = b.schedule;
    const u32 batch = BATCHED ? unit_of(turn) / (s.unit_rows * s.unit_columns) : 0;
    const corner at = unit_in_bands(unit_of(turn) - batch * s.unit_rows * s.unit_columns, s.band, s.unit_rows,
                                    s.unit_columns);
    corner tile = { at.x * TILE_N, (int)((at.y << is_paired()) + rank_in_pair()) * TILE_M };
    if constexpr (BATCHED) {
        tile.inner_batch = batch % s.inner_batches;
        tile.outer_batch = batch / s.inner_batches;
    }
    return { tile, SWAPPED ? s.columns : s.rows, true };
}
#endif

INLINE corner tile_of(const block &b, u32 turn) { return place_of(b, turn).tile; }

template <int COUNT> INLINE void ignore_sums_unless(bool has_terms, elements<COUNT> &e) {
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            e.sums[p][i] = has_terms ? e.sums[p][i] : 0;
}
