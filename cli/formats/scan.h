/* Reads JSON, and the Python literals of a .npy header. A mistake is remembered and ends every loop, so
 * readers check once, at the end:
 *
 *     for (scan_open(s, "{"); scan_more(s, "}");)
 *         if (strcmp(scan_key(s), "size") == 0)
 *             size = scan_size(s);
 *         else
 *             scan_skip(s);
 */
#pragma once
#include "base/text.h"

typedef struct {
    const char *at, *end;
    bool failed, lacks_memory, just_opened;
    tw_text string;
} scanner;

/* Consumes `token` if it comes next. */
bool scan_accept(scanner *s, const char *token);
void scan_expect(scanner *s, const char *token);

void scan_open(scanner *s, const char *bracket);
/* Moves to the next item, or past the closing bracket. */
bool scan_more(scanner *s, const char *bracket);

/* The result is UTF-8, and lasts until the next string, key or skip. */
const char *scan_string(scanner *s);
/* A string and its colon. */
const char *scan_key(scanner *s);
/* A string that lasts as the arena does; or NULL, for null. */
const char *scan_kept_string(scanner *s, tw_arena *arena);
/* An integer that is not negative. */
int64_t scan_size(scanner *s);
double scan_real(scanner *s);
void scan_skip(scanner *s);

/* Ends every loop if an allocation failed. Gives whether it succeeded. */
bool scan_allocated(scanner *s, bool has_succeeded);

/* Frees the scanner. After a mistake, or if more than white space is left, it says how far from `start`
 * `what` is damaged. */
tw_status scan_finish(scanner *s, const char *start, const char *what);
