/* AVX-VNNI: four products of an unsigned byte and a signed one. */
#include "backends/cpu/isa/avx2.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    const words unsigned_bytes = form == TW_FORM_U8_BY_I8 ? a : b,
                signed_bytes = form == TW_FORM_U8_BY_I8 ? b : a;
    return (words)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)unsigned_bytes, (__m256i)signed_bytes);
}

#define TILES tw_avx2_vnni_tiles
#define FORMS TW_VNNI_FORMS
#include "backends/cpu/kernels/tiles.h"
