/* NEON on 64-bit Arm: a tile of 6 rows and 4 vectors takes 24 of the 32 registers. */
#pragma once
#include <arm_neon.h>

enum { LANES = 4, PANEL_VECTORS = 4, SQUARE = 4 };

#include "backends/cpu/isa/unmasked.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE doubles multiply_add_f64(doubles a, doubles b, doubles c) { return vfmaq_f64(c, a, b); }
INLINE floats lesser(floats a, floats b) { return choose(a < b, a, b); }
INLINE floats greater(floats a, floats b) { return choose(a > b, a, b); }
INLINE floats square_root(floats x) { return vsqrtq_f32(x); }

INLINE void store_past_caches(void *to, floats x) { store(to, x); }

INLINE words load_narrow(const void *from, int size) {
    if (size == 2)
        return vmovl_u16(vreinterpret_u16_u8(vld1_u8(from)));
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

INLINE void store_narrow(void *to, words x, int size) {
    const uint16x4_t halves = vmovn_u32(x);
    const uint8x8_t bytes = size == 2 ? vreinterpret_u8_u16(halves) : vmovn_u16(vcombine_u16(halves, halves));
    memcpy(to, &bytes, (size_t)size * LANES);
}

INLINE words load_as_i16(const void *from, bool are_signed) {
    return are_signed ? (words)vmovl_s8(vld1_s8(from)) : (words)vmovl_u8(vld1_u8(from));
}

#define HAS_F16
INLINE floats load_f16(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
INLINE void store_f16(void *to, floats x) { vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(x))); }

INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    const float32x4x2_t even = vzipq_f32(load(from), load(from + 2 * from_stride));
    const float32x4x2_t odd = vzipq_f32(load(from + from_stride), load(from + 3 * from_stride));
    UNROLL
    for (int64_t half = 0; half < 2; half++) {
        store(to + 2 * half * to_stride, vzip1q_f32(even.val[half], odd.val[half]));
        store(to + (2 * half + 1) * to_stride, vzip2q_f32(even.val[half], odd.val[half]));
    }
}
