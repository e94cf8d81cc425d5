/* Arm's dot products: four products of two bytes that are both signed, or both unsigned. */
#include "backends/cpu/isa/neon.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    if (form == TW_FORM_I8_BY_I8)
        return (words)vdotq_s32((int32x4_t)sums, (int8x16_t)a, (int8x16_t)b);
    return (words)vdotq_u32((uint32x4_t)sums, (uint8x16_t)a, (uint8x16_t)b);
}

#define TILES tw_neon_dot_tiles
#define FORMS TW_NEON_DOT_FORMS
#include "backends/cpu/kernels/tiles.h"
