/* Compiled kernels on disk: one checksummed file for each, published by renaming. Any fault is a miss. */
#pragma once
#include "base/digest.h"
#include "base/text.h"

/* TILEWRIGHT_CACHE_DIR, or else tilewright in the user's cache folder. Nothing if there is neither. */
void tw_print_cache_folder(tw_text *path);

/* Says what an entry is, for listings. */
typedef struct {
    char kernel[112], architecture[16];
} tw_cache_label;

/* What was written under this key, for free(); or NULL. A hit becomes the entry's last use. */
void *tw_cache_read(tw_digest key, size_t *bytes);
void tw_cache_write(tw_digest key, const tw_cache_label *label, const void *data, size_t bytes);

/* Makes the folder for entries, or says why writes would be lost. */
tw_status tw_cache_prepare(void);

typedef struct {
    enum { TW_SOUND_ENTRY, TW_DAMAGED_ENTRY, TW_DRAFT /* being written, or left by a crash */ } state;
    const char *path;
    tw_cache_label label; /* of a sound entry */
    int64_t bytes;
    double used_s; /* since 1970 */
} tw_cache_file;

/* The cache's own files and no others, the most recently used first. Reading them counts as no use. */
tw_status tw_cache_survey(tw_arena *arena, tw_cache_file **files, int *count);
