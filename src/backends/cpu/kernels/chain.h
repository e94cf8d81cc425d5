/* Runs a tw_chain. Choosing each link's code costs about as much as one vector's work, so a strip has many.
 */
#pragma once
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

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

/* In the smallest units, since many allocators align to no more. The hardware joins them into lines. */
INLINE void store_past_caches(float *to, const floats *x, int vectors, int count) {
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

#define ARITHMETIC_LINK(op, meaning)                                                     \
    case op:                                                                             \
        FOR_EACH_VECTOR (vectors) {                                                      \
            const floats y = load_lanes((char *)(at + i * LANES), sizeof(float), count); \
            x[i] = (meaning);                                                            \
        }                                                                                \
        break;                                                                           \
    case (op) + TW_LINK_BY_ROW:                                                          \
        FOR_EACH_VECTOR (vectors) {                                                      \
            const floats y = splat(*starts[link]);                                       \
            x[i] = (meaning);                                                            \
        }                                                                                \
        break

/* Either several whole vectors, or one of `count` lanes. */
INLINE void run_links(const tw_link *links, int link_count, float *const *starts, int64_t column, int vectors,
                      int count, running_total *r) {
    floats x[STRIP_VECTORS] = { 0 };
    for (int link = 0; link < link_count; link++) {
        float *at = starts[link] + column;
        switch ((int)links[link].op) {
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
            exponentials(x, vectors < 4 ? vectors : 4);
            if (vectors > 4)
                exponentials(x + STRIP_VECTORS - 4, 4);
            break;
        case TW_LINK_STORE: store_vectors(at, x, vectors, count); break;
        case TW_LINK_BYPASS: store_past_caches(at, x, vectors, count); break;
        case TW_LINK_SUM: fold_vectors(r, x, vectors, count, true); return;
        case TW_LINK_AMAX: fold_vectors(r, x, vectors, count, false); return;
        default: __builtin_unreachable();
        }
    }
}

INLINE float sum_of_lanes(floats x) {
    four_floats sum = four_lanes_of(x, 0);
    UNROLL
    for (int first = 4; first < LANES; first += 4)
        sum += four_lanes_of(x, first);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float amax_of_lanes(running_total r, float so_far) {
    int32_t any_nan = isnan(so_far);
    FOR_EACH_VECTOR (LANES) {
        so_far = so_far > r.total[i] ? so_far : r.total[i];
        any_nan |= r.nans[i];
    }
    return any_nan ? NAN : so_far;
}

typedef struct {
    uintptr_t next, until;
    int64_t step;
} chain_stream;

INLINE void prefetch_for_strip(chain_stream *streams, int count) {
    for (chain_stream *s = streams; s < streams + count; s++) {
        const uintptr_t until = s->until += (uintptr_t)s->step;
        uintptr_t line = s->next;
        for (; line < until; line += TW_CACHE_LINE)
            __builtin_prefetch((const void *)line, 0, 2);
        s->next = line;
    }
}

static void run_chain(const tw_chain *chain) {
    const tw_link *links = chain->links;
    const int link_count = chain->link_count, ahead_count = chain->ahead_count;
    const int64_t rows = chain->rows, columns = chain->columns,
                  whole = columns / STRIP_COLUMNS * STRIP_COLUMNS;
    const int64_t halves = columns - columns % (STRIP_COLUMNS / 2);
    const tw_link_op last = links[link_count - 1].op;
    chain_stream streams[TW_AHEAD_STREAMS];
    for (int i = 0; i < ahead_count; i++)
        streams[i] =
            (chain_stream){ chain->ahead[i].start, chain->ahead[i].start,
                            tw_ceil_div(chain->ahead[i].bytes, rows * tw_ceil_div(columns, STRIP_COLUMNS)) };
    for (int64_t row = 0; row < rows; row++) {
        float *starts[TW_MAX_LINKS];
        for (int i = 0; i < link_count; i++)
            starts[i] =
                (float *)(chain->origins[links[i].origin] + links[i].offset + row * links[i].row_stride);
        running_total r = { splat(last == TW_LINK_AMAX ? -INFINITY : 0) };
        for (int64_t column = 0; column < whole; column += STRIP_COLUMNS) {
            prefetch_for_strip(streams, ahead_count);
            run_links(links, link_count, starts, column, STRIP_VECTORS, LANES, &r);
        }
        if (whole < columns)
            prefetch_for_strip(streams, ahead_count);
        if (halves > whole)
            run_links(links, link_count, starts, whole, STRIP_VECTORS / 2, LANES, &r);
        for (int64_t column = halves; column < columns; column += LANES)
            run_links(links, link_count, starts, column, 1, (int)tw_min(LANES, columns - column), &r);
        if (last == TW_LINK_SUM)
            *(double *)starts[link_count - 1] += sum_of_lanes(r.total);
        else if (last == TW_LINK_AMAX)
            *starts[link_count - 1] = amax_of_lanes(r, *starts[link_count - 1]);
    }
}
