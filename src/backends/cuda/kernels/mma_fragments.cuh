/* Panels in shared memory as the tensor cores need them, and the loads of their fragments. */
#pragma once
#include "mma_copy.cuh"
#include "mma_instruction.cuh"

template <class T> struct word_of {
    typedef u32 type;
};
template <> struct word_of<f64> {
    typedef f64 type;
};

/* Four matrices of 8 rows of 16 bytes. Each lane names one row. */
template <bool TRANSPOSES> INLINE void load_matrices(u32 row, u32 &m0, u32 &m1, u32 &m2, u32 &m3) {
    if constexpr (TRANSPOSES)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
                     : "r"(shared_address(row)));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
                     : "r"(shared_address(row)));
}

/* Runs lie as they did in global memory, but their 16-byte pieces trade places, so that the runs that one
 * load reads are in different banks. IS_A orders a fragment's registers as the instruction wants them. */
template <class T, int LINES, bool IS_ALONG_K, bool IS_A> struct panel {
    typedef T element;
    typedef typename word_of<T>::type word;
    static constexpr bool ALONG_K = IS_ALONG_K;
    static constexpr int SIZE = sizeof(T), PIECE = 16 / SIZE, BYTES = LINES * STEP * SIZE;
    static constexpr int PITCH = (ALONG_K ? STEP : LINES) * SIZE, HALF = 4 * sizeof(word) / SIZE;
    /* ldmatrix moves 16-bit units. It cannot transpose wider ones, and transposes bytes in pairs. */
    static constexpr bool BY_WORDS = SIZE == 8 || (SIZE == 4 && !ALONG_K), BY_PAIRS = SIZE == 1 && !ALONG_K;

    static __device__ u32 place(int line, int k) {
        const u32 run = ALONG_K ? line : k, byte = (ALONG_K ? k : line) * SIZE;
        const u32 rank = BY_WORDS ? run % 4 * 2 : BY_PAIRS ? run % 2 + run / 4 % 4 * 2 : run % 8;
        return (run * PITCH + byte) ^ (rank * smaller(PITCH, 128) / 128 * 16);
    }

    /* The move's bits must be clear in the line and term that it starts from. Most of it is then a constant.
     */
    static __device__ u32 moved(u32 from, int lines, int terms) {
        const u32 move = place(lines, terms);
        return (from ^ (move & 0x70)) + (move & ~0x70);
    }

    /* What this lane names, to load the fragment that starts here. */
    static __device__ u32 lane_place(int line, int k) {
        const int lane = threadIdx.x % 32, row = lane % 8, odd = lane / 8 % 2, late = lane / 16;
        const int i = IS_A ? odd : late, h = IS_A ? late : odd;
        if constexpr (BY_WORDS)
            return place(line + lane / 4, k + lane % 4);
        else if constexpr (BY_PAIRS)
            return place(line, k + HALF * h + row / 2 * 4 + 2 * i + row % 2);
        else
            return ALONG_K ? place(line + 8 * i + row, k + HALF * h)
                           : place(line + 8 * i, k + HALF * h + row);
    }

    /* Which of its 16 lines a fragment holds as line g + 8 i. */
    static __device__ int line_of(int g, int i) { return BY_PAIRS ? 2 * g + i : g + 8 * i; }

    static __device__ fragment<word> load(u32 start, u32 lane, int line, int k) {
        fragment<word> f;
        if constexpr (BY_WORDS) {
            UNROLLED_FOR (int h = 0; h < 2; h++)
                UNROLLED_FOR (int i = 0; i < 2; i++)
                    f.at[i][h] = load_shared<word>(start + moved(lane, line + 8 * i, k + HALF * h));
        } else {
            load_matrices<!ALONG_K>(start + moved(lane, line, k), f.at[0][0], f.at[IS_A][!IS_A],
                                    f.at[!IS_A][IS_A], f.at[1][1]);
        }
        if constexpr (BY_PAIRS)
            UNROLLED_FOR (int h = 0; h < 2; h++) {
                const u32 early = f.at[0][h], late = f.at[1][h];
                f.at[0][h] = __byte_perm(early, late, 0x6420);
                f.at[1][h] = __byte_perm(early, late, 0x7531);
            }
        return f;
    }
};
