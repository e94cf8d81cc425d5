/* What the operating system says about this machine. */
#pragma once
#include "base/status.h"

enum { TW_MAX_THREADS = 512, TW_CACHE_LINE = 64, TW_HUGE_PAGE = 2 << 20 };

/* In bytes, and zero where the system does not say. The first two levels are one core's. */
typedef struct {
    int64_t l1, l2, l3;
} tw_caches;

/* TILEWRIGHT_THREADS if it is set, and otherwise the cores that this process may keep busy. */
tw_status tw_count_threads(int *threads);

/* The rest is in machine_linux.c, or else in machine_posix.c. They read the system's files under `root`,
 * which is "" except in tests. */

/* The cores of this thread's affinity, within the process's quota. At least 1. */
int tw_usable_cores(const char *root);
tw_caches tw_find_caches(const char *root);
/* Whether this is a 64-bit Arm CPU with sdot and udot. */
bool tw_has_arm_dot_products(void);
/* A hint, for memory that is aligned to TW_HUGE_PAGE and not yet touched. */
void tw_prefer_huge_pages(void *memory, size_t bytes);
