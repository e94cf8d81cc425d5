/* Saved choices: a text file with a line for each call that was tuned or pinned. docs/tuning.md has its
 * format, which is kept for good. Any thread or process may read and add to one file. */
#pragma once
#include "base/arena.h"
#include "base/text.h"

typedef enum { TW_PREDICTED, TW_MEASURED, TW_PINNED } tw_basis;

extern const char *const tw_basis_names[TW_PINNED + 1];

/* By tw_fusion: fused, single, unfused and reduced, and then the same with quantised operands written out. */
#define TW_FUSION_LETTERS "fsurFSUR"

/* A measured choice holds for one solver list, and a pinned one for any. */
typedef struct {
    tw_basis basis;
    const char *target, *solvers, *call; /* what it is for */
    const char *cuts, *kernels;          /* as tw_print_cuts and tw_print_kernels give them */
    double seconds;
    int line;
} tw_saved_choice;

/* `given` if it is not NULL, or else the usual file. Nothing if there is none, or in a fresh start. */
void tw_print_choices_path(const char *given, tw_text *path);

/* Whether the file has any choice. Fails, naming the line, if it is damaged; so do the others. */
tw_status tw_has_choices(const char *path, bool *has_any);

/* Completes `choice` from the last line for its target, solvers and call, a pinned one before any other.
 * Its basis is TW_PREDICTED if there is none. The strings are copied to `arena`. */
tw_status tw_find_choice(const char *path, bool with_pins, tw_arena *arena, tw_saved_choice *choice);

/* Adds a line in place of those that it supersedes. If the file cannot be written that is TW_FAILED, and
 * this process still remembers the choice. */
tw_status tw_save_choice(const char *path, const tw_saved_choice *choice);
