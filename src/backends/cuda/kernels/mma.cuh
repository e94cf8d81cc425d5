/* Products on every generation from Turing on. A block takes one tile, and walks along k through a ring of
 * stages in shared memory. Each warp takes a part of the tile, and one of SLICES parts of every step.
 *
 * The file included before this one says how warps multiply: it defines the panels, `warp_unit`, the TURN of
 * terms that a warp takes at once, and the MOST_BURSTS in which a step's copies go out. */
#include "groups.cuh"
#include "strip_epilogue.cuh"
#if WINDOW_AXES
#include "mma_window.cuh"
#endif
#ifdef REDUCING_STAGES
#include "mma_rows.cuh"
#endif

constexpr int STAGE_BYTES = a_panel::BYTES + b_panel::BYTES, TURNS = STEP / SLICES / TURN;
constexpr int SLICE_SUMS = ROUND_ROWS * SUMS_PITCH;
constexpr int BURSTS = smaller(MOST_BURSTS, TURNS / 2), BURST_TURNS = TURNS / BURSTS;
static_assert(TURNS % 2 == 0, "two sets of fragments take turns");
static_assert(STAGES * STAGE_BYTES <= SHARED_BYTES && SLICES * SLICE_SUMS * sizeof(sum_type) <= SHARED_BYTES);

/* Tiles go down bands of a few rows, so that those that run together share their operands in L2. */
INLINE strip corner_of_tile(const tw_mma_argument &shape) {
    constexpr u32 BAND = 1024 / TILE_M;
    const u32 tiles = shape.tile_rows * shape.tile_columns, tile = blockIdx.x % tiles;
    const u32 top = tile / shape.tile_columns / BAND * BAND, height = min(BAND, shape.tile_rows - top);
    const u32 in_band = tile - top * shape.tile_columns;
    return { blockIdx.x / tiles, (i64)(top + in_band % height) * TILE_M, (i64)(in_band / height) * TILE_N };
}

/* Fills the ring, one step after another. */
struct feeder {
    const tw_mma_argument &shape;
#if WINDOW_AXES
    window_copier a = shape.window;
#else
    copier<a_panel, TILE_M> a;
#endif
    copier<b_panel, TILE_N> b[PRODUCTS];
    int terms_left;

    __device__ feeder(const tensor_list &tensors, const tw_extents_argument &extents,
                      const tw_mma_argument &of, const tile_place &tile)
        : shape(of), terms_left(tile.has_terms ? of.depth : 0) {
        const strip &corner = tile.corner;
        constexpr int b_tensors[] = { B_TENSORS };
        a.aim((const char *)matrix_in<STORED_A>(tensors.at[A_TENSOR], extents, corner.batch),
              shape.pitches[0], corner.row, tile.end_row, 0);
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            b[p].aim((const char *)matrix_in<STORED_B>(tensors.at[b_tensors[p]], extents, corner.batch),
                     shape.pitches[1 + p], corner.column, extents.columns, p * TILE_N);
    }

    template <class Action> __device__ void for_each(u32 stage, Action act) {
        act(a, stage);
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            act(b[p], stage + a_panel::BYTES);
    }

    __device__ void begin(u32 stage) {
        for_each(stage, [&](auto &operand, u32 panel) { operand.begin(panel, terms_left); });
    }

    __device__ void proceed(u32 stage, int part, int parts) {
        for_each(stage, [&](auto &operand, u32 panel) { operand.proceed(panel, terms_left, part, parts); });
    }

    __device__ void end(u32 stage) {
        for_each(stage, [&](auto &operand, u32 panel) { operand.end(panel, terms_left); });
        terms_left -= STEP;
        await_copies<STAGES - 2>();
    }
};

/* While a warp multiplies one turn's fragments it loads the next turn's, across the barrier too. */
INLINE void multiply(feeder &operands, warp_unit &unit) {
    u32 full = 0, empty = 0;
    int steps = parts_of(operands.terms_left, STEP);
#pragma unroll 1
    for (; empty < (STAGES - 1) * STAGE_BYTES; empty += STAGE_BYTES) {
        operands.begin(empty);
        operands.proceed(empty, 0, 1);
        operands.end(empty);
    }
    __syncthreads();
    warp_unit::fragments fragments[2];
    unit.load(fragments[0], full, full + a_panel::BYTES, 0);
#pragma unroll 1
    for (; steps > 0; steps--) {
        operands.begin(empty);
        UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
            if (turn == TURNS - 1) {
                operands.end(empty);
                __syncthreads();
                empty = full;
                full = full == (STAGES - 1) * STAGE_BYTES ? 0 : full + STAGE_BYTES;
            }
            unit.load(fragments[(turn + 1) % 2], full, full + a_panel::BYTES, (turn + 1) % TURNS * TURN);
            if (turn % BURST_TURNS == 0)
                operands.proceed(empty, turn / BURST_TURNS, BURSTS);
            unit.multiply(fragments[turn % 2]);
        }
    }
}

/* The epilogue's tensors at one batch, so that no strip has to look for it again. */
INLINE tensor_list matrices_of(const tensor_list &tensors, const tw_extents_argument &extents, i64 batch) {
    tensor_list matrices;
#define LOCATE(t, type, way)        \
    matrices.at[t] = tensors.at[t]; \
    if (way != AS_NUMBER)           \
        matrices.at[t].address = (char *)matrix_in<type>(tensors.at[t], extents, batch);
    EACH_LOAD(LOCATE)
    EACH_STORE(LOCATE)
    return matrices;
}

