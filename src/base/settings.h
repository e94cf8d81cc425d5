/* What the whole process is set to: its environment, and whether it is in a fresh start. */
#pragma once
#include "base/common.h"

/* An environment variable; NULL if it is unset or empty. */
const char *tw_setting(const char *name);
/* Set, and not to 0. */
bool tw_setting_is_on(const char *name);

/* 0 outside tw_begin_fresh and tw_end_fresh, and else a number of that fresh start's own. A cache in
 * memory makes it part of its keys, so that nothing in use has to be freed. */
int tw_fresh_start(void);
static inline bool tw_is_fresh(void) { return tw_fresh_start() != 0; }
