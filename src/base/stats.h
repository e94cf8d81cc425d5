/* The counters behind tw_stat. */
#pragma once
#include <stdatomic.h>

#include "tilewright.h"

extern _Atomic int64_t tw_counts[TW_FALLBACKS + 1];

static inline void tw_count(tw_counter counter) {
    atomic_fetch_add_explicit(&tw_counts[counter], 1, memory_order_relaxed);
}
