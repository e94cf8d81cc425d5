/* What every CPU with AVX2 runs. Its 8-bit integers are widened first, since vpmaddubsw saturates. */
#include "backends/cpu/isa/avx2.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    return sums + (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

#define LOOPS tw_avx2_loops
#define TILES tw_avx2_tiles
#define FORMS TW_BASE_AND_F16_FORMS
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tiles.h"
