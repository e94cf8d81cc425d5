#include "backends/cpu/memory.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/machine.h"

enum { MOST_KEPT_BLOCKS = 64, MOST_KEPT_BYTES = 256 << 20 };

typedef struct block {
    struct block *next;
    size_t bytes;
    _Alignas(TW_CACHE_LINE) char data[];
} block;

static block *kept; /* most recently used first */

tw_status tw_cpu_alloc(size_t bytes, void **memory) {
    const bool is_huge = bytes >= TW_HUGE_PAGE;
    if (posix_memalign(memory, is_huge ? TW_HUGE_PAGE : TW_CACHE_LINE, bytes) != 0)
        return TW_FAIL(TW_NO_MEMORY, "cannot allocate %zu bytes", bytes);
    if (is_huge)
        tw_prefer_huge_pages(*memory, bytes);
    return TW_OK;
}

/* The smallest that fits, so that a call which borrows several finds each of them again. */
static block *take_kept(size_t bytes) {
    tw_lock(TW_LOCK_SCRATCH);
    block **best = NULL;
    for (block **link = &kept; *link; link = &(*link)->next)
        if ((*link)->bytes >= bytes && (!best || (*link)->bytes < (*best)->bytes))
            best = link;
    block *taken = best ? *best : NULL;
    if (taken)
        *best = taken->next;
    tw_unlock(TW_LOCK_SCRATCH);
    return taken;
}

tw_status tw_cpu_borrow(size_t bytes, void **memory) {
    block *found = take_kept(bytes);
    if (!found) {
        void *fresh;
        TW_TRY(tw_cpu_alloc(sizeof *found + bytes, &fresh));
        found = fresh;
        found->bytes = bytes;
    }
    *memory = found->data;
    return TW_OK;
}

static void free_list(block *first) {
    for (block *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

/* Detaches the blocks that are past these bounds. The lock is held. */
static block *trim(int most_blocks, size_t most_bytes) {
    block **link = &kept;
    for (; *link && most_blocks > 0 && (*link)->bytes <= most_bytes; link = &(*link)->next) {
        most_blocks--;
        most_bytes -= (*link)->bytes;
    }
    block *surplus = *link;
    *link = NULL;
    return surplus;
}

void tw_cpu_give_back(void *memory) {
    block *given = (block *)((char *)memory - offsetof(block, data));
    if (given->bytes > MOST_KEPT_BYTES) {
        free(given);
        return;
    }
    tw_lock(TW_LOCK_SCRATCH);
    given->next = kept;
    kept = given;
    block *surplus = trim(MOST_KEPT_BLOCKS, MOST_KEPT_BYTES);
    tw_unlock(TW_LOCK_SCRATCH);
    free_list(surplus);
}

/* A library that is loaded and closed many times must not leak them. */
__attribute__((destructor)) static void free_kept(void) {
    tw_lock(TW_LOCK_SCRATCH);
    block *all = trim(0, 0);
    tw_unlock(TW_LOCK_SCRATCH);
    free_list(all);
}
