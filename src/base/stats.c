#include "base/stats.h"

#include "base/common.h"

_Atomic int64_t tw_counts[TW_FALLBACKS + 1], tw_quick_launches;

int64_t tw_stat(tw_counter counter) {
    if ((unsigned)counter >= (unsigned)TW_COUNT(tw_counts))
        return 0;
    return atomic_load(&tw_counts[counter]) + (counter == TW_LAUNCHES ? atomic_load(&tw_quick_launches) : 0);
}
