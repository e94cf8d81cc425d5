/* Where a reduction's threads are, and how they reach memory.
 *
 * The kept axes are flattened into rows, and the reduced ones into positions. A TEAM of threads shares some
 * rows, and each member moves strips of WIDTH elements: along one row or, if ACROSS, over so many rows.
 * If IS_SKEWED, a row's first strip starts before it, at an address that is aligned in every tensor. */
#pragma once
#include "lookup.cuh"
#include "strided.cuh"

constexpr int TEAMS = THREADS / TEAM;
constexpr int STRIP_ROWS = ACROSS ? WIDTH : 1, STRIP_POSITIONS = ACROSS ? 1 : WIDTH;
constexpr int BAND = TURNS * TEAMS * STRIP_ROWS;    /* a block's rows */
constexpr int SPAN = TEAM * HELD * STRIP_POSITIONS; /* the positions that a team takes in one round */

/* Neighbouring threads take neighbouring strips. */
INLINE int this_team() { return ACROSS ? threadIdx.x % TEAMS : threadIdx.x / TEAM; }
INLINE int this_member() { return ACROSS ? threadIdx.x / TEAMS : threadIdx.x % TEAM; }

struct arguments {
    const tw_extents_argument &extents;
    const tensor_list &tensors;
    const tw_reduction_argument shape; /* a copy, which no store can seem to change */
    tw_fault_argument *fault;
    const table_list &tables;
    char *workspace;
};

/* A strip's first element, and a bit for each of its elements that exists. */
struct place {
    INDEX batches[TW_BATCH_AXES], row, column;
    u32 present;
};

constexpr u32 WHOLE = (1 << WIDTH) - 1;

/* Shares `flat` out among the batch axes from FIRST to END. */
template <int FIRST, int END> INLINE void unflatten(const arguments &a, INDEX flat, place &at) {
    UNROLLED_FOR (int axis = FIRST; axis < END; axis++) {
        const UNSIGNED_INDEX extent = a.extents.batch_extents[axis];
        at.batches[axis] = axis + 1 < END ? flat % extent : flat;
        flat /= extent;
    }
}

/* How many elements a row starts past an aligned address. */
INLINE int skew_of(const arguments &a, const place &at) {
    const tw_tensor_argument &tensor = a.tensors.at[SKEWED_LIKE];
    u32 offset = at.row * (u32)tensor.row_stride;
    UNROLLED_FOR (int axis = 0; axis < KEPT_BATCH_AXES; axis++)
        offset += at.batches[axis] * (u32)tensor.batch_strides[axis];
    return offset % WIDTH;
}

INLINE place place_at(const arguments &a, INDEX row, INDEX position) {
    const UNSIGNED_INDEX rows = a.extents.rows, line = a.shape.line;
    place at;
    at.row = KEPT_BATCH_AXES ? (INDEX)(row % rows) : row;
    at.column = REDUCED_BATCH_AXES ? (INDEX)(position % line) : position;
    unflatten<0, REDUCED_BATCH_AXES>(a, position / line, at);
    unflatten<REDUCED_BATCH_AXES, REDUCED_BATCH_AXES + KEPT_BATCH_AXES>(a, row / rows, at);
    at.present = row < (INDEX)a.shape.rows && position < (INDEX)a.shape.length ? WHOLE : 0;
    if constexpr (IS_SKEWED) {
        at.column -= skew_of(a, at);
        at.present &= WHOLE << (int)max(-at.column, (INDEX)0);
    }
    if constexpr (IS_RAGGED)
        at.present &= (1 << (int)max((INDEX)0, min((INDEX)a.extents.columns - at.column, (INDEX)WIDTH))) - 1;
    if constexpr (IS_SKEWED) /* or its three parts would each keep a register */
        asm("prmt.b32 %0, %0, 0, 0x4440;" : "+r"(at.present));
    return at;
}

/* For a tensor that every row shares, which spares the arithmetic. */
INLINE place in_first_row(place at) {
    at.row = 0;
    UNROLLED_FOR (int axis = 0; axis < KEPT_BATCH_AXES; axis++)
        at.batches[REDUCED_BATCH_AXES + axis] = 0;
    return at;
}

INLINE bool has(const place &at, int i) { return IS_RAGGED ? at.present >> i & 1 : at.present; }
INLINE bool is_partial(const place &at) { return at.present && at.present != WHOLE; }

/* One more way: a tensor that has one value for the whole strip. */
enum { UNIFORM = PACKED + 1 };

/* Whether to make a strip's access number i. Only a scattered one has several. */
template <int WAY> INLINE bool is_due(const place &at, int i) {
    return WAY == SCATTERED ? has(at, i) : at.present;
}

/* The packets at a skewed row's ends are partly another's, so they are stored an element at a time. */
template <int WAY> INLINE bool is_cut(const place &at) {
    return IS_SKEWED && WAY == PACKED && is_partial(at);
}

