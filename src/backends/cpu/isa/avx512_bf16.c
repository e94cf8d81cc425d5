/* AVX512-BF16: two products of bf16, added to an f32 one after the other. */
#include "backends/cpu/isa/avx512.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    return (words)_mm512_dpbf16_ps((__m512)sums, (__m512bh)a, (__m512bh)b);
}

#define TILES tw_avx512_bf16_tiles
#define FORMS TW_BF16_FORMS
#include "backends/cpu/kernels/tiles.h"
