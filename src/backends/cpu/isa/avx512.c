/* What every CPU with AVX-512 runs. Its 8-bit integers are widened first, since vpmaddubsw saturates. */
#include "backends/cpu/isa/avx512.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    return sums + (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#define LOOPS tw_avx512_loops
#define TILES tw_avx512_tiles
#define FORMS TW_BASE_AND_F16_FORMS
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tiles.h"
