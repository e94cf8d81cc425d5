/* What AVX2 and AVX-512 share. */
#pragma once
#include <immintrin.h>

#include "backends/cpu/kernels/vector.h"

enum { SQUARE = 8 };

/* Loading rows i and i + 4 as the halves of one vector leaves only 4 x 4 squares to be shuffled. */
INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    UNROLL
    for (int64_t column = 0; column < SQUARE; column += 4) {
        __m256 rows[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            rows[i] = _mm256_loadu2_m128((const float *)(from + (i + 4) * from_stride) + column,
                                         (const float *)(from + i * from_stride) + column);
        const __m256 pairs[] = { _mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]),
                                 _mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3]) };
        UNROLL
        for (int i = 0; i < 4; i += 2) {
            char *row = to + (column + i) * to_stride;
            _mm256_storeu_ps((float *)row, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0x44));
            _mm256_storeu_ps((float *)(row + to_stride), _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0xEE));
        }
    }
}
