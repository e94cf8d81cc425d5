/* A result whose neighbours in memory cross the strips is turned in shared memory. The tile holds a block's
 * rows for one round, as lines that the strips lie in, and leaves in packets of RUN lines. */
#pragma once
#include "reduce_tensors.cuh"

constexpr int TILE_LINES = ACROSS ? SPAN : BAND, LINE_LENGTH = ACROSS ? BAND : SPAN;

template <class T, int RUN, int OFFSET> struct tile {
    /* Each run of lines starts in other banks than the last. */
    static INLINE T *at(int line, int along) {
        extern __shared__ __align__(16) char tiles[];
        return (T *)(tiles + OFFSET + line / RUN * TW_TILE_SKEW_BYTES) + line * LINE_LENGTH + along;
    }

    static INLINE void put(int row, int position, const wide<T> (&values)[WIDTH]) {
        auto stored = narrow_strip<T>(values);
        *(decltype(stored) *)(ACROSS ? at(position, row) : at(row, position)) = stored;
    }

    /* Neighbouring threads store neighbouring packets, for up to a line of the cache. */
    static INLINE void flush(const arguments &a, int tensor, INDEX first_row, INDEX first_position) {
        constexpr u32 RUNS = TILE_LINES / RUN, MOST = RUN * sizeof(T) < 4 ? 32 : 128 / (RUN * sizeof(T));
        constexpr u32 ABREAST = (RUNS & -RUNS) < MOST ? RUNS & -RUNS : MOST;
#pragma unroll 2
        for (u32 i = threadIdx.x; i < RUNS * LINE_LENGTH; i += THREADS) {
            const int along = i / ABREAST % LINE_LENGTH;
            const int line = (i / ABREAST / LINE_LENGTH * ABREAST + i % ABREAST) * RUN;
            packet<T, RUN> run;
            UNROLLED_FOR (int j = 0; j < RUN; j++)
                run.at[j] = at(line, along)[j * LINE_LENGTH];
            const place to =
                place_at(a, first_row + (ACROSS ? along : line), first_position + (ACROSS ? line : along));
            if (to.present)
                store_packet(element_at<T, PACKED, !ACROSS>(a.tensors.at[tensor], to), run);
        }
    }
};
