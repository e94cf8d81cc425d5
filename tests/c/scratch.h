/* A temporary folder that is the process's kernel cache too, and is removed when it exits. */
#pragma once
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/settings.h"

static char scratch_folder[1024];

static inline int remove_item(const char *path, const struct stat *status, int kind, struct FTW *place) {
    remove(path);
    return 0;
}

static inline void remove_scratch(void) { nftw(scratch_folder, remove_item, 8, FTW_DEPTH | FTW_PHYS); }

static inline void make_scratch(void) {
    snprintf(scratch_folder, sizeof scratch_folder, "%s/tilewright-test-XXXXXX",
             tw_setting("TMPDIR") ? tw_setting("TMPDIR") : "/tmp");
    if (!mkdtemp(scratch_folder) || setenv("TILEWRIGHT_CACHE_DIR", scratch_folder, true) != 0)
        abort();
    atexit(remove_scratch);
}

/* It lasts until the next call. */
static inline const char *scratch_path(const char *name) {
    static char path[2 * sizeof scratch_folder];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    return path;
}
