#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr
#include "base/search.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/settings.h"

void tw_folder_of(const void *address, char *folder, size_t size) {
    Dl_info info;
    const char *slash = dladdr(address, &info) && info.dli_fname ? strrchr(info.dli_fname, '/') : NULL;
    snprintf(folder, size, "%.*s", slash ? (int)(slash - info.dli_fname) : 0, slash ? info.dli_fname : "");
}

static bool search(const char *start, const char *route, const char *pattern, bool (*accept)(const char *)) {
    char whole[1280];
    glob_t matches = { 0 };
    bool accepted = false;
    if (start && *start &&
        snprintf(whole, sizeof whole, "%s/%s/%s", start, route, pattern) < (int)sizeof whole)
        glob(whole, 0, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc && !accepted; i++)
        accepted = accept(matches.gl_pathv[i]);
    globfree(&matches);
    return accepted;
}

/* From our own package, from the bin or lib folder of an environment, or in the active environment. */
bool tw_search_packages(const char *pattern, bool (*accept)(const char *)) {
    static const char here = 0;
    char own[1024];
    tw_folder_of(&here, own, sizeof own);
    return search(own, "..", pattern, accept) ||
           search(own, "../lib/python3*/site-packages", pattern, accept) ||
           search(tw_setting("VIRTUAL_ENV"), "lib/python3*/site-packages", pattern, accept);
}
