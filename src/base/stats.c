#include "base/stats.h"

#include "base/common.h"

_Atomic int64_t tw_counts[TW_FALLBACKS + 1];

int64_t tw_stat(tw_counter counter) {
    return (unsigned)counter < (unsigned)TW_COUNT(tw_counts) ? atomic_load(&tw_counts[counter]) : 0;
}
