/* Products of any type, strides and alignment, without tensor cores. A block computes a TILE x TILE tile,
 * and each of its threads a WIDTH x WIDTH square of that. Every sum is taken in the order of k. */
#include "groups.cuh"
#include "strip_epilogue.cuh"

typedef wide<A_TYPE> sum_type;
constexpr int DEPTH = 16, SQUARES = TILE / WIDTH, FETCHES = TILE * DEPTH / THREADS;
static_assert(THREADS == SQUARES * SQUARES, "a thread for each square");

/* DEPTH steps of k for TILE rows of A or columns of B. The padding spreads a column over the banks. */
struct __align__(16) panel {
    sum_type at[DEPTH][TILE + WIDTH];
};

/* One operand of one tile. Neighbouring threads fetch along whichever axis has the smaller stride. */
template <class T> struct operand {
    const T *first;
    i64 stride, depth_stride, lines;
    sum_type fetched[FETCHES];

    __device__ void place_of(int fetch, int &line, int &k) const {
        const int index = fetch * THREADS + threadIdx.x;
        const bool along_depth = llabs(depth_stride) < llabs(stride);
        line = along_depth ? index / DEPTH : index % TILE;
        k = along_depth ? index % DEPTH : index / TILE;
    }

    __device__ void fetch(i64 start, i64 depth) {
        UNROLLED_FOR (int i = 0, line, k; i < FETCHES; i++) {
            place_of(i, line, k);
            fetched[i] = line < lines && start + k < depth
                             ? widen(first[line * stride + (start + k) * depth_stride])
                             : 0;
        }
    }

    __device__ void share(panel &to) const {
        UNROLLED_FOR (int i = 0, line, k; i < FETCHES; i++) {
            place_of(i, line, k);
            to.at[k][line] = fetched[i];
        }
    }
};

INLINE void accumulate(const panel &a, const panel &b, int row, int column, sum_type (&sums)[WIDTH][WIDTH]) {
    UNROLLED_FOR (int k = 0; k < DEPTH; k++) {
        const auto left = *(const packet<sum_type, WIDTH> *)&a.at[k][row];
        const auto right = *(const packet<sum_type, WIDTH> *)&b.at[k][column];
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            UNROLLED_FOR (int j = 0; j < WIDTH; j++)
                sums[i][j] = multiply_add(left.at[i], right.at[j], sums[i][j]);
    }
}

struct operands {
    operand<A_TYPE> a;
    operand<B_TYPE> b[PRODUCTS];

    __device__ void fetch(i64 start, i64 depth) {
        a.fetch(start, depth);
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            b[p].fetch(start, depth);
    }
};

INLINE void multiply(operands &of, i64 depth, int row, int column, sum_type (&sums)[PRODUCTS][WIDTH][WIDTH]) {
    __shared__ panel a, b[PRODUCTS];
    of.fetch(0, depth);
    for (i64 start = 0; start < depth; start += DEPTH) {
        __syncthreads();
        of.a.share(a);
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            of.b[p].share(b[p]);
        __syncthreads();
        of.fetch(start + DEPTH, depth);
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            accumulate(a, b[p], row, column, sums[p]);
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void KERNEL(
    const __grid_constant__ tw_extents_argument extents, const __grid_constant__ tensor_list tensors,
    const __grid_constant__ tw_depth_strides_argument depth_strides, tw_fault_argument *fault) {
    constexpr int b_tensors[] = { B_TENSORS };
    const i64 tile_rows = (extents.rows + TILE - 1) / TILE + (IS_GROUPED ? extents.batches : 0),
              tile_columns = (extents.columns + TILE - 1) / TILE;
    const int row = threadIdx.x / SQUARES * WIDTH, column = threadIdx.x % SQUARES * WIDTH;
    wait_for_earlier_kernels();
    for (i64 tile = blockIdx.x; tile < (IS_GROUPED ? 1 : extents.batches) * tile_rows * tile_columns;
         tile += gridDim.x) {
        const auto [corner, end_row, has_terms] =
            place_tile<TILE>({ tile / tile_columns / tile_rows, tile / tile_columns % tile_rows * TILE,
                               tile % tile_columns * TILE },
                             tensors, extents, fault);
        if (IS_GROUPED && end_row <= corner.row)
            return;
        const tw_tensor_argument &a = tensors.at[A_TENSOR];
        operands of;
        of.a = { start_of<A_TYPE>(a, extents, corner), a.row_stride, depth_strides.a, end_row - corner.row };
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++) {
            const tw_tensor_argument &b = tensors.at[b_tensors[p]];
            of.b[p] = { start_of<B_TYPE>(b, extents, corner), b.column_stride, depth_strides.b[p],
                        extents.columns - corner.column };
        }
        sum_type sums[PRODUCTS][WIDTH][WIDTH] = {};
        multiply(of, has_terms ? extents.depth : 0, row, column, sums);

        /* The rows take turns in sums[p][0], so that the epilogue is compiled once. */
        strip at = { corner.batch, corner.row + row, corner.column + column };
        at.count = (int)max(0LL, min(extents.columns - at.column, (i64)WIDTH));
#pragma unroll 1
        for (int turn = 0; turn < WIDTH && at.row < end_row; turn++, at.row++) {
            elements<WIDTH> e;
            UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
                UNROLLED_FOR (int j = 0; j < WIDTH; j++) {
                    e.sums[p][j] = sums[p][0][j];
                    UNROLLED_FOR (int i = 1; i < WIDTH; i++)
                        sums[p][i - 1][j] = sums[p][i][j];
                }
            finish_strip(tensors, extents, at, e);
        }
    }
}
