/* Copies images into dense, channels-last pixels, with zeros after each group's channels and around each row.
 * The problem's rows are the new pixels. A thread makes UNIT elements of one, and neighbouring threads take
 * ROWS pixels, so that channels-first images are read in runs. */
#include "strided.cuh"

/* A pixel's channels are those of a column of taps, from the top down. */
INLINE packet<ELEMENT, UNIT> read_stack(const ELEMENT *column, i64 channel_stride,
                                        const tw_pad_argument &from, u32 output_row, u32 first) {
    const u32 top = output_row * from.row_stride - from.row_padding;
    u32 tap = first / from.channels, channel = first - tap * from.channels;
    packet<ELEMENT, UNIT> unit = {};
    UNROLLED_FOR (int i = 0; i < UNIT; i++) {
        const u32 row = top + tap * from.row_dilation;
        if (tap < from.stacked_rows && row < from.inputs[1])
            unit.at[i] = column[row * from.strides[1] + channel * channel_stride];
        if (++channel == from.channels)
            channel = 0, tap++;
    }
    return unit;
}

extern "C" __global__
__launch_bounds__(THREADS) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                       const __grid_constant__ tensor_list tensors,
                                       const __grid_constant__ tw_pad_argument from) {
    const u32 units = extents.columns / UNIT, thread = blockIdx.x * THREADS + threadIdx.x;
    const u32 band = thread / ROWS / units, column = (thread / ROWS - band * units) * UNIT;
    const u32 pixel = band * ROWS + thread % ROWS, group = column / from.padded_channels;
    const u32 channel = column - group * from.padded_channels;
    const tw_tensor_argument &source = tensors.at[1];
    i64 offset = STACKS ? 0 : (i64)(group * from.channels + channel) * source.column_stride;
    bool is_inside = true;
    u32 rest = pixel, output_row = 0;
    UNROLLED_FOR (int axis = 0; axis < 3; rest /= from.outputs[axis++]) {
        const u32 position = rest % from.outputs[axis] - (axis == 0 ? from.padding : 0);
        if (STACKS && axis == 1) {
            output_row = position;
        } else {
            is_inside &= position < from.inputs[axis];
            offset += position * from.strides[axis];
        }
    }
    offset += rest % from.images * from.image_stride + rest / from.images * from.outer_stride;
    wait_for_earlier_kernels();
    if (pixel >= extents.rows)
        return;
    packet<ELEMENT, UNIT> unit = {};
    if (STACKS && is_inside)
        unit = read_stack((const ELEMENT *)source.address + offset, source.column_stride, from, output_row,
                          column);
    UNROLLED_FOR (int i = 0; i < UNIT; i++)
        if (!STACKS && is_inside && channel + i < from.channels)
            unit.at[i] = ((const ELEMENT *)source.address)[offset + i * source.column_stride];
    ((packet<ELEMENT, UNIT> *)tensors.at[0].address)[(i64)pixel * units + column / UNIT] = unit;
}
