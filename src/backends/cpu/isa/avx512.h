/* AVX-512 (F, DQ, BW and VL): a tile of 6 rows and 4 vectors takes 24 of the 32 registers. */
#pragma once

enum { LANES = 16, PANEL_VECTORS = 4 };

#include "backends/cpu/isa/x86.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE doubles multiply_add_f64(doubles a, doubles b, doubles c) { return _mm512_fmadd_pd(a, b, c); }
INLINE floats lesser(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE floats greater(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats square_root(floats x) { return _mm512_sqrt_ps(x); }
INLINE bool has_negative_lane(ints x) { return _mm512_movepi32_mask((__m512i)x); }

#define HAS_SCALING
INLINE floats scale_by_power_of_two(floats x, floats power) { return _mm512_scalef_ps(x, power); }

INLINE __mmask16 first(int count) { return (__mmask16)((1U << count) - 1); }
INLINE floats load_first(const void *from, int count) { return _mm512_maskz_loadu_ps(first(count), from); }
INLINE void store_first(void *to, floats x, int count) { _mm512_mask_storeu_ps(to, first(count), x); }
INLINE void store_past_caches(void *to, floats x) { _mm512_stream_ps(to, x); }

INLINE words load_narrow(const void *from, int size) {
    return (words)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(from))
                             : _mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
}

INLINE void store_narrow(void *to, words x, int size) {
    if (size == 1)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)x));
    else
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)x));
}

INLINE words load_as_i16(const void *from, bool are_signed) {
    const __m256i bytes = _mm256_loadu_si256(from);
    return (words)(are_signed ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes));
}

#define HAS_F16
INLINE floats load_f16(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE void store_f16(void *to, floats x) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
