/* Tensors in global memory, at any strides, and the order of kernels on a stream. */
#pragma once
#include "arguments.cuh"
#include "types.cuh"

struct tensor_list {
    tw_tensor_argument at[TENSORS];
};

/* A kernel may start before the one ahead of it has ended. It touches no global memory until this. */
INLINE void wait_for_earlier_writes() {
    if constexpr (ARCHITECTURE >= 90)
        asm volatile("griddepcontrol.wait;" ::: "memory");
}

/* One thread speaks for its block. */
INLINE void let_next_kernel_start() {
    if constexpr (ARCHITECTURE >= 90)
        asm volatile("griddepcontrol.launch_dependents;");
}

INLINE void wait_for_earlier_kernels() {
    wait_for_earlier_writes();
    let_next_kernel_start();
}

INLINE u32 quotient(u32 n, const tw_divisor_argument &by) {
    return (n + __umulhi(n, by.multiplier)) >> by.shift;
}

template <class T> INLINE T number_in(const tw_tensor_argument &tensor) {
    return *reinterpret_cast<const T *>(&tensor.i64);
}

template <class T>
INLINE T *matrix_in(const tw_tensor_argument &tensor, const tw_extents_argument &extents, i64 batch) {
    T *matrix = (T *)tensor.address;
#pragma unroll 1
    for (int axis = 0; axis < extents.batch_rank; batch /= extents.batch_extents[axis++])
        matrix += batch % extents.batch_extents[axis] * tensor.batch_strides[axis];
    return matrix;
}

/* Consecutive elements of one row. Only the first `count` exist. */
struct strip {
    i64 batch, row, column;
    int count;
};

template <class T>
INLINE T *start_of(const tw_tensor_argument &tensor, const tw_extents_argument &extents, strip at) {
    return matrix_in<T>(tensor, extents, at.batch) + at.row * tensor.row_stride +
           at.column * tensor.column_stride;
}

/* Left to itself, the compiler now and then stores a packet word by word. */
template <class Packet> INLINE void store_packet(void *first, const Packet &stored) {
    if constexpr (sizeof stored < 16) {
        *(Packet *)first = stored;
    } else {
        u32 words[sizeof stored / 4];
        memcpy(words, &stored, sizeof stored);
        UNROLLED_FOR (int i = 0; i < sizeof stored / 4; i += 4)
            asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"((u32 *)first + i), "r"(words[i]),
                         "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3])
                         : "memory");
    }
}

/* How the plain kernels reach a tensor of the epilogue. A packed one's strips are aligned packets. */
enum { AS_NUMBER, SCATTERED, PACKED };

template <class T, int WAY, int COUNT>
INLINE void read_strip(const tw_tensor_argument &tensor, const tw_extents_argument &extents, strip at,
                       wide<T> (&values)[COUNT]) {
    packet<T, COUNT> stored = {};
    if constexpr (WAY == AS_NUMBER) {
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            stored.at[i] = number_in<T>(tensor);
    } else if (const T *first = start_of<T>(tensor, extents, at); WAY == PACKED && at.count >= COUNT) {
        stored = *(const packet<T, COUNT> *)first;
    } else {
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            if (i < at.count)
                stored.at[i] = first[i * tensor.column_stride];
    }
    UNROLLED_FOR (int i = 0; i < COUNT; i++)
        values[i] = widen(stored.at[i]);
}

template <class T, int WAY, int COUNT>
INLINE void write_strip(const tw_tensor_argument &tensor, const tw_extents_argument &extents, strip at,
                        const wide<T> (&values)[COUNT]) {
    packet<T, COUNT> stored;
    UNROLLED_FOR (int i = 0; i < COUNT; i++)
        stored.at[i] = narrow<T>(values[i]);
    if (T *first = start_of<T>(tensor, extents, at); WAY == PACKED && at.count >= COUNT) {
        store_packet(first, stored);
    } else {
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            if (i < at.count)
                first[i * tensor.column_stride] = stored.at[i];
    }
}
