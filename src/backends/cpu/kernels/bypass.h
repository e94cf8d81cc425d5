/* Copies that bypass the caches. Memory takes them quickly only as whole lines, in the widest stores. */
#pragma once
#include "backends/cpu/kernels/functions.h"
#include "base/machine.h"

enum { LINE_VECTORS = TW_CACHE_LINE / sizeof(floats) };

typedef uint8_t vector_bytes __attribute__((vector_size(sizeof(floats))));

INLINE void copy_line(char *to, const char *from) {
    FOR_EACH_VECTOR (LINE_VECTORS)
        store_past_caches(to + i * sizeof(floats), load(from + i * sizeof(floats)));
}

/* The first `count` bytes come from `end`. */
INLINE void join_line(char *to, const char *end, const char *from, uint8_t count) {
    vector_bytes index;
    for (size_t i = 0; i < sizeof index; i++)
        index[i] = (uint8_t)i;
    FOR_EACH_VECTOR (LINE_VECTORS) {
        const size_t at = i * sizeof(floats);
        store_past_caches(to + at,
                          choose((ints)(index + (uint8_t)at < count), load(end + at), load(from + at)));
    }
}

/* Goes as far as the first boundary between lines, and gives the number of bytes to there. */
INLINE int64_t start_run(char *to, const char *from, int64_t bytes, const char *end) {
    const int64_t before = (int64_t)((uintptr_t)to % TW_CACHE_LINE), rest = TW_CACHE_LINE - before;
    if (!before)
        return 0;
    if (end && bytes >= rest) {
        join_line(to - before, end, from - before, (uint8_t)before);
        return rest;
    }
    if (end)
        memcpy(to - before, end, (size_t)before);
    memcpy(to, from, (size_t)tw_min(bytes, rest));
    return rest;
}

static void copy_past_caches(const tw_runs *runs) {
    const tw_runs r = *runs;
    for (int64_t run = 0; run < r.count; run++) {
        char *to = tw_element(r.to, run, 0), *end = r.ends + run * TW_CACHE_LINE;
        const char *from = tw_element(r.from, run, 0);
        int64_t done = start_run(to, from, r.bytes, r.resumes ? end : NULL);
        for (; done + TW_CACHE_LINE <= r.bytes; done += TW_CACHE_LINE)
            copy_line(to + done, from + done);
        if (done < r.bytes && r.pauses)
            memcpy(end, from + done, TW_CACHE_LINE);
        else if (done < r.bytes)
            memcpy(to + done, from + done, (size_t)(r.bytes - done));
    }
}
