/* Whole files. */
#pragma once
#include "base/text.h"

/* Puts a file in place by renaming, so that readers see all of the old one or all of the new. Folders above
 * it are made, for their user alone. */
tw_status tw_replace_file(const char *path, const void *data, size_t bytes, unsigned mode);
void tw_make_folders_above(const char *path);

/* Appends all that is left of an open file. */
tw_status tw_read_rest(int file, const char *path, tw_text *contents);
