/* The counters behind tw_stat. */
#pragma once
#include <stdatomic.h>

#include "tilewright.h"

extern _Atomic int64_t tw_counts[TW_FALLBACKS + 1], tw_quick_launches;

static inline void tw_count(tw_counter counter) {
    atomic_fetch_add_explicit(&tw_counts[counter], 1, memory_order_relaxed);
}

/* A locked addition would take a third of a tiny product's time. Without it, racing threads lose counts. */
static inline void tw_count_quick_launch(void) {
    const int64_t count = atomic_load_explicit(&tw_quick_launches, memory_order_relaxed);
    atomic_store_explicit(&tw_quick_launches, count + 1, memory_order_relaxed);
}
