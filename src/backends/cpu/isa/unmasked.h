/* What the instruction sets with no masked loads and stores share. */
#pragma once
#include "backends/cpu/kernels/vector.h"

INLINE bool has_negative_lane(ints x) { return (x[0] | x[1] | x[2] | x[3]) < 0; }

INLINE floats load_first(const void *from, int count) {
    floats x = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++) {
        float lane = 0;
        if (i < count)
            memcpy(&lane, (const char *)from + i * sizeof lane, sizeof lane);
        x[i] = lane;
    }
    return x;
}

INLINE void store_first(void *to, floats x, int count) {
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < count)
            memcpy((char *)to + i * sizeof(float), &(float){ x[i] }, sizeof(float));
}
