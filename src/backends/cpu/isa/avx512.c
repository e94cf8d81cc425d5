/* AVX-512 (F, DQ, BW and VL): a tile of 6 x 64 takes 24 of the 32 registers. Only this file is built with
 * their flags. */
#include "backends/cpu/isa.h"

enum { LANES = 16, PANEL_VECTORS = 4 };

#ifdef __AVX512F__
#include "backends/cpu/isa/x86.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats lesser(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE floats greater(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats square_root(floats x) { return _mm512_sqrt_ps(x); }

INLINE __mmask16 first(int count) { return (__mmask16)((1U << count) - 1); }
INLINE floats load_first(const void *from, int count) { return _mm512_maskz_loadu_ps(first(count), from); }
INLINE void store_first(void *to, floats x, int count) { _mm512_mask_storeu_ps(to, first(count), x); }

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

#include "backends/cpu/kernels/loops.h"
#define LOOPS (&loops)
#else
#define LOOPS NULL
#endif

const tw_isa tw_isa_avx512 = { "avx512", LANES, (PANEL_VECTORS * LANES), .cycles_per_pair = 1, LOOPS };
