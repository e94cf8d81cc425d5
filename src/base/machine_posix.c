/* The machine as POSIX shows it: no affinity, no quota, no caches and no huge pages. */
#include <unistd.h>

#include "base/machine.h"

int tw_usable_cores(const char *root) {
#ifdef _SC_NPROCESSORS_ONLN
    return (int)tw_max(1, sysconf(_SC_NPROCESSORS_ONLN));
#else
    return 1;
#endif
}

tw_caches tw_find_caches(const char *root) { return (tw_caches){ 0 }; }

bool tw_has_arm_dot_products(void) {
#ifdef __ARM_FEATURE_DOTPROD
    return true;
#else
    return false;
#endif
}

void tw_prefer_huge_pages(void *memory, size_t bytes) {}
