/* The scales of each step's sums, for 8-bit operands that have a scale for each block of terms. */
#pragma once
#include "wgmma_block.cuh"

#if IS_SCALED
/* A thread's scales along one side of the tile. Four lanes, SPACING apart, need the same ones, so each
 * fetches those of one step in four, and well ahead. */
template <class T, int COUNT, int SPACING> struct side_scales {
    const tw_scale_argument &scale;
    const T *first;
    u32 offsets[COUNT];
    T coming[COUNT];
    f32 held[COUNT];

    template <class Line>
    __device__ side_scales(const block &b, int side, corner tile, int lines, Line line_of)
        : scale(b.schedule.scales[side]) {
        const tw_tensor_argument &tensor = b.tensors.at[max(scale.tensor, 0)];
        first = scale.tensor < 0  ? (const T *)&scale.literal
                : scale.is_number ? (const T *)&tensor.i64
                                  : element_of<T>(tensor, tile, 0, 0);
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            offsets[i] = (u32)min(line_of(i), lines - 1) / scale.lines * scale.line_stride;
    }

    __device__ void fetch(step_range steps, int from) {
        const int step = steps.first + min(from + (int)threadIdx.x / SPACING % 4, steps.count - 1) * SLICES;
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            coming[i] = first[(i32)(offsets[i] + (step >> scale.step_shift) * scale.depth_stride)];
    }

    __device__ void advance(step_range steps, int step, f32 (&values)[COUNT]) {
        if (step % 4 == 0) {
            UNROLLED_FOR (int i = 0; i < COUNT; i++)
                held[i] = widen(coming[i]);
            fetch(steps, step + 4);
        }
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            values[i] = __shfl_sync(~0u, held[i], threadIdx.x & ~(3 * SPACING) | step % 4 * SPACING);
    }
};

constexpr int COLUMN_SCALES = B_SCALE_VARIES ? MMA_N / 4 : 1;

struct step_scales {
    f32 rows[2 * BANDS], columns[COLUMN_SCALES];

    __device__ f32 apply(int band, int i, f32 part, f32 sum) const {
        return fmaf(part, rows[2 * band + i / 2 % 2] * columns[(i / 4 * 2 + i % 2) % COLUMN_SCALES], sum);
    }
};

struct tile_scales {
    side_scales<A_SCALE_TYPE, 2 * BANDS, 1> rows;
    side_scales<B_SCALE_TYPE, COLUMN_SCALES, 4> columns;

    __device__ tile_scales(const block &b, corner tile, int member, step_range steps)
        : rows(b, 0, tile, b.schedule.rows,
               [&](int i) { return tile.y + (member * BANDS + i / 2) * 64 + row_held(2 * i); }),
          columns(b, 1, tile, b.schedule.columns,
                  [&](int i) { return tile.x + (B_SCALE_VARIES ? column_held(i / 2 * 4 + i % 2) : 0); }) {
        rows.fetch(steps, 0);
        columns.fetch(steps, 0);
    }

    /* For each of the steps in turn. */
    __device__ step_scales advance(step_range steps, int step) {
        step_scales scales;
        rows.advance(steps, step, scales.rows);
        columns.advance(steps, step, scales.columns);
        return scales;
    }
};
#else
struct step_scales {
    __device__ f32 apply(int, int, f32 part, f32 sum) const { return sum + part; }
};

struct tile_scales {
    __device__ tile_scales(const block &, corner, int, step_range) {}
    __device__ step_scales advance(step_range, int) { return {}; }
};
#endif
