/* Runs a tw_chain. Choosing each link's code costs about as much as one vector's work, so a strip has many.
 */
#pragma once
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/functions.h"
#include "base/machine.h"

enum { STRIP_VECTORS = LANES < 16 ? 8 : 4, STRIP_COLUMNS = STRIP_VECTORS * LANES };

typedef float four_floats __attribute__((vector_size(4 * sizeof(float))));

typedef struct {
    floats total;
    ints nans; /* noted apart, which keeps them out of the chain of maxima */
} running_total;

INLINE four_floats four_lanes_of(floats x, int first) {
    return (four_floats){ x[first], x[first + 1], x[first + 2], x[first + 3] };
}

INLINE floats lanes_or(floats x, int count, float otherwise) {
    ints index;
    FOR_EACH_VECTOR (LANES)
        index[i] = (int32_t)i;
    return count == LANES ? x : choose(index < count, x, splat(otherwise));
}

INLINE void store_vectors(float *to, const floats *x, int vectors, int count) {
    FOR_EACH_VECTOR (vectors) {
        if (count == LANES)
            store(to + i * LANES, x[i]);
        else
            store_first(to, x[i], count);
    }
}

/* Many allocators align only to the smallest unit, which is slower. The hardware joins those into lines. */
INLINE void store_vectors_past_caches(float *to, const floats *x, int vectors, int count) {
    if (count == LANES && (uintptr_t)to % sizeof(floats) == 0) {
        FOR_EACH_VECTOR (vectors)
            store_past_caches(to + i * LANES, x[i]);
        return;
    }
#ifdef __SSE2__
    if (count == LANES && (uintptr_t)to % sizeof(four_floats) == 0) {
        FOR_EACH_VECTOR (vectors) {
            UNROLL
            for (int first = 0; first < LANES; first += 4)
                _mm_stream_ps(to + i * LANES + first, four_lanes_of(x[i], first));
        }
        return;
    }
#endif
    store_vectors(to, x, vectors, count);
}

/* Pairwise, so that few steps wait for each other. */
INLINE void fold_vectors(running_total *r, floats *x, int vectors, int count, bool sums) {
    x[0] = lanes_or(x[0], count, sums ? 0 : -INFINITY);
    FOR_EACH_VECTOR (vectors)
        r->nans |= sums ? splat_int(0) : is_nan(x[i]);
    UNROLL
    for (int level = 1; level <= 3; level++) {
        const int half = vectors >> level;
        FOR_EACH_VECTOR (half)
            x[i] = sums ? x[i] + x[i + half] : greater(x[i], x[i + half]);
    }
    r->total = sums ? r->total + x[0] : greater(r->total, x[0]);
}

INLINE void exponentiate(floats *x, int vectors, bool normal) {
    exponentials(x, vectors < 4 ? vectors : 4, normal);
    if (vectors > 4)
        exponentials(x + STRIP_VECTORS - 4, 4, normal);
}

#define ARITHMETIC_LINK(op, meaning)                                                     \
    case op:                                                                             \
        FOR_EACH_VECTOR (vectors) {                                                      \
            const floats y = load_lanes((char *)(at + i * LANES), sizeof(float), count); \
            x[i] = (meaning);                                                            \
        }                                                                                \
        break;                                                                           \
    case (op) + TW_LINK_BY_ROW:                                                          \
        FOR_EACH_VECTOR (vectors) {                                                      \
            const floats y = splat(*start);                                              \
            x[i] = (meaning);                                                            \
        }                                                                                \
        break

/* On either several whole vectors, or one of `count` lanes. */
INLINE void run_link(int op, float *start, int64_t column, floats *x, int vectors, int count,
                     running_total *r) {
    float *at = start + column;
    switch (op) {
        ARITHMETIC_LINK(TW_LINK_LOAD, y);
        ARITHMETIC_LINK(TW_LINK_ADD, x[i] + y);
        ARITHMETIC_LINK(TW_LINK_SUB, x[i] - y);
        ARITHMETIC_LINK(TW_LINK_MUL, x[i] * y);
        ARITHMETIC_LINK(TW_LINK_DIV, x[i] / y);
    case TW_LINK_SQUARE:
        FOR_EACH_VECTOR (vectors)
            x[i] *= x[i];
        break;
    case TW_LINK_EXP:
        if (vectors == STRIP_VECTORS && have_normal_exponentials(x, vectors))
            exponentiate(x, vectors, true);
        else
            exponentiate(x, vectors, false);
        break;
    case TW_LINK_STORE: store_vectors(at, x, vectors, count); break;
    case TW_LINK_BYPASS: store_vectors_past_caches(at, x, vectors, count); break;
    case TW_LINK_SUM: fold_vectors(r, x, vectors, count, true); break;
    case TW_LINK_AMAX: fold_vectors(r, x, vectors, count, false); break;
    default: __builtin_unreachable();
    }
}

INLINE void run_links(const tw_chain *chain, float *const *starts, int64_t column, int vectors, int count,
                      running_total *r) {
    floats x[STRIP_VECTORS] = { 0 };
    const tw_link *links = chain->links;
    for (int link = 0, end = chain->link_count; link < end; link++)
        run_link(links[link].op, starts[link], column, x, vectors, count, r);
}

