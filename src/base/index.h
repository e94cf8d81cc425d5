/* Finds an item of a list by its digest, in constant time. A zeroed index is empty. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"

typedef struct {
    size_t count, capacity;
    struct tw_index_slot *slots;
} tw_index;

/* The place that was last set for this key, or TW_NONE. */
int tw_index_find(const tw_index *index, tw_digest key);
/* The index lives in the arena, which must always be the same. */
tw_status tw_index_set(tw_index *index, tw_arena *arena, tw_digest key, int place);
