/* The kinds of reduction. A thread carries its total from round to round in the `lasting` type. */
#pragma once
#include "functions.cuh"

template <class T> struct amax {
    using lasting = T;
    static INLINE T start() {
        if constexpr (same<T, i32> || same<T, i64>)
            return (T)(1ULL << (8 * sizeof(T) - 1));
        else
            return __uint_as_float(0xFF800000);
    }
    static INLINE T combine(T a, T b) { return tw_maximum(a, b); }
};

template <class T> struct integer_sum {
    using lasting = T;
    static INLINE T start() { return 0; }
    static INLINE T combine(T a, T b) { return tw_add(a, b); }
};

template <class T> struct float_sum {
    using lasting = f64; /* so that the error does not grow with the length */
    static INLINE T start() { return 0; }
    static INLINE T combine(T a, T b) { return a + b; }
};