INLINE void run_known_links(uint64_t key, float *const *starts, int64_t column, running_total *r) {
    floats x[STRIP_VECTORS] = { 0 };
    UNROLL
    for (int link = 0; link < TW_KEYED_LINKS; link++)
        if (tw_keyed_op(key, link) != TW_NO_LINK)
            run_link(tw_keyed_op(key, link), starts[link], column, x, STRIP_VECTORS, LANES, r);
}

INLINE float sum_of_lanes(floats x) {
    four_floats sum = four_lanes_of(x, 0);
    UNROLL
    for (int first = 4; first < LANES; first += 4)
        sum += four_lanes_of(x, first);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float amax_of_lanes(running_total r, float so_far) {
    UNROLL
    for (int level = 1; 1 << level <= LANES; level++)
        r.total = greater(r.total, (floats)swap_lanes((ints)r.total, LANES >> level));
    return has_negative_lane(r.nans) || isnan(so_far) ? NAN : so_far > r.total[0] ? so_far : r.total[0];
}

typedef struct {
    uintptr_t next, until;
    int64_t step;
} chain_stream;

INLINE void advance_stream(chain_stream *s) {
    const uintptr_t until = s->until += (uintptr_t)s->step;
    uintptr_t line = s->next;
    for (; line < until; line += TW_CACHE_LINE)
        __builtin_prefetch((const void *)line, 0, 2);
    s->next = line;
}

/* Most chains have one stream, which then stays in registers. */
INLINE void prefetch_for_strip(chain_stream *first, chain_stream *streams, int count) {
    advance_stream(first);
    for (int i = 1; i < count; i++)
        advance_stream(&streams[i]);
}

INLINE float *start_of_row(const tw_chain *chain, int link, int64_t row) {
    const tw_link *l = &chain->links[link];
    return (float *)(chain->origins[l->origin] + l->offset + row * l->row_stride);
}

/* The columns after the last whole strip. */
__attribute__((noinline)) static running_total finish_row(const tw_chain *chain, int64_t row, int64_t column,
                                                          running_total r) {
    float *starts[TW_MAX_LINKS];
    for (int i = 0; i < chain->link_count; i++)
        starts[i] = start_of_row(chain, i, row);
    if (chain->columns - column >= STRIP_COLUMNS / 2) {
        run_links(chain, starts, column, STRIP_VECTORS / 2, LANES, &r);
        column += STRIP_COLUMNS / 2;
    }
    for (; column < chain->columns; column += LANES)
        run_links(chain, starts, column, 1, (int)tw_min(LANES, chain->columns - column), &r);
    return r;
}

/* With a key, the links are known when this is compiled. */
INLINE void run_rows(const tw_chain *chain, chain_stream *streams, uint64_t key) {
    const tw_link *links = chain->links;
    const int link_count = key ? tw_keyed_count(key) : chain->link_count, ahead_count = chain->ahead_count;
    const int last = key ? tw_keyed_op(key, link_count - 1) : (int)links[link_count - 1].op;
    const int64_t rows = chain->rows, columns = chain->columns,
                  whole = columns / STRIP_COLUMNS * STRIP_COLUMNS;
    const int64_t lead = chain->lead;
    chain_stream first = streams[0];
    float *starts[TW_MAX_LINKS];
    int64_t strides[TW_MAX_LINKS] = { 0 };
    UNROLL
    for (int i = 0; i < TW_MAX_LINKS; i++)
        if (i < link_count) {
            starts[i] = start_of_row(chain, i, 0);
            strides[i] = links[i].row_stride;
        }
    for (int64_t row = 0; row < rows; row++) {
        running_total r = { splat(last == TW_LINK_AMAX ? -INFINITY : 0) };
        for (int64_t column = 0; column < whole; column += STRIP_COLUMNS) {
            prefetch_for_strip(&first, streams, ahead_count);
            if (lead)
                prefetch_rows((uintptr_t)(starts[0] + column) + (uintptr_t)lead, 0, 1,
                              STRIP_VECTORS * sizeof(floats));
            if (key)
                run_known_links(key, starts, column, &r);
            else
                run_links(chain, starts, column, STRIP_VECTORS, LANES, &r);
        }
        if (whole < columns) {
            prefetch_for_strip(&first, streams, ahead_count);
            r = finish_row(chain, row, whole, r);
        }
        if (last == TW_LINK_SUM)
            *(double *)starts[link_count - 1] += sum_of_lanes(r.total);
        else if (last == TW_LINK_AMAX)
            *starts[link_count - 1] = amax_of_lanes(r, *starts[link_count - 1]);
        UNROLL
        for (int i = 0; i < TW_MAX_LINKS; i++)
            if (i < link_count)
                starts[i] = (float *)((uintptr_t)starts[i] + (uintptr_t)strides[i]);
    }
}

#define COMPILED_CASE(...) \
    case TW_CHAIN_KEY(__VA_ARGS__): run_rows(chain, streams, TW_CHAIN_KEY(__VA_ARGS__)); break;

static void run_chain(const tw_chain *chain) {
    const int64_t strips = chain->rows * tw_ceil_div(chain->columns, STRIP_COLUMNS);
    chain_stream streams[TW_AHEAD_STREAMS];
    streams[0] = (chain_stream){ 0 };
    for (int i = 0; i < chain->ahead_count; i++)
        streams[i] = (chain_stream){ chain->ahead[i].start, chain->ahead[i].start,
                                     tw_ceil_div(chain->ahead[i].bytes, strips) };
    switch (tw_key_of(chain)) {
        TW_COMPILED_CHAINS(COMPILED_CASE)
    default: run_rows(chain, streams, 0);
    }
}
