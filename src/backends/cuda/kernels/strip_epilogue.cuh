/* The generated epilogue on one strip, straight from and to global memory. */
#pragma once
#include "strided.cuh"

template <int COUNT>
INLINE void read_inputs(const tensor_list &tensors, const tw_extents_argument &extents, strip at,
                        elements<COUNT> &e) {
#define READ(t, type, way) read_strip<type, way>(tensors.at[t], extents, at, e.tensor##t);
    EACH_LOAD(READ)
}

template <int COUNT>
INLINE void write_results(const tensor_list &tensors, const tw_extents_argument &extents, strip at,
                          elements<COUNT> &e) {
#define WRITE(t, type, way) write_strip<type, way>(tensors.at[t], extents, at, e.tensor##t);
    UNROLLED_FOR (int i = 0; i < COUNT; i++)
        epilogue(e, i);
    EACH_STORE(WRITE)
}

template <int COUNT>
INLINE void finish_strip(const tensor_list &tensors, const tw_extents_argument &extents, strip at,
                         elements<COUNT> &e) {
    read_inputs(tensors, extents, at, e);
    write_results(tensors, extents, at, e);
}

/* For the parts of a sum. Integers wrap. */
template <class T, int COUNT> INLINE void add_packet(packet<T, COUNT> &total, packet<T, COUNT> part) {
    UNROLLED_FOR (int i = 0; i < COUNT; i++)
        total.at[i] =
            same<T, f32> || same<T, f64> ? total.at[i] + part.at[i] : tw_add(total.at[i], part.at[i]);
}
