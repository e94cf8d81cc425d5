/* A warp's arithmetic on tensor cores: WARP_M x WARP_N sums, in squares of 16. */
#pragma once
#include "mma_fragments.cuh"

typedef panel<A_TYPE, TILE_M, A_ALONG_K, true> a_panel;
typedef panel<B_TYPE, PRODUCTS * TILE_N, B_ALONG_K, false> b_panel;
typedef SUM_TYPE sum_type;
constexpr int TURN = 32 / sizeof(A_TYPE), MOST_BURSTS = 1;

struct warp_unit {
    static constexpr int ROWS = WARP_M / 16, COLUMNS = WARP_N / 16;
    struct fragments {
        fragment<a_panel::word> a[ROWS], b[COLUMNS];
    };

    u32 a_place, b_place;
    sum_type sums[ROWS][COLUMNS][2][4] = {};

    __device__ warp_unit(int row, int column, int k)
        : a_place(a_panel::lane_place(row, k)), b_place(b_panel::lane_place(column, k)) {}

    __device__ void load(fragments &f, u32 a, u32 b, int k) const {
        UNROLLED_FOR (int i = 0; i < ROWS; i++)
            f.a[i] = a_panel::load(a, a_place, 16 * i, k);
        UNROLLED_FOR (int j = 0; j < COLUMNS; j++)
            f.b[j] = b_panel::load(b, b_place, 16 * j, k);
    }

    /* To and fro, so that each instruction shares an operand with the one before it. */
    __device__ void multiply(const fragments &f) {
        UNROLLED_FOR (int half = 0; half <= WIDENS; half++)
            UNROLLED_FOR (int j = 0; j < 2 * COLUMNS; j++)
                UNROLLED_FOR (int turn = 0; turn < ROWS; turn++) {
                    const int i = j % 2 ? ROWS - 1 - turn : turn;
                    mma(sums[i][j / 2][j % 2], prepared<A_TYPE>(f.a[i], half),
                        prepared<B_TYPE>(f.b[j / 2], half).at[j % 2]);
                }
    }

    __device__ void put(sum_type *to, int row) const {
        const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
        UNROLLED_FOR (int i = 0; i < 2 * ROWS; i++)
            if (const int top = row + i / 2 * 16; is_in_round(top))
                UNROLLED_FOR (int j = 0; j < 2 * COLUMNS; j++) {
                    const sum_type *pair = &sums[i / 2][j / 2][j % 2][i % 2 * 2];
                    sum_type *first = to + (top + a_panel::line_of(g, i % 2)) * SUMS_PITCH + j / 2 * 16 +
                                      b_panel::line_of(2 * t, j % 2);
                    if constexpr (b_panel::BY_PAIRS)
                        first[0] = pair[0], first[2] = pair[1];
                    else
                        *(packet<sum_type, 2> *)first = { pair[0], pair[1] };
                }
    }
};
