/* Reads one tensor from a file, and nothing else of it. */
#pragma once
#include "formats/format.h"

/* Reads only the header. `name` is NULL if none was given. */
tw_status find_stored_tensor(const char *path, const char *name, stored_tensor *stored);

/* Fills `data`, in the file's order of elements and the host's order of bytes. */
tw_status load_stored_tensor(const char *path, const stored_tensor *stored, void *data);
