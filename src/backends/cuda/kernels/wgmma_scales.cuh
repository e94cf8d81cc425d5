/* The scales of one step's sums, for 8-bit operands that have a scale for each block of terms. */
#pragma once
#include "wgmma_block.cuh"

#if IS_SCALED
/* A thread's scales along one side of the tile: where each is at the first step. */
template <class T, int COUNT> struct side_scales {
    const T *first;
    u32 offsets[COUNT];

    template <class Line>
    __device__ side_scales(const block &b, const tw_scale_argument &scale, corner tile, int lines,
                           Line line_of) {
        const tw_tensor_argument &tensor = b.tensors.at[max(scale.tensor, 0)];
        first = scale.tensor < 0  ? (const T *)&scale.literal
                : scale.is_number ? (const T *)&tensor.i64
                                  : element_of<T>(tensor, tile, 0, 0);
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            offsets[i] = (u32)min(line_of(i), lines - 1) / scale.lines * scale.line_stride;
    }

    __device__ void fetch(const tw_scale_argument &scale, int step, T (&values)[COUNT]) const {
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            values[i] = first[(i32)(offsets[i] + (step >> scale.step_shift) * scale.depth_stride)];
    }
};

constexpr int COLUMN_SCALES = B_SCALE_VARIES ? MMA_N / 4 : 1;

struct step_scales {
    A_SCALE_TYPE rows[2 * BANDS];
    B_SCALE_TYPE columns[COLUMN_SCALES];

    __device__ f32 apply(int band, int i, f32 part, f32 sum) const {
        return fmaf(part,
                    widen(rows[2 * band + i / 2 % 2]) * widen(columns[(i / 4 * 2 + i % 2) % COLUMN_SCALES]),
                    sum);
    }
};

struct tile_scales {
    side_scales<A_SCALE_TYPE, 2 * BANDS> rows;
    side_scales<B_SCALE_TYPE, COLUMN_SCALES> columns;

    __device__ tile_scales(const block &b, corner tile, int member)
        : rows(b, b.schedule.scales[0], tile, b.schedule.rows,
               [&](int i) { return tile.y + (member * BANDS + i / 2) * 64 + row_held(2 * i); }),
          columns(b, b.schedule.scales[1], tile, b.schedule.columns,
                  [&](int i) { return tile.x + (B_SCALE_VARIES ? column_held(i / 2 * 4 + i % 2) : 0); }) {}

    __device__ step_scales fetch(const block &b, int step) const {
        step_scales fetched;
        rows.fetch(b.schedule.scales[0], step, fetched.rows);
        columns.fetch(b.schedule.scales[1], step, fetched.columns);
        return fetched;
    }
};
#else
struct step_scales {
    __device__ f32 apply(int, int, f32 part, f32 sum) const { return sum + part; }
};

struct tile_scales {
    __device__ tile_scales(const block &, corner, int) {}
    __device__ step_scales fetch(const block &, int) const { return {}; }
};
#endif
