/* Any CPU: vectors of 128 bits, which the compiler maps to SSE2, NEON or scalars, and a tile of 6 rows and
 * 2 vectors. */
#include <math.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

enum { LANES = 4, PANEL_VECTORS = 2, SQUARE = 4 };

#include "backends/cpu/isa/unmasked.h"

INLINE floats multiply_add(floats a, floats b, floats c) {
#if defined(FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA)
    UNROLL
    for (int i = 0; i < LANES; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
#else
    return a * b + c;
#endif
}

INLINE doubles multiply_add_f64(doubles a, doubles b, doubles c) {
#if defined(FP_FAST_FMA) || defined(__ARM_FEATURE_FMA)
    return (doubles){ fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1]) };
#else
    return a * b + c;
#endif
}

INLINE floats lesser(floats a, floats b) { return choose(a < b, a, b); }
INLINE floats greater(floats a, floats b) { return choose(a > b, a, b); }

INLINE floats square_root(floats x) {
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

INLINE void store_past_caches(void *to, floats x) {
#ifdef __SSE2__
    _mm_stream_ps(to, x);
#else
    store(to, x);
#endif
}

INLINE words load_narrow(const void *from, int size) {
    uint16_t halves[LANES];
    memcpy(halves, from, (size_t)size * LANES);
    words x = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = size == 1 ? ((const uint8_t *)from)[i] : halves[i];
    return x;
}

INLINE void store_narrow(void *to, words x, int size) {
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (size == 1)
            ((uint8_t *)to)[i] = (uint8_t)x[i];
        else
            ((uint16_t *)to)[i] = (uint16_t)x[i];
}

INLINE words load_as_i16(const void *from, bool are_signed) {
    int16_t __attribute__((vector_size(sizeof(words)))) x = { 0 };
    UNROLL
    for (int i = 0; i < 2 * LANES; i++)
        x[i] = (int16_t)(are_signed ? ((const int8_t *)from)[i] : ((const uint8_t *)from)[i]);
    return (words)x;
}

INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    UNROLL
    for (int i = 0; i < SQUARE; i++) {
        UNROLL
        for (int j = 0; j < SQUARE; j++)
            memcpy(to + i * to_stride + j * sizeof(float), from + j * from_stride + i * sizeof(float),
                   sizeof(float));
    }
}

INLINE ints low_half(words pair) { return (ints)(pair << 16) >> 16; }

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    return sums + (words)(low_half(a) * low_half(b) + ((ints)a >> 16) * ((ints)b >> 16));
}

#define LOOPS tw_portable_loops
#define TILES tw_portable_tiles
#define FORMS TW_BASE_FORMS
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tiles.h"
