/* A 128-bit name for some bytes. It guards against accidents, not against an adversary. */
#pragma once
#include "base/common.h"

typedef struct {
    uint64_t low, high;
} tw_digest;

/* Each call adds one field, with its length, so that neighbouring fields cannot blur. Start from zero. */
void tw_digest_add(tw_digest *digest, const void *data, size_t bytes);
void tw_digest_add_string(tw_digest *digest, const char *string);
void tw_digest_add_integer(tw_digest *digest, int64_t value);

static inline bool tw_digest_equal(tw_digest a, tw_digest b) { return a.low == b.low && a.high == b.high; }
