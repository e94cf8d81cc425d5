/* Copies images into dense, channels-last pixels, with zeros after each group's channels and around each row.
 * The problem's rows are the new pixels. A thread makes UNIT elements of one, and neighbouring threads take
 * ROWS pixels, so that channels-first images are read in runs. */
#include "strided.cuh"

extern "C" __global__
__launch_bounds__(THREADS) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                       const __grid_constant__ tensor_list tensors,
                                       const __grid_constant__ tw_pad_argument from) {
    const u32 units = extents.columns / UNIT, thread = blockIdx.x * THREADS + threadIdx.x;
    const u32 band = thread / ROWS / units, column = (thread / ROWS - band * units) * UNIT;
    const u32 pixel = band * ROWS + thread % ROWS, group = column / from.padded_channels;
    const u32 channel = column - group * from.padded_channels;
    const tw_tensor_argument &source = tensors.at[1];
    i64 offset = (i64)(group * from.channels + channel) * source.column_stride;
    bool is_inside = true;
    u32 rest = pixel;
    UNROLLED_FOR (int axis = 0; axis < 3; rest /= from.outputs[axis++]) {
        const u32 position = rest % from.outputs[axis] - (axis == 0 ? from.padding : 0);
        is_inside &= position < from.inputs[axis];
        offset += position * from.strides[axis];
    }
    offset += rest % from.images * from.image_stride + rest / from.images * from.outer_stride;
    wait_for_earlier_kernels();
    if (pixel >= extents.rows)
        return;
    packet<ELEMENT, UNIT> unit = {};
    UNROLLED_FOR (int i = 0; i < UNIT; i++)
        if (is_inside && channel + i < from.channels)
            unit.at[i] = ((const ELEMENT *)source.address)[offset + i * source.column_stride];
    ((packet<ELEMENT, UNIT> *)tensors.at[0].address)[(i64)pixel * units + column / UNIT] = unit;
}