/* Asks for a residual's whole tile at once, so that strips do not wait for memory one after another. */
template <class T, int WAY>
INLINE void prefetch_tile(const tw_tensor_argument &matrix, const tw_extents_argument &extents, strip corner,
                          i64 end_row) {
    constexpr int LINE = 128 / sizeof(T), ACROSS = parts_of(TILE_N, LINE);
    const i64 column = corner.column + threadIdx.x % ACROSS * LINE, end = min(corner.row + TILE_M, end_row);
    const bool is_wanted = WAY == PACKED && matrix.row_stride != 0 && column < extents.columns;
#pragma unroll 1
    for (i64 row = corner.row + threadIdx.x / ACROSS; row < end && is_wanted; row += THREADS / ACROSS) {
        const T *line = (const T *)matrix.address + row * matrix.row_stride + column;
        asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
    }
}

/* Adds up the slices, in order. */
INLINE void read_sums(const sum_type *first, sum_type (&sums)[WIDTH]) {
    auto total = *(const packet<sum_type, WIDTH> *)first;
    UNROLLED_FOR (int slice = 1; slice < SLICES; slice++)
        add_packet(total, *(const packet<sum_type, WIDTH> *)(first + slice * SLICE_SUMS));
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        sums[i] = total.at[i];
}

/* Finishes the ROUND_ROWS rows whose sums are in shared memory. Neighbouring threads take neighbouring
 * strips, or the same strip of neighbouring rows if those are adjacent in the result. */
#ifdef REDUCING_STAGES
INLINE void finish_round(const tensor_list &matrices, const tw_extents_argument &extents, strip corner,
                         i64 end_row) {
    const int column = threadIdx.x % MEMBERS * WIDTH, rows = (int)min(end_row - corner.row, (i64)ROUND_ROWS);
    const int count = max(0, min((int)extents.columns - column, WIDTH));
#pragma unroll 1
    for (int top = 0; top < rows; top += THREADS / MEMBERS) {
        const int own = top + threadIdx.x / MEMBERS, row = min(own, rows - 1);
        elements<WIDTH> e = {};
        e.length = extents.columns;
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            read_sums((const sum_type *)shared + row * SUMS_PITCH + p * TILE_N + column, e.sums[p]);
        finish_row(matrices, { 0, corner.row + row, column, own < rows ? count : 0 }, e);
    }
}
#else
INLINE void finish_round(const tensor_list &matrices, const tw_extents_argument &extents, strip corner,
                         i64 end_row) {
    constexpr int ACROSS = smaller(TILE_N / WIDTH, THREADS), DOWN = THREADS / ACROSS;
    static_assert(ACROSS * WIDTH == TILE_N);
    const int top = HAS_ADJACENT_ROWS ? threadIdx.x % DOWN : threadIdx.x / ACROSS;
    const int column = (HAS_ADJACENT_ROWS ? threadIdx.x / DOWN : threadIdx.x % ACROSS) * WIDTH,
              rows = (int)min(end_row - corner.row, (i64)ROUND_ROWS);
    const int count = (int)min(extents.columns - corner.column - column, (i64)WIDTH);
#pragma unroll 1
    for (int row = top; row < rows && count > 0; row += DOWN) {
        elements<WIDTH> e;
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            read_sums((const sum_type *)shared + row * SUMS_PITCH + p * TILE_N + column, e.sums[p]);
        finish_strip(matrices, tw_extents_argument{}, { 0, corner.row + row, corner.column + column, count },
                     e);
    }
}
#endif

extern "C" __global__ __launch_bounds__(THREADS, RESIDENT) void KERNEL(
    const __grid_constant__ tw_extents_argument extents, const __grid_constant__ tensor_list tensors,
    const __grid_constant__ tw_mma_argument shape, tw_fault_argument *fault) {
    const int warp = threadIdx.x / 32, slice = warp / (WARPS_M * WARPS_N);
    const int row = warp % WARPS_M * WARP_M, column = warp / WARPS_M % WARPS_N * WARP_N;
    const tile_place tile = place_tile<TILE_M>(corner_of_tile(shape), tensors, extents, fault);
    const strip &corner = tile.corner;
    if (IS_GROUPED && tile.end_row <= corner.row)
        return;
    feeder operands(tensors, extents, shape, tile);
    warp_unit unit(row, column, slice * (STEP / SLICES));
    wait_for_earlier_kernels();
    multiply(operands, unit);

    const tensor_list matrices = matrices_of(tensors, extents, corner.batch);
#define PREFETCH(t, type, way) prefetch_tile<type, way>(matrices.at[t], extents, corner, tile.end_row);
    EACH_LOAD(PREFETCH)
#pragma unroll 1
    for (int top = 0; top < TILE_M; top += ROUND_ROWS) {
        __syncthreads();
        unit.put((sum_type *)shared + slice * SLICE_SUMS + column, row - top);
        __syncthreads();
        finish_round(matrices, extents, { 0, corner.row + top, corner.column }, tile.end_row);
    }
}
