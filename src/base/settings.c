#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "tilewright.h"

const char *tw_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool tw_setting_is_on(const char *name) {
    const char *value = tw_setting(name);
    return value && strcmp(value, "0") != 0;
}

static _Atomic int current;

int tw_fresh_start(void) { return current; }

static void change_depth(int change) {
    static int depth, starts;
    tw_lock(TW_LOCK_PLANS);
    depth = (int)tw_max(0, depth + change);
    current = depth ? ++starts : 0;
    tw_unlock(TW_LOCK_PLANS);
}

void tw_begin_fresh(void) { change_depth(+1); }
void tw_end_fresh(void) { change_depth(-1); }
