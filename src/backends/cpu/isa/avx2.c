/* AVX2 with FMA: a tile of 6 x 16 takes 12 of the 16 registers. Only this file is built with their flags. */
#include "backends/cpu/isa.h"

enum { LANES = 8, PANEL_VECTORS = 2 };

#if defined(__AVX2__) && defined(__FMA__)
#include "backends/cpu/isa/x86.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats lesser(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE floats greater(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats square_root(floats x) { return _mm256_sqrt_ps(x); }

INLINE __m256i first(int count) { return (__m256i)((ints){ 0, 1, 2, 3, 4, 5, 6, 7 } < count); }
INLINE floats load_first(const void *from, int count) { return _mm256_maskload_ps(from, first(count)); }
INLINE void store_first(void *to, floats x, int count) { _mm256_maskstore_ps(to, first(count), x); }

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

#include "backends/cpu/kernels/loops.h"
#define LOOPS (&loops)
#else
#define LOOPS NULL
#endif

const tw_isa tw_isa_avx2 = { "avx2", LANES, (PANEL_VECTORS * LANES), .cycles_per_pair = 1, LOOPS };
