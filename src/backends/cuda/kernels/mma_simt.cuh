/* A warp's arithmetic without tensor cores: each lane keeps a block of sums, and adds one outer product to
 * it for each k. */
#pragma once
#include "mma_copy.cuh"

typedef f32 sum_type;
constexpr int TURN = 1, MOST_BURSTS = 4; /* so many small copies at once would stall the arithmetic */

/* Lines are adjacent here, whatever they were in global memory: a lane's values for one k then lie in
 * neighbouring registers, and so in both register banks. The padding spreads a line over the memory banks. */
template <class T, int LINES, bool IS_ALONG_K> struct panel {
    typedef T element;
    static constexpr bool ALONG_K = IS_ALONG_K;
    static constexpr int PIECE = ALONG_K ? 1 : 16 / sizeof(T), PITCH = LINES * sizeof(T) + 16;
    static constexpr int BYTES = STEP * PITCH;

    static __device__ u32 place(int line, int k) { return k * PITCH + line * sizeof(T); }
    static __device__ u32 moved(u32 from, int lines, int terms) { return from + place(lines, terms); }
};

typedef panel<A_TYPE, TILE_M, A_ALONG_K> a_panel;
typedef panel<B_TYPE, PRODUCTS * TILE_N, B_ALONG_K> b_panel;

/* Lanes form 4 rows of 8, and each takes squares of 4 x 4 sums that are 16 rows and 32 columns apart. */
struct warp_unit {
    static constexpr int ROWS = WARP_M / 4, COLUMNS = WARP_N / 8;
    struct fragments {
        packet<A_TYPE, 4> a[ROWS / 4];
        packet<B_TYPE, 4> b[COLUMNS / 4];
    };

    u32 a_place, b_place;
    f32 sums[ROWS][COLUMNS] = {};

    /* A 16-byte load takes half the time if lanes 1 apart, or 2 apart, share their address. */
    static __device__ int lane_row() { return 4 * (threadIdx.x % 2 + threadIdx.x / 16 % 2 * 2); }
    static __device__ int lane_column() { return 4 * (threadIdx.x / 2 % 8); }

    __device__ warp_unit(int row, int column, int k)
        : a_place(a_panel::place(row + lane_row(), k)), b_place(b_panel::place(column + lane_column(), k)) {}

    __device__ void load(fragments &f, u32 a, u32 b, int k) const {
        UNROLLED_FOR (int i = 0; i < ROWS / 4; i++)
            f.a[i] = load_shared<packet<A_TYPE, 4>>(a + a_panel::moved(a_place, 16 * i, k));
        UNROLLED_FOR (int j = 0; j < COLUMNS / 4; j++)
            f.b[j] = load_shared<packet<B_TYPE, 4>>(b + b_panel::moved(b_place, 32 * j, k));
    }

    /* To and fro, so that each multiplication shares an operand with the one before it. */
    __device__ void multiply(const fragments &f) {
        UNROLLED_FOR (int i = 0; i < ROWS; i++)
            UNROLLED_FOR (int turn = 0; turn < COLUMNS; turn++) {
                const int j = i % 2 ? COLUMNS - 1 - turn : turn;
                sums[i][j] = fmaf(widen(f.a[i / 4].at[i % 4]), widen(f.b[j / 4].at[j % 4]), sums[i][j]);
            }
    }

    /* Adding zero frees each sum from the register, and so the bank, that the wide store would dictate. It
     * also gives a zero one sign, however many terms of padding followed it. */
    __device__ void put(f32 *to, int row) const {
        to += (row + lane_row()) * SUMS_PITCH + lane_column();
        UNROLLED_FOR (int i = 0; i < ROWS; i++)
            UNROLLED_FOR (int j = 0; j < COLUMNS; j += 4) {
                packet<f32, 4> four;
                UNROLLED_FOR (int n = 0; n < 4; n++)
                    four.at[n] = sums[i][j + n] + 0.0f;
                if (is_in_round(row + i / 4 * 16))
                    *(packet<f32, 4> *)&to[(i / 4 * 16 + i % 4) * SUMS_PITCH + 8 * j] = four;
            }
    }
};
