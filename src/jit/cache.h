/* Compiled kernels on disk: one checksummed file for each, published by renaming. Any fault is a miss. */
#pragma once
#include "base/digest.h"
#include "base/text.h"

/* TILEWRIGHT_CACHE_DIR, or else tilewright in the user's cache folder. Nothing if there is neither. */
void tw_print_cache_folder(tw_text *path);

/* What was written under this key, for free(); or NULL. */
void *tw_cache_read(tw_digest key, size_t *bytes);
void tw_cache_write(tw_digest key, const void *data, size_t bytes);
