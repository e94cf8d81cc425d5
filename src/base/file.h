/* Whole files. */
#pragma once
#include "base/text.h"

/* Puts a file in place by renaming, so that readers see all of the old one or all of the new. Folders above
 * it are made, for their user alone. */
tw_status tw_replace_file(const char *path, const void *data, size_t bytes, unsigned mode);
tw_status tw_make_folders_above(const char *path);

/* Leaves errno set if it fails. */
bool tw_write_all(int file, const void *data, size_t bytes);

/* Whether this errno says that no file has a name. Any other leaves open that one does. */
bool tw_means_absent(int error);

/* Appends all that is left of an open file. */
tw_status tw_read_rest(int file, const char *path, tw_text *contents);
