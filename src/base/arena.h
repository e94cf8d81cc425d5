/* Memory that is taken piece by piece and freed all at once. A zeroed arena is empty. */
#pragma once
#include "base/status.h"

typedef struct {
    struct tw_arena_block *newest;
    size_t used;
} tw_arena;

/* Zeroed memory, aligned for any type; NULL if there is none. */
void *tw_arena_alloc(tw_arena *arena, size_t bytes);
void *tw_arena_copy(tw_arena *arena, const void *data, size_t bytes);
void tw_arena_free(tw_arena *arena);

/* Points `pointer` at `count` zeroed items, and yields a status. */
#define TW_NEW(arena, pointer, count) \
    (((pointer) = tw_arena_alloc(arena, (size_t)(count) * sizeof *(pointer))) ? TW_OK : TW_OUT_OF_MEMORY())

/* Makes room for items[count] in an array that only ever grows through this macro, and yields a status.
 * A failure leaves the array as it was. */
#define TW_GROW(arena, items, count) tw_arena_grow(arena, (void *)&(items), (size_t)(count), sizeof *(items))
tw_status tw_arena_grow(tw_arena *arena, void *address_of_items, size_t count, size_t item_bytes);
