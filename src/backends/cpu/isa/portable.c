/* Any CPU: vectors of 128 bits, which the compiler maps to SSE2, NEON or scalars, and a tile of 6 x 8. */
#include <math.h>

enum { LANES = 4, PANEL_VECTORS = 2, SQUARE = 4 };

#include "backends/cpu/kernels/vector.h"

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

INLINE floats lesser(floats a, floats b) { return choose(a < b, a, b); }
INLINE floats greater(floats a, floats b) { return choose(a > b, a, b); }

INLINE floats square_root(floats x) {
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

INLINE floats load_first(const void *from, int count) {
    floats x = { 0 };
    memcpy(&x, from, (size_t)count * sizeof(float));
    return x;
}

INLINE void store_first(void *to, floats x, int count) { memcpy(to, &x, (size_t)count * sizeof(float)); }

INLINE words load_narrow(const void *from, int size) {
    words x = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = size == 1 ? ((const uint8_t *)from)[i] : ((const uint16_t *)from)[i];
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

INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    UNROLL
    for (int i = 0; i < SQUARE; i++) {
        UNROLL
        for (int j = 0; j < SQUARE; j++)
            memcpy(to + i * to_stride + j * sizeof(float), from + j * from_stride + i * sizeof(float),
                   sizeof(float));
    }
}

#include "backends/cpu/kernels/loops.h"

const tw_isa tw_isa_portable = { "portable", LANES, (PANEL_VECTORS * LANES), .cycles_per_pair = 2, &loops };
