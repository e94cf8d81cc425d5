#include "base/machine.h"

#include <stdlib.h>

#include "base/settings.h"

tw_status tw_count_threads(int *threads) {
    const char *setting = tw_setting("TILEWRIGHT_THREADS");
    if (!setting) {
        *threads = (int)tw_min(tw_usable_cores(""), TW_MAX_THREADS);
        return TW_OK;
    }
    char *end;
    const long count = strtol(setting, &end, 10);
    if (*end || count < 1 || count > TW_MAX_THREADS)
        return TW_FAIL(TW_BAD_VALUE, "TILEWRIGHT_THREADS is '%.32s': it must be a number from 1 to %d",
                       setting, TW_MAX_THREADS);
    *threads = (int)count;
    return TW_OK;
}