template <class T, int WAY, bool OVER_ROWS = ACROSS>
INLINE T *element_at(const tw_tensor_argument &tensor, const place &at, int i = 0) {
    const i64 step = WAY == PACKED    ? 1
                     : WAY == UNIFORM ? 0
                     : OVER_ROWS      ? tensor.row_stride
                                      : tensor.column_stride;
    T *element = (T *)tensor.address + at.row * (OVER_ROWS ? step : tensor.row_stride);
    UNROLLED_FOR (int axis = REDUCED_BATCH_AXES + KEPT_BATCH_AXES - 1; axis >= 0; axis--)
        element += at.batches[axis] * tensor.batch_strides[axis];
    return element + at.column * (OVER_ROWS ? tensor.column_stride : step) + i * step;
}

template <bool FIRST, class A, class B> struct either {
    using type = A;
};
template <class A, class B> struct either<false, A, B> {
    using type = B;
};

/* A strip as it was loaded. Narrow elements stay in their words, so that nothing waits for a load until the
 * others are on their way too. */
template <class T, int WAY> struct fetched {
    static constexpr int COUNT = WAY == PACKED || WAY == SCATTERED ? WIDTH : 1;
    static constexpr int PER_WORD =
        WAY == PACKED && sizeof(T) < 4 && sizeof(T) * WIDTH >= 4 ? 4 / sizeof(T) : 1;
    using words = packet<typename either<(PER_WORD > 1), u32, T>::type, COUNT / PER_WORD>;
    words stored;

    INLINE void take(const T *element, int i) {
        if constexpr (WAY == PACKED)
            stored = *(const words *)element;
        else
            stored.at[i] = *element;
    }

    INLINE wide<T> operator[](int i) const {
        if constexpr (PER_WORD == 1)
            return widen(stored.at[i % COUNT]);
        else if constexpr (sizeof(T) == 2)
            return widen(T{ (u16)(stored.at[i / 2] >> i % 2 * 16) });
        else if constexpr (same<T, i8>)
            return (i8)(stored.at[i / 4] >> i % 4 * 8);
        else
            return widen(T{ (u8)(stored.at[i / 4] >> i % 4 * 8) });
    }
};

/* What does not exist reads as zero, except in a cut packet, which only a wary load does not take whole. */
template <class T, int WAY, bool IS_WARY = true>
INLINE fetched<T, WAY> load(const tw_tensor_argument &tensor, const place &at) {
    fetched<T, WAY> strip = {};
    if constexpr (WAY == AS_NUMBER) {
        strip.stored.at[0] = number_in<T>(tensor);
    } else if (IS_WARY && is_cut<WAY>(at)) {
        const T *first = element_at<T, WAY>(tensor, at);
        packet<T, WIDTH> singly = {};
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            if (has(at, i))
                singly.at[i] = first[i];
        memcpy(&strip.stored, &singly, sizeof strip.stored);
    } else {
        UNROLLED_FOR (int i = 0; i < (WAY == SCATTERED ? WIDTH : 1); i++)
            if (is_due<WAY>(at, i))
                strip.take(element_at<T, WAY>(tensor, at, i), i);
    }
    return strip;
}

/* Only a scattered table has indices that vary along the strip. */
template <class T, int WAY, class Indices>
INLINE fetched<T, WAY> look_up(const arguments &a, int table, const place &at, const Indices &indices) {
    fetched<T, WAY> strip = {};
    UNROLLED_FOR (int i = 0; i < (WAY == SCATTERED ? WIDTH : 1); i++) {
        const T *element = element_at<T, WAY>(a.tensors.at[table], at, i);
        if (is_due<WAY>(at, i) && find_entry(a.tables.at[table], indices[i], a.fault, element))
            strip.take(element, i);
    }
    return strip;
}

template <class T, int COUNT> INLINE auto narrow_strip(const wide<T> (&values)[COUNT]) {
    if constexpr ((same<T, f16> || same<T, bf16>) && COUNT > 1) {
        packet<u32, COUNT / 2> pairs;
        UNROLLED_FOR (int i = 0; i < COUNT / 2; i++)
            pairs.at[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
        return pairs;
    } else {
        packet<T, COUNT> stored;
        UNROLLED_FOR (int i = 0; i < COUNT; i++)
            stored.at[i] = narrow<T>(values[i]);
        return stored;
    }
}

template <class T, int WAY>
INLINE void store(const tw_tensor_argument &tensor, const place &at, const wide<T> (&values)[WIDTH]) {
    if constexpr (WAY != PACKED) {
        UNROLLED_FOR (int i = 0; i < (WAY == SCATTERED ? WIDTH : 1); i++)
            if (is_due<WAY>(at, i))
                *element_at<T, WAY>(tensor, at, i) = narrow<T>(values[i]);
    } else if (T *first = element_at<T, WAY>(tensor, at); is_cut<WAY>(at)) {
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            if (has(at, i))
                first[i] = narrow<T>(values[i]);
    } else if (at.present) {
        store_packet(first, narrow_strip<T>(values));
    }
}
