#include "base/index.h"

enum { FIRST_CAPACITY = 16 };

typedef struct tw_index_slot {
    tw_digest key;
    int place;
    bool is_used;
} slot;

/* The key's own, or else a free one: at least half are. */
static slot *slot_of(const tw_index *index, tw_digest key) {
    size_t at = key.low % index->capacity;
    while (index->slots[at].is_used && !tw_digest_equal(index->slots[at].key, key))
        at = (at + 1) % index->capacity;
    return &index->slots[at];
}

int tw_index_find(const tw_index *index, tw_digest key) {
    const slot *found = index->count ? slot_of(index, key) : NULL;
    return found && found->is_used ? found->place : TW_NONE;
}

static tw_status enlarge(tw_index *index, tw_arena *arena) {
    tw_index larger = { index->count, index->capacity ? 2 * index->capacity : FIRST_CAPACITY };
    TW_TRY(TW_NEW(arena, larger.slots, larger.capacity));
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].is_used)
            *slot_of(&larger, index->slots[i].key) = index->slots[i];
    *index = larger;
    return TW_OK;
}

tw_status tw_index_set(tw_index *index, tw_arena *arena, tw_digest key, int place) {
    if (2 * index->count >= index->capacity)
        TW_TRY(enlarge(index, arena));
    slot *found = slot_of(index, key);
    index->count += !found->is_used;
    *found = (slot){ key, place, true };
    return TW_OK;
}
