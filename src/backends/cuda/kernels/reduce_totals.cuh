/* Combines terms in a fixed order: within a strip, a round, a thread, a team, and last the blocks of a row.
 */
#pragma once
#include "reduce_kinds.cuh"
#include "reduce_tensors.cuh"

constexpr int MEMBER_STRIDE = ACROSS ? TEAMS : 1;
constexpr int IN_A_WARP = MEMBER_STRIDE >= 32 ? 1 : TEAM * MEMBER_STRIDE < 32 ? TEAM : 32 / MEMBER_STRIDE;
constexpr int WARPS = TEAM / IN_A_WARP; /* that a team is spread over */

/* One reduction's values for a thread's rows. */
template <class T, template <class> class Kind> struct totals {
    using values = packet<T, STRIP_ROWS>;
    values of;

    INLINE totals() {
        UNROLLED_FOR (int row = 0; row < STRIP_ROWS; row++)
            of.at[row] = Kind<T>::start();
    }

    template <class From> INLINE void add(const packet<From, STRIP_ROWS> &more) {
        UNROLLED_FOR (int row = 0; row < STRIP_ROWS; row++)
            of.at[row] = Kind<T>::combine(of.at[row], (T)more.at[row]);
    }

    static INLINE values total_of(const T (&terms)[WIDTH], u32 present) {
        T tree[WIDTH];
        values total;
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            tree[i] = present >> i & 1 ? terms[i] : Kind<T>::start();
        UNROLLED_FOR (int step = STRIP_POSITIONS / 2; step > 0; step /= 2)
            UNROLLED_FOR (int i = 0; i < step; i++)
                tree[i] = Kind<T>::combine(tree[i], tree[i + step]);
        UNROLLED_FOR (int row = 0; row < STRIP_ROWS; row++)
            total.at[row] = tree[row];
        return total;
    }

    /* No branch holds the terms' own work, so that later passes can reuse it. */
    INLINE void add_strip(const place &at, const T (&terms)[WIDTH]) {
        values strip = total_of(terms, WHOLE);
        if (IS_RAGGED && is_partial(at))
            strip = total_of(terms, at.present);
        UNROLLED_FOR (int row = 0; row < STRIP_ROWS; row++)
            of.at[row] = Kind<T>::combine(of.at[row], at.present ? strip.at[row] : Kind<T>::start());
    }

    template <int MEMBERS> INLINE void share_in_warp() {
        UNROLLED_FOR (int step = MEMBERS / 2; step > 0; step /= 2)
            UNROLLED_FOR (int row = 0; row < STRIP_ROWS; row++)
                of.at[row] =
                    Kind<T>::combine(of.at[row], __shfl_xor_sync(~0U, of.at[row], step * MEMBER_STRIDE));
    }

    /* Gives every member the team's total. The whole block comes here. */
    INLINE void share(void *shared) {
        share_in_warp<IN_A_WARP>();
        if constexpr (WARPS > 1) {
            constexpr int READERS = WARPS < IN_A_WARP ? WARPS : IN_A_WARP;
            values *by_warp = (values *)shared + this_team();
            __syncthreads(); /* the last reduction's have been read */
            if (this_member() % IN_A_WARP == 0)
                by_warp[this_member() / IN_A_WARP * TEAMS] = of;
            __syncthreads();
            of = by_warp[this_member() % READERS * TEAMS];
            UNROLLED_FOR (int warp = READERS; warp < WARPS; warp += READERS)
                add(values(by_warp[(warp + this_member() % READERS) * TEAMS]));
            share_in_warp<READERS>();
        }
    }
};

template <class T, template <class> class Kind>
using lasting_totals = totals<typename Kind<T>::lasting, Kind>;

/* Where the team's totals for the first part of its rows are kept between launches. The parts are TEAMS
 * apart. */
template <class T> INLINE packet<T, STRIP_ROWS> *partial_totals(const arguments &a, int reduction, u32 band) {
    return (packet<T, STRIP_ROWS> *)(a.workspace + reduction * a.shape.partial_bytes) +
           (i64)band * a.shape.parts * TEAMS + this_team();
}

/* This member's share of the parts. */
template <class T, template <class> class Kind>
INLINE void add_parts(const arguments &a, const packet<T, STRIP_ROWS> *partials, totals<T, Kind> &total) {
    constexpr int AT_ONCE = STRIP_ROWS * sizeof(T) <= 16 ? 8 : STRIP_ROWS * sizeof(T) <= 32 ? 4 : 2;
    lasting_totals<T, Kind> lasting;
#pragma unroll 1
    for (int first = this_member(); first < a.shape.parts; first += AT_ONCE * TEAM) {
        totals<T, Kind> parts[AT_ONCE];
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            if (first + i * TEAM < a.shape.parts)
                parts[i].of = partials[(first + i * TEAM) * TEAMS];
        UNROLLED_FOR (int i = 1; i < AT_ONCE; i++)
            parts[0].add(parts[i].of);
        lasting.add(parts[0].of);
    }
    total.add(lasting.of);
}
