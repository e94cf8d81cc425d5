#include "base/digest.h"

#include <string.h>

/* Every step is invertible, so inputs that differ in one word never collide. */
static inline void absorb(tw_digest *digest, uint64_t word) {
    uint64_t low = (digest->low ^ word) * 0x9E3779B97F4A7C15U;
    low ^= low >> 29;
    uint64_t high = (digest->high + low + 1) * 0xD6E8FEB86659FD93U;
    high ^= high >> 32;
    *digest = (tw_digest){ .low = high, .high = low };
}

void tw_digest_add(tw_digest *digest, const void *data, size_t bytes) {
    tw_digest state = *digest;
    const char *next = data;
    size_t left = bytes;
    for (uint64_t word; left >= sizeof word; left -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        absorb(&state, word);
    }
    uint64_t tail = 0;
    if (left)
        memcpy(&tail, next, left);
    absorb(&state, tail);
    absorb(&state, bytes);
    *digest = state;
}

void tw_digest_add_string(tw_digest *digest, const char *string) {
    tw_digest_add(digest, string, strlen(string));
}

void tw_digest_add_integer(tw_digest *digest, int64_t value) { absorb(digest, (uint64_t)value); }
