#include "base/stats.h"

#include <stdatomic.h>

#include "base/common.h"

static _Atomic int64_t counts[TW_FALLBACKS + 1];

void tw_count(tw_counter counter) { atomic_fetch_add_explicit(&counts[counter], 1, memory_order_relaxed); }

int64_t tw_stat(tw_counter counter) {
    return (unsigned)counter < (unsigned)TW_COUNT(counts) ? atomic_load(&counts[counter]) : 0;
}
