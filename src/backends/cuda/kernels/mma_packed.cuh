/* A warp's arithmetic for 16-bit activations against packed weights. The operands trade places: the weights,
 * which are B, are decoded in registers straight into the instruction's A. */
#pragma once
#include "mma_fragments.cuh"
#include "packed.cuh"

typedef f32 sum_type;
constexpr int TURN = 16, MOST_BURSTS = 2;
constexpr int BLOCK_LINES = 64, BLOCK_TERMS = 128;
static_assert(STEP == SLICES * BLOCK_TERMS, "a block for each slice");

typedef panel<A_TYPE, TILE_M, A_ALONG_K, false> a_panel;

/* For each band of 64 lines, its blocks in the order of k. */
struct b_panel {
    static constexpr int BAND_BYTES = SLICES * sizeof(packed_block);
    static constexpr int BYTES = parts_of(PRODUCTS * TILE_N / BLOCK_LINES * BAND_BYTES, 128) * 128;
};

/* A band's blocks are adjacent in global memory too, and every band is whole. Blocks past the depth become
 * zeros, and so decode to zeros. */
template <int LINES> struct copier<b_panel, LINES> {
    static constexpr int BANDS = LINES / BLOCK_LINES, SWEEP_BYTES = 16 * THREADS;
    static constexpr int SWEEPS = parts_of(b_panel::BAND_BYTES, SWEEP_BYTES), PIECES = BANDS * SWEEPS;

    const char *from;
    int pitch;
    u32 place;
    packet<u32, 4> held[PIECES];

    __device__ void aim(const char *matrix, int band_pitch, i64 first, i64 count, int line) {
        pitch = band_pitch;
        from = matrix + first / BLOCK_LINES * pitch + 16 * threadIdx.x;
        place = line / BLOCK_LINES * b_panel::BAND_BYTES + 16 * threadIdx.x;
    }

    __device__ const char *source(int piece) const {
        return run_at(from, piece / SWEEPS, pitch) + piece % SWEEPS * SWEEP_BYTES;
    }

    __device__ u32 destination(int piece) const {
        return place + piece / SWEEPS * b_panel::BAND_BYTES + piece % SWEEPS * SWEEP_BYTES;
    }

    static __device__ bool is_within(int piece, int blocks) {
        return piece % SWEEPS * SWEEP_BYTES + 16 * (threadIdx.x % THREADS) < blocks * sizeof(packed_block);
    }

    static __device__ bool is_whole(int piece, int terms_left) {
        return terms_left > STEP - BLOCK_TERMS && is_within(piece, SLICES);
    }

    __device__ void begin(u32 panel, int terms_left) const {
        if (terms_left > STEP - BLOCK_TERMS || terms_left <= 0)
            return;
#pragma unroll 1
        for (int piece = 0; piece < PIECES; piece++)
            if (is_within(piece, SLICES))
                copy_partly<u32, 4>(panel + destination(piece), source(piece),
                                    is_within(piece, parts_of(terms_left, BLOCK_TERMS)) ? 4 : 0);
    }

    __device__ void proceed(u32 panel, int terms_left, int part, int parts) {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            if (is_due(piece, PIECES, part, parts))
                start_copy(is_whole(piece, terms_left), panel + destination(piece), source(piece),
                           held[piece]);
    }

    __device__ void end(u32 panel, int terms_left) {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            end_copy(is_whole(piece, terms_left), panel + destination(piece), held[piece]);
        from += b_panel::BAND_BYTES;
    }
};

struct warp_unit {
    static constexpr int ROWS = WARP_M / 16, COLUMNS = WARP_N / 16;
    struct fragments {
        fragment<u32> a[ROWS], b[COLUMNS];
    };

    u32 a_place, b_place;
    int thread; /* of the block's 128, whose pairs are this lane's first */
    u32 decoded[COLUMNS][4][4];
    f32 sums[2 * ROWS][COLUMNS][4] = {};

    __device__ warp_unit(int row, int column, int k)
        : a_place(a_panel::lane_place(row, k)),
          b_place(column / BLOCK_LINES * b_panel::BAND_BYTES + k / BLOCK_TERMS * sizeof(packed_block)),
          thread(column % BLOCK_LINES / 16 * 32 + threadIdx.x % 32) {}

    __device__ void load(fragments &f, u32 a, u32 b, int k) {
        UNROLLED_FOR (int i = 0; i < ROWS; i++)
            f.a[i] = a_panel::load(a, a_place, 16 * i, k);
        UNROLLED_FOR (int j = 0; j < COLUMNS; j++) {
            if (k % 64 == 0)
                decode_slices(shared_at<packed_block>(b + b_place), thread + 32 * j, k / 64, decoded[j]);
            UNROLLED_FOR (int pair = 0; pair < 4; pair++)
                f.b[j].at[pair % 2][pair / 2] = decoded[j][k / TURN % 4][pair];
        }
    }

    __device__ void multiply(const fragments &f) {
        UNROLLED_FOR (int j = 0; j < COLUMNS; j++)
            UNROLLED_FOR (int i = 0; i < 2 * ROWS; i++)
                mma(sums[i][j], f.b[j], f.a[i / 2].at[i % 2]);
    }

    __device__ void put(f32 *to, int row) const {
        to += (row + (int)threadIdx.x % 4 * 2) * SUMS_PITCH + (int)threadIdx.x % 32 / 4;
        UNROLLED_FOR (int i = 0; i < 2 * ROWS; i++)
            if (is_in_round(row + i / 2 * 16))
                UNROLLED_FOR (int j = 0; j < COLUMNS; j++)
                    UNROLLED_FOR (int n = 0; n < 4; n++)
                        to[(8 * i + n % 2) * SUMS_PITCH + 16 * j + n / 2 * 8] = sums[i][j][n];
    }
};
