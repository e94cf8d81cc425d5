/* Convolution on the ordinary cores. A thread keeps the sums of TILE_Y x TILE_X pixels in registers, for a
 * strip of output channels: FILTERS from each of GROUPS groups. It shares nothing with its neighbours but L1.
 *
 * Every sum is taken in the order of: tap along z, CHANNELS channels at a time, tap along y, channel among
 * those, tap along x. So of all the parameters, only CHANNELS can change a result's bits. */
#include "direct_row.cuh"
#include "layer_arguments.cuh"
#include "layer_epilogue.cuh"

#define ROLLED_FOR(...) _Pragma("unroll 1") for (__VA_ARGS__)

/* The input that a tile reads along one axis, in one step. If the taps are unrolled, neighbouring outputs
 * share places. If not, TAPS is 1, and each output has a place of its own. */
template <int TILE, int TAPS, int STRIDE, int DILATION> struct patch_axis {
    static constexpr int PLACES = (TILE - 1) * STRIDE + (TAPS - 1) * DILATION + 1;
    const tw_axis_argument &axis;
    INDEX output, tap;

    __device__ INDEX position(int place) const {
        return output * (INDEX)axis.stride - (INDEX)axis.padding + tap * (INDEX)axis.dilation +
               place * (TAPS > 1 ? 1 : (INDEX)axis.stride);
    }
    __device__ bool is_inside(int place) const { return (UNSIGNED_INDEX)position(place) < (INDEX)axis.input; }
    __device__ INDEX in_input(int place) const { return position(place) * (INDEX)axis.input_stride; }
    __device__ INDEX in_filter(int unrolled) const { return (tap + unrolled) * (INDEX)axis.filter_stride; }
    __device__ bool has_step() const { return tap < (TAPS > 1 ? 1 : (INDEX)axis.taps); }
};

typedef patch_axis<TILE_Y, TAPS_Y, STRIDE_Y, DILATION_Y> y_axis;
typedef patch_axis<TILE_X, TAPS_X, STRIDE_X, DILATION_X> x_axis;
struct patch {
    patch_axis<1, 1, 1, 1> z;
    y_axis y;
    x_axis x;
};

/* Padding is multiplied like any zero, so that an infinite weight makes it NaN. */
INLINE void add_patch(const INPUT_TYPE *input, const FILTER_TYPE *filter, const patch &at,
                      INDEX filter_channel_stride, sum_type (&sums)[PIXELS][WIDTH]) {
    UNROLLED_FOR (int place = 0; place < y_axis::PLACES; place++) {
        pixel row[x_axis::PLACES] = {};
        const bool is_inside = (IS_ONE_STEP || at.z.is_inside(0)) & at.y.is_inside(place);
        const INDEX start = at.y.in_input(place);
        UNROLLED_FOR (int x = 0; x < x_axis::PLACES; x++) {
            const INPUT_TYPE *address = HAS_ADJACENT_PLACES ? input + (start + at.x.position(0)) + x
                                                            : input + (start + at.x.in_input(x));
            if (is_inside & at.x.is_inside(x))
                row[x].load(address);
        }
        UNROLLED_FOR (int y = 0; y < TILE_Y; y++)
            if (const int reach = place - y * STRIDE_Y, tap = reach / DILATION_Y;
                reach >= 0 && reach % DILATION_Y == 0 && tap < TAPS_Y)
                add_row(row, filter + (at.y.in_filter(tap) + at.x.in_filter(0)), filter_channel_stride,
                        at.x.axis.filter_stride, sums + y * TILE_X);
    }
}

INLINE void add_each_step(const INPUT_TYPE *input, const FILTER_TYPE *filter, patch at,
                          const tw_direct_argument &layer, sum_type (&sums)[PIXELS][WIDTH]) {
    const INDEX input_stride = layer.input_channel_stride, filter_stride = layer.filter_channel_stride;
    ROLLED_FOR (at.z.tap = 0; at.z.has_step(); at.z.tap++)
        ROLLED_FOR (INDEX channel = 0; channel < (INDEX)layer.channels; channel += CHANNELS)
            ROLLED_FOR (at.y.tap = 0; at.y.has_step(); at.y.tap++)
                ROLLED_FOR (at.x.tap = 0; at.x.has_step(); at.x.tap++)
                    add_patch(input + (at.z.in_input(0) + channel * input_stride),
                              filter + (at.z.in_filter(0) + channel * filter_stride), at, filter_stride,
                              sums);
}

INLINE INDEX divide(UNSIGNED_INDEX n, const tw_divisor_argument &by) {
    return same<INDEX, i64> ? n / by.value : quotient(n, by);
}

INLINE INDEX take_digit(INDEX &number, const tw_divisor_argument &base) {
    const INDEX whole = number;
    number = divide(whole, base);
    return whole - number * (INDEX)base.value;
}

extern "C" __global__
__launch_bounds__(THREADS, BLOCKS_PER_CORE) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                                        const __grid_constant__ tensor_list tensors,
                                                        const __grid_constant__ tw_direct_argument layer) {
    INDEX number = (INDEX)blockIdx.x * THREADS + threadIdx.x;
    const bool has_tile = number < (INDEX)layer.threads;
    const INDEX inner = take_digit(number, layer.inner_strips);
    const INDEX x = take_digit(number, layer.tiles_x) * TILE_X,
                y = take_digit(number, layer.tiles_y) * TILE_Y;
    const INDEX z = take_digit(number, layer.planes), outer = take_digit(number, layer.outer_strips);
    const INDEX channel = (outer * (INDEX)layer.inner_strips.value + inner) * WIDTH;
    const INDEX height = layer.y.output, width = layer.x.output;
    const tile own = { number, (z * height + y) * width + x, channel, width, height - y, width - x };
    const auto *input =
        element_of<INPUT_TYPE>(tensors.at[INPUT], own.image, 0, divide(channel, layer.filters));
    const auto *filter = element_of<FILTER_TYPE>(tensors.at[FILTER], 0, 0, channel);

    wait_for_earlier_kernels();
    if (!has_tile)
        return;
    sum_type sums[PIXELS][WIDTH] = {};
    const patch at = { { layer.z, z }, { layer.y, y }, { layer.x, x } };
    if constexpr (IS_ONE_STEP)
        add_patch(input, filter, at, layer.filter_channel_stride, sums);
    else
        add_each_step(input, filter, at, layer, sums);
    finish_tile(tensors, own, sums);
}
