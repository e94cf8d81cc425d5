/* What every 64-bit Arm CPU runs. */
#include "backends/cpu/isa/neon.h"

INLINE words add_dot(tw_form form, words a, words b, words sums) {
    const int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return sums + (words)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

#define LOOPS tw_neon_loops
#define TILES tw_neon_tiles
#define FORMS TW_BASE_AND_F16_FORMS
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tiles.h"
