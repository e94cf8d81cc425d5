/* Every call and file that only Linux has. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/machine.h"

enum { MAX_PATH = 1024, MAX_CPUS = 8192, NO_LIMIT = INT32_MAX };

typedef struct {
    char text[64];
} first_line;

static FILE *open_in(const char *directory, const char *name) {
    char path[MAX_PATH];
    return snprintf(path, sizeof path, "%s/%s", directory, name) < MAX_PATH ? fopen(path, "re") : NULL;
}

/* Empty if the file cannot be read. */
static first_line read_line(const char *directory, const char *name) {
    first_line line = { "" };
    FILE *file = open_in(directory, name);
    if (!file)
        return line;
    if (!fgets(line.text, sizeof line.text, file))
        line.text[0] = '\0';
    fclose(file);
    return line;
}

static int64_t read_number(const char *directory, const char *name) {
    const first_line line = read_line(directory, name);
    return strtoll(line.text, NULL, 10);
}

/* Control groups. Version 2 writes "quota period" or "max period"; version 1 has a file for each. */

static int64_t quota_of_group(const char *directory) {
    const first_line both = read_line(directory, "cpu.max");
    char *rest;
    int64_t quota = strtoll(both.text, &rest, 10), period = strtoll(rest, NULL, 10);
    if (!both.text[0]) {
        quota = read_number(directory, "cpu.cfs_quota_us");
        period = read_number(directory, "cpu.cfs_period_us");
    }
    return quota > 0 && period > 0 ? tw_ceil_div(quota, period) : NO_LIMIT;
}

/* Every ancestor's quota binds too. A container sees its own group at the mount point, under whatever
 * name, and the walk ends there. */
static int64_t quota_with_ancestors(const char *root, const char *controllers, const char *group) {
    char directory[MAX_PATH];
    if (snprintf(directory, sizeof directory, "%s/sys/fs/cgroup/%s%s/", root, controllers, group) >= MAX_PATH)
        return NO_LIMIT;
    const char *mount_end = directory + strlen(directory) - strlen(group) - 1;
    int64_t cores = NO_LIMIT;
    for (char *slash; (slash = strrchr(mount_end, '/'));) {
        *slash = '\0';
        cores = tw_min(cores, quota_of_group(directory));
    }
    return cores;
}

/* Lines read "number:controllers:group", where version 2 names no controllers. */
static int64_t quota_of_process(const char *root) {
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return NO_LIMIT;
    int64_t cores = NO_LIMIT;
    for (char line[MAX_PATH]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "cpu")))
            cores = tw_min(cores, quota_with_ancestors(root, controllers, group));
    }
    fclose(groups);
    return cores;
}

static int64_t cores_of_affinity(void) {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return sysconf(_SC_NPROCESSORS_ONLN);
    return CPU_COUNT_S(sizeof sets, sets);
}

int tw_usable_cores(const char *root) {
    return (int)tw_max(1, tw_min(cores_of_affinity(), quota_of_process(root)));
}

tw_caches tw_find_caches(const char *root) {
    int64_t bytes[4] = { 0 }; /* by level */
    for (int index = 0;; index++) {
        char directory[MAX_PATH];
        snprintf(directory, sizeof directory, "%s/sys/devices/system/cpu/cpu0/cache/index%d", root, index);
        const int64_t level = read_number(directory, "level");
        if (level < 1 || level >= TW_COUNT(bytes))
            return (tw_caches){ bytes[1], bytes[2], bytes[3] };
        const first_line type = read_line(directory, "type");
        if (strcmp(type.text, "Instruction\n") != 0)
            bytes[level] = read_number(directory, "size") * 1024; /* written as "32K" */
    }
}

bool tw_has_arm_dot_products(void) {
#ifdef __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

void tw_prefer_huge_pages(void *memory, size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }
