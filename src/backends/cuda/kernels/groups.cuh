/* Shares out the rows of a grouped product, by offsets that only the GPU reads. Each group's rows are cut
 * into units from its own first row on. Rows past the last offset make one more group, which has no terms. */
#pragma once
#include "fault.cuh"
#include "strided.cuh"

struct row_group {
    int index;
    i64 first_row, end_row;
    u32 first_unit, end_unit;
};

#if IS_GROUPED
/* For a whole warp, whose lanes each visit one group in 32. A bad offset is reported, unless `fault` is null,
 * and counts as the nearest good one. */
template <class Visit>
INLINE void each_group(const tensor_list &tensors, int groups, i64 rows, u32 unit_rows,
                       tw_fault_argument *fault, Visit visit) {
    const tw_tensor_argument &offsets = tensors.at[OFFSETS_TENSOR];
    const int lane = threadIdx.x % 32;
    i64 rows_before = 0;
    u32 units_before = 0;
    wait_for_earlier_writes();
#pragma unroll 1
    for (int index = lane; index - lane <= groups; index += 32) {
        const i64 given =
            index < groups ? ((const OFFSETS_TYPE *)offsets.address)[index * offsets.batch_strides[0]] : rows;
        i64 end = min(max(given, rows_before), rows);
        UNROLLED_FOR (int distance = 1; distance < 32; distance *= 2)
            end = max(end, __shfl_up_sync(~0u, end, distance));
        const i64 neighbour = __shfl_up_sync(~0u, end, 1), start = lane ? neighbour : rows_before;
        const u32 bad_lanes = __ballot_sync(~0u, given != end);
        if (fault && lane == __ffs(bad_lanes) - 1)
            report_bad_offset(fault, index, start, given, rows);
        fault = bad_lanes ? nullptr : fault;

        const u32 units = (u64)(end - start + unit_rows - 1) / unit_rows;
        u32 end_unit = units + (lane ? 0 : units_before);
        UNROLLED_FOR (int distance = 1; distance < 32; distance *= 2)
            if (const u32 earlier = __shfl_up_sync(~0u, end_unit, distance); lane >= distance)
                end_unit += earlier;
        visit(row_group{ index, start, end, end_unit - units, end_unit });
        rows_before = __shfl_sync(~0u, end, 31);
        units_before = __shfl_sync(~0u, end_unit, 31);
    }
}
#endif

/* Where a block works. A tile that no group needs ends before it starts. */
struct tile_place {
    strip corner;
    i64 end_row;
    bool has_terms;
};

/* Moves a tile whose rows are numbered by units to its group. For every warp of a block. */
template <int UNIT_ROWS>
INLINE tile_place place_tile(strip corner, const tensor_list &tensors, const tw_extents_argument &extents,
                             tw_fault_argument *fault) {
#if IS_GROUPED
    const u32 unit = corner.row / UNIT_ROWS;
    const bool reports = blockIdx.x == 0 && threadIdx.x < 32;
    row_group own = {};
    each_group(
        tensors, extents.batches, extents.rows, UNIT_ROWS, reports ? fault : nullptr,
        [&](row_group group) { own = group.first_unit <= unit && unit < group.end_unit ? group : own; });
    const int holder = __ffs(__ballot_sync(~0u, own.end_row > 0)) - 1;
    const i64 index = __shfl_sync(~0u, own.index, holder),
              row = __shfl_sync(~0u, own.first_row + (i64)(unit - own.first_unit) * UNIT_ROWS, holder);
    return { { min(index, extents.batches - 1), row, corner.column },
             __shfl_sync(~0u, own.end_row, holder),
             index < extents.batches };
#else
    return { corner, extents.rows, true };
#endif
}
