/* Convolutions of a few channels, on tensor cores. A block keeps a band of FILTERS filters in shared memory,
 * and takes one rectangle of pixels after another. It copies the patch of input under that once, and each
 * lane reads its part of a window straight from the patch.
 *
 * Terms move in cells: 8 bytes of one pixel's channels. An instruction takes four, one from each lane of a
 * quad, whichever taps they belong to. Its rows are filters and its columns pixels, both dealt out so that a
 * lane's sums are a tile of neighbouring pixels by WIDTH neighbouring filters. */
#include "layer_arguments.cuh"
#include "layer_epilogue.cuh"
#include "mma_instruction.cuh"

typedef packet<u32, 2> cell;
typedef packet<u32, 4> cell_pair; /* of two filters, in the order of the instruction's registers */

constexpr int CELL = sizeof(cell) / sizeof(INPUT_TYPE), PIXEL_CELLS = parts_of(CHANNELS, CELL);
constexpr int WINDOW_CELLS = TAPS_Y * TAPS_X * PIXEL_CELLS, STEPS = parts_of(WINDOW_CELLS, 4);
constexpr int PATCH_Y = (BLOCK_Y - 1) * STRIDE_Y + (TAPS_Y - 1) * DILATION_Y + 1;
constexpr int PATCH_X = (BLOCK_X - 1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1;
constexpr int FILTERS = 8 * WIDTH, PAIRS = WIDTH / 2;

struct shared_memory {
    cell_pair weights[STEPS][PAIRS][32]; /* by lane */
    cell patch[PATCH_Y * PATCH_X * PIXEL_CELLS];
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES);

struct position {
    int y, x;
};

INLINE position tap_of(u32 number) {
    return { (int)(number / PIXEL_CELLS / TAPS_X), (int)(number / PIXEL_CELLS % TAPS_X) };
}

/* The corner of the tile that one lane of each of this warp's quads has. Even and odd lanes take different
 * rows, which lie in different banks. */
INLINE position tile_of(u32 lane) {
    const int warp = threadIdx.x / 32, odd = lane % 2, late = lane / 2;
    return BLOCK_Y == 1 ? position{ 0, (4 * warp + 2 * late + odd) * TILE_X }
                        : position{ (2 * warp + odd) * TILE_Y, late * TILE_X };
}

/* Filling shared memory */

/* What does not exist is read from the tensor's start and dropped, since a branch would wait for its loads.
 */
template <class T>
INLINE cell read_cell(const T *start, int offset, int channel_stride, u32 number, bool exists) {
    packet<T, CELL> channels = {};
    UNROLLED_FOR (int i = 0; i < smaller(CELL, CHANNELS); i++) {
        const int channel = number % PIXEL_CELLS * CELL + i;
        const T value = start[(exists ? offset : 0) + min(channel, CHANNELS - 1) * channel_stride];
        channels.at[i] = channel < CHANNELS ? value : T{};
    }
    cell got;
    memcpy(&got, &channels, sizeof got);
    return { exists ? rounded<T>(got.at[0]) : 0, exists ? rounded<T>(got.at[1]) : 0 };
}

/* A thread reads several items before it writes any, so that their latencies overlap. */
template <int COUNT, class Item, class Read> INLINE void fill(Item *to, Read read) {
    constexpr int SHARE = parts_of(COUNT, THREADS), MOST = 112 / sizeof(Item);
    constexpr int AT_ONCE = parts_of(SHARE, parts_of(SHARE, MOST));
#pragma unroll 1
    for (u32 first = threadIdx.x; first < COUNT; first += AT_ONCE * THREADS) {
        Item held[AT_ONCE];
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            held[i] = read(first + i * THREADS);
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            if (first + i * THREADS < COUNT)
                to[first + i * THREADS] = held[i];
    }
}

INLINE void fill_weights(shared_memory &shared, const tw_tensor_argument &filters,
                         const tw_stem_argument &layer, int first_filter, int filter_count) {
    fill<STEPS * PAIRS * 32>(shared.weights[0][0], [&](u32 slot) {
        const int filter = first_filter + slot / 4 % 8 * WIDTH + slot / 32 % PAIRS * 2;
        const u32 number = slot / 32 / PAIRS * 4 + slot % 4;
        const position tap = tap_of(number);
        const int offset = tap.y * (int)layer.y.filter_stride + tap.x * (int)layer.x.filter_stride;
        cell of[2];
        UNROLLED_FOR (int i = 0; i < 2; i++)
            of[i] = read_cell((const FILTER_TYPE *)filters.address,
                              (filter + i) * (int)filters.column_stride + offset, layer.filter_channel_stride,
                              number, filter < filter_count && number < WINDOW_CELLS);
        return cell_pair{ of[0].at[0], of[1].at[0], of[0].at[1], of[1].at[1] };
    });
}

INLINE void fill_patch(shared_memory &shared, const INPUT_TYPE *image, const tw_stem_argument &layer,
                       position corner) {
    const int top = corner.y * STRIDE_Y - (int)layer.y.padding,
              left = corner.x * STRIDE_X - (int)layer.x.padding;
    fill<PATCH_Y * PATCH_X * PIXEL_CELLS>(shared.patch, [&](u32 number) {
        const u32 y = top + number / PIXEL_CELLS / PATCH_X, x = left + number / PIXEL_CELLS % PATCH_X;
        return read_cell(image, y * (u32)layer.y.input_stride + x * (u32)layer.x.input_stride,
                         layer.input_channel_stride, number,
                         y < (u32)layer.y.input && x < (u32)layer.x.input);
    });
}

/* Multiplying */

INLINE int place_in_patch(int y, int x) { return (y * PATCH_X + x) * PIXEL_CELLS; }

/* Each instruction gives a lane two pixels by two filters. A quad loads one column, and so serves the tile of
 * the lane that will have that column's sums. */
INLINE void multiply(const shared_memory &shared, SUM_TYPE (&sums)[PIXELS][WIDTH]) {
    const u32 lane = threadIdx.x % 32, column = lane / 4;
    const position served = tile_of(column / 2);
    const cell *window =
        shared.patch + place_in_patch(served.y * STRIDE_Y, (served.x + column % 2) * STRIDE_X);
    UNROLLED_FOR (int step = 0; step < STEPS; step++) {
        const u32 number = 4 * step + lane % 4;
        const position tap = tap_of(number);
        const cell *term =
            window + place_in_patch(tap.y * DILATION_Y, tap.x * DILATION_X) + number % PIXEL_CELLS;
        cell inputs[PIXELS / 2];
        UNROLLED_FOR (int p = 0; p < PIXELS; p += 2)
            inputs[p / 2] = number < WINDOW_CELLS
                                ? term[place_in_patch(p / TILE_X * STRIDE_Y, p % TILE_X * STRIDE_X)]
                                : cell{};
        UNROLLED_FOR (int f = 0; f < WIDTH; f += 2) {
            const cell_pair w = shared.weights[step][f / 2][lane];
            UNROLLED_FOR (int p = 0; p < PIXELS; p += 2) {
                SUM_TYPE d[] = { sums[p][f], sums[p + 1][f], sums[p][f + 1], sums[p + 1][f + 1] };
                mma(d, fragment<u32>{ w.at[0], w.at[2], w.at[1], w.at[3] }, inputs[p / 2].at);
                sums[p][f] = d[0], sums[p + 1][f] = d[1], sums[p][f + 1] = d[2], sums[p + 1][f + 1] = d[3];
            }
        }
    }
}

extern "C" __global__
__launch_bounds__(THREADS, RESIDENT) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                                 const __grid_constant__ tensor_list tensors,
                                                 const __grid_constant__ tw_stem_argument layer) {
    extern __shared__ shared_memory shared[];
    const int band = blockIdx.x / layer.blocks_per_band * FILTERS,
              filter = band + threadIdx.x % 32 / 4 * WIDTH;
    const int height = layer.y.output, width = layer.x.output;
    const position own = tile_of(threadIdx.x % 4);
    wait_for_earlier_kernels();
    fill_weights(*shared, tensors.at[FILTER], layer, band, extents.columns);
    for (u32 turn = blockIdx.x % layer.blocks_per_band; turn < layer.rectangles;
         turn += layer.blocks_per_band) {
        const u32 line = quotient(turn, layer.across), image = quotient(line, layer.down);
        const position corner = { (int)(line - image * layer.down.value) * BLOCK_Y,
                                  (int)(turn - line * layer.across.value) * BLOCK_X };
        fill_patch(*shared, element_of<INPUT_TYPE>(tensors.at[INPUT], image, 0, 0), layer, corner);
        __syncthreads();
        SUM_TYPE sums[PIXELS][WIDTH] = {};
        multiply(*shared, sums);
        __syncthreads();
        const int y = corner.y + own.y, x = corner.x + own.x;
        if (y < height && x < width && filter < (int)extents.columns)
            finish_tile(tensors, { (int)image, y * width + x, filter, width, height - y, width - x }, sums);
    }
}
