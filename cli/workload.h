/* Workload files: on each line an argument list, quoted as for a shell, and then perhaps a `# label`. */
#pragma once
#include "base/text.h"

typedef struct {
    int number;
    char **words;      /* ends with NULL */
    const char *label; /* may be empty */
} workload_line;

/* The lines that have words, of which there must be one. Everything is kept in the arena. */
tw_status read_workload(const char *path, tw_arena *arena, workload_line **lines, int *count);

/* Puts the line's place before the last error. */
tw_status blame_line(const char *path, int number, tw_status status);
