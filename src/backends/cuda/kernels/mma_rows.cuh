/* Finishes rows that are reduced, and so lie whole in one tile. Neighbouring lanes of a warp hold a strip
 * each. Every pass runs the whole epilogue, and the compiler keeps only what it needs. */
#pragma once
#include "reduce_kinds.cuh"
#include "strip_epilogue.cuh"

constexpr int MEMBERS = TILE_N / WIDTH;
static_assert(MEMBERS <= 32 && 32 % MEMBERS == 0, "a row is within a warp");

template <class T, template <class> class Kind>
INLINE void total_row(T (&terms)[WIDTH], int count, T (&totals)[WIDTH]) {
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        terms[i] = i < count ? terms[i] : Kind<T>::start();
    UNROLLED_FOR (int step = WIDTH / 2; step > 0; step /= 2)
        UNROLLED_FOR (int i = 0; i < step; i++)
            terms[i] = Kind<T>::combine(terms[i], terms[i + step]);
    UNROLLED_FOR (int step = MEMBERS / 2; step > 0; step /= 2)
        terms[0] = Kind<T>::combine(terms[0], __shfl_xor_sync(~0U, terms[0], step));
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        totals[i] = terms[0];
}

/* The whole warp comes here, with a count of zero where a strip does not exist. `e` has the sums, and zeros.
 */
INLINE void finish_row(const tensor_list &matrices, strip at, elements<WIDTH> &e) {
    const tw_extents_argument unbatched = {};
    const strip first_element = { 0, at.row, 0, at.column == 0 && at.count > 0 };
#define TOTAL(node, type, kind, its_pass) \
    if (its_pass == pass)                 \
        total_row<type, kind>(e.term##node, at.count, e.total##node);
#define WRITE_ROW(t, type, way) \
    write_strip<type, way>(matrices.at[t], unbatched, IS_BY_ROW >> t & 1 ? first_element : at, e.tensor##t);
    read_inputs(matrices, unbatched, at, e);
    UNROLLED_FOR (int pass = 0; pass <= REDUCING_STAGES; pass++) {
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            epilogue(e, i);
        EACH_REDUCTION(TOTAL)
    }
    EACH_STORE(WRITE_ROW)
}
