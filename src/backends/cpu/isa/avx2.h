/* AVX2 with FMA and F16C: a tile of 6 rows and 2 vectors takes 12 of the 16 registers. */
#pragma once

enum { LANES = 8, PANEL_VECTORS = 2 };

#include "backends/cpu/isa/x86.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE doubles multiply_add_f64(doubles a, doubles b, doubles c) { return _mm256_fmadd_pd(a, b, c); }
INLINE floats lesser(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE floats greater(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats square_root(floats x) { return _mm256_sqrt_ps(x); }
INLINE bool has_negative_lane(ints x) { return _mm256_movemask_ps((__m256)x); }

INLINE __m256i first(int count) { return (__m256i)((ints){ 0, 1, 2, 3, 4, 5, 6, 7 } < count); }
INLINE floats load_first(const void *from, int count) { return _mm256_maskload_ps(from, first(count)); }

/* In pieces, since AMD's masked store takes some forty operations. */
INLINE void store_first(void *to, floats x, int count) {
    float *at = to;
    __m128 rest = _mm256_castps256_ps128(x);
    if (count == LANES)
        store(to, x);
    if (count & 4) {
        _mm_storeu_ps(at, rest);
        rest = _mm256_extractf128_ps(x, 1), at += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(at, (__m128i)rest);
        rest = _mm_movehl_ps(rest, rest), at += 2;
    }
    if (count & 1)
        _mm_storeu_si32(at, (__m128i)rest);
}

INLINE void store_past_caches(void *to, floats x) { _mm256_stream_ps(to, x); }

INLINE words load_narrow(const void *from, int size) {
    return (words)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(from))
                             : _mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
}

INLINE void store_narrow(void *to, words x, int size) {
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
    if (size == 1)
        _mm_storel_epi64(to, _mm_packus_epi16(halves, halves));
    else
        _mm_storeu_si128(to, halves);
}

INLINE words load_as_i16(const void *from, bool are_signed) {
    const __m128i bytes = _mm_loadu_si128(from);
    return (words)(are_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
}

#define HAS_F16
INLINE floats load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE void store_f16(void *to, floats x) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
