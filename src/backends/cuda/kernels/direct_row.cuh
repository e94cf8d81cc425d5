/* One row of a convolution's filter on one row of its input, for one row of a thread's tile. */
#pragma once
#include "functions.cuh"

typedef SUM_TYPE sum_type;

/* Neighbouring channels of one pixel. They are held in whole words, or the compiler would unpack them as
 * soon as they are loaded, and so wait for each load in turn. */
template <class T, int COUNT> struct channels {
    static constexpr int BYTES = sizeof(T) * COUNT;
    packet<u32, (BYTES + 3) / 4> words;

    __device__ void load(const T *first) {
        if constexpr (BYTES >= 4)
            words = *(const decltype(words) *)first;
        else
            words.at[0] = BYTES == 1 ? *(const u8 *)first : *(const u16 *)first;
    }

    __device__ wide<T> operator[](int i) const {
        const u32 *word = &words.at[i * sizeof(T) / 4];
        const u64 bits = sizeof(T) == 8 ? word[0] | (u64)word[1] << 32 : word[0] >> i * sizeof(T) % 4 * 8;
        T element;
        memcpy(&element, &bits, sizeof element);
        return widen(element);
    }
};

typedef channels<INPUT_TYPE, GROUPS * CHANNELS> pixel;
typedef channels<FILTER_TYPE, WIDTH> weights;

#if DOTS_BYTES

#define DOT(signs) asm("dp4a." signs " %0, %1, %2, %0;" : "+r"(sum) : "r"(input), "r"(filter))
INLINE i32 dot_of_bytes(u32 input, u32 filter, i32 sum) {
    if constexpr (same<INPUT_TYPE, i8> && same<FILTER_TYPE, i8>)
        DOT("s32.s32");
    else if constexpr (same<INPUT_TYPE, i8>)
        DOT("s32.u32");
    else if constexpr (same<FILTER_TYPE, i8>)
        DOT("u32.s32");
    else
        DOT("u32.u32");
    return sum;
}

/* The copy of the filter has each channel's bytes together, so they are first transposed. */
INLINE void add_row(const pixel *row, const FILTER_TYPE *filter, INDEX channel_stride, INDEX tap_stride,
                    sum_type (*sums)[WIDTH]) {
    UNROLLED_FOR (int tap = 0; tap < TAPS_X; tap++) {
        weights w[4];
        UNROLLED_FOR (int channel = 0; channel < 4; channel++)
            w[channel].load(filter + (channel * channel_stride + tap * tap_stride));
        UNROLLED_FOR (int i = 0; i < WIDTH; i++) {
            const u32 pair = 0x40 + i % 4 * 0x11; /* byte i of each word */
            const u32 low = __byte_perm(w[0].words.at[i / 4], w[1].words.at[i / 4], pair),
                      high = __byte_perm(w[2].words.at[i / 4], w[3].words.at[i / 4], pair);
            UNROLLED_FOR (int x = 0; x < TILE_X; x++)
                sums[x][i] = dot_of_bytes(row[x * STRIDE_X + tap * DILATION_X].words.at[i / FILTERS],
                                          __byte_perm(low, high, 0x5410), sums[x][i]);
        }
    }
}

#else

INLINE void add_row(const pixel *row, const FILTER_TYPE *filter, INDEX channel_stride, INDEX tap_stride,
                    sum_type (*sums)[WIDTH]) {
    UNROLLED_FOR (int channel = 0; channel < CHANNELS; channel++)
        UNROLLED_FOR (int tap = 0; tap < TAPS_X; tap++) {
            weights w;
            w.load(filter + (channel * channel_stride + tap * tap_stride));
            UNROLLED_FOR (int x = 0; x < TILE_X; x++)
                UNROLLED_FOR (int i = 0; i < WIDTH; i++)
                    sums[x][i] =
                        multiply_add(row[x * STRIDE_X + tap * DILATION_X][i / FILTERS * CHANNELS + channel],
                                     w[i], sums[x][i]);
        }
}

#endif
