/* Vectors of LANES elements. The compiler gives them C's operators; a comparison yields all ones or zero in
 * each lane, and a cast keeps the bits.
 *
 * An ISA's header defines LANES and PANEL_VECTORS, includes this, and defines the words that are only
 * declared here. Its files then include the kernels that are written in those words. */
#pragma once
#include <string.h>

#include "backends/cpu/inline.h"
#include "backends/cpu/isa.h"

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES))); /* these wrap */
typedef double doubles __attribute__((vector_size(4 * LANES)));

/* a * b + c, rounded once if the hardware can. */
INLINE floats multiply_add(floats a, floats b, floats c);
INLINE doubles multiply_add_f64(doubles a, doubles b, doubles c);
/* Both give `b` if either is NaN. */
INLINE floats lesser(floats a, floats b);
INLINE floats greater(floats a, floats b);
INLINE floats square_root(floats x);
INLINE bool has_negative_lane(ints x);
/* These touch only the first `count` lanes' memory. The other lanes load as zero. */
INLINE floats load_first(const void *from, int count);
INLINE void store_first(void *to, floats x, int count);
/* To an address that is aligned to a vector. Only x86 has such a store. */
INLINE void store_past_caches(void *to, floats x);
/* Unsigned elements of one or two bytes, a lane each. A stored lane must fit. */
INLINE words load_narrow(const void *from, int size);
INLINE void store_narrow(void *to, words x, int size);
/* Bytes, each widened to half a lane. */
INLINE words load_as_i16(const void *from, bool are_signed);
/* Transposes a square of SQUARE x SQUARE floats, where the ISA defines SQUARE. Strides count bytes. */
INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride);

INLINE floats splat(float x) { return x - (floats){ 0 }; }
INLINE ints splat_int(int32_t i) { return i + (ints){ 0 }; }

INLINE floats load(const void *from) {
    floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(void *to, floats x) { memcpy(to, &x, sizeof x); }

/* The first `count` elements of one, two or four bytes, a lane each. The other lanes load as zero. */
INLINE floats load_lanes(const char *from, int size, int count) {
    if (size == sizeof(float))
        return count == LANES ? load(from) : load_first(from, count);
    if (count == LANES)
        return (floats)load_narrow(from, size);
    uint16_t padded[LANES] = { 0 };
    memcpy(padded, from, (size_t)count * (size_t)size);
    return (floats)load_narrow(padded, size);
}

/* Each lane trades places with the one that is `distance` away, which is a power of two. */
INLINE ints swap_lanes(ints x, int distance) {
    ints swapped;
    UNROLL
    for (int i = 0; i < LANES; i++)
        swapped[i] = x[i ^ distance];
    return swapped;
}

INLINE ints choose_int(ints mask, ints yes, ints no) { return (mask & yes) | (~mask & no); }
INLINE floats choose(ints mask, floats yes, floats no) {
    return (floats)choose_int(mask, (ints)yes, (ints)no);
}

INLINE ints is_nan(floats x) { return x != x; } // NOLINT(misc-redundant-expression)
/* These give NaN if either is NaN. */
INLINE floats minimum(floats a, floats b) { return choose(is_nan(a), a, lesser(a, b)); }
INLINE floats maximum(floats a, floats b) { return choose(is_nan(a), a, greater(a, b)); }

INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }
/* `size` must have no sign of its own. */
INLINE floats with_sign_of(floats x, floats size) { return (floats)((ints)size | ((ints)x & INT32_MIN)); }
INLINE floats to_floats(ints i) { return __builtin_convertvector(i, floats); }
