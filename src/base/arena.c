#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 16 << 10, FIRST_CAPACITY = 8 };

struct tw_arena_block {
    struct tw_arena_block *older;
    size_t bytes;
    max_align_t data[];
};

void *tw_arena_alloc(tw_arena *arena, size_t bytes) {
    bytes = (size_t)tw_round_up((int64_t)bytes, _Alignof(max_align_t));
    if (!arena->newest || bytes > arena->newest->bytes - arena->used) {
        const size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        struct tw_arena_block *block = malloc(sizeof *block + capacity);
        if (!block)
            return NULL;
        block->older = arena->newest;
        block->bytes = capacity;
        *arena = (tw_arena){ .newest = block };
    }
    char *memory = (char *)arena->newest->data + arena->used;
    arena->used += bytes;
    return memset(memory, 0, bytes);
}

void *tw_arena_copy(tw_arena *arena, const void *data, size_t bytes) {
    void *copy = tw_arena_alloc(arena, bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

/* The capacity is implied: it doubles whenever the count reaches a power of two. */
tw_status tw_arena_grow(tw_arena *arena, void *address_of_items, size_t count, size_t item_bytes) {
    if (count > 0 && (count < FIRST_CAPACITY || (count & (count - 1)) != 0))
        return TW_OK;
    void *items, *larger = tw_arena_alloc(arena, (count ? 2 * count : FIRST_CAPACITY) * item_bytes);
    if (!larger)
        return TW_OUT_OF_MEMORY();
    if (count) {
        memcpy(&items, address_of_items, sizeof items);
        memcpy(larger, items, count * item_bytes);
    }
    memcpy(address_of_items, &larger, sizeof larger);
    return TW_OK;
}

void tw_arena_free(tw_arena *arena) {
    while (arena->newest) {
        struct tw_arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->used = 0;
}
