/* The generated epilogue on one strip, straight from and to global memory. */
#pragma once
#include "strided.cuh"

template <int COUNT>
INLINE void finish_strip(const tensor_list &tensors, const tw_extents_argument &extents, strip at,
                         elements<COUNT> &e) {
#define READ(t, type, way) read_strip<type, way>(tensors.at[t], extents, at, e.tensor##t);
#define WRITE(t, type, way) write_strip<type, way>(tensors.at[t], extents, at, e.tensor##t);
    EACH_LOAD(READ)
    UNROLLED_FOR (int i = 0; i < COUNT; i++)
        epilogue(e, i);
    EACH_STORE(WRITE)
}
