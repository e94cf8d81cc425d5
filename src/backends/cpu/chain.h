/* Several operations on f32, done to a few vectors at a time while those stay in registers. */
#pragma once
#include "base/common.h"

enum { TW_MAX_LINKS = 12, TW_AHEAD_STREAMS = 4 };

/* What a link does with x, the running value, and y, its own elements. */
typedef enum {
    TW_LINK_LOAD, /* x = y */
    TW_LINK_ADD,
    TW_LINK_SUB,
    TW_LINK_MUL,
    TW_LINK_DIV,
    TW_LINK_BY_ROW, /* added to any of those, where a row has a single y */
    TW_LINK_SQUARE = 2 * TW_LINK_BY_ROW,
    TW_LINK_EXP,
    TW_LINK_STORE,
    TW_LINK_BYPASS, /* a store past the caches, where there is one */
    /* Only the last link may be one of these. A row's y is its total: an f64 to add to, or an f32 to raise.
     */
    TW_LINK_SUM,
    TW_LINK_AMAX
} tw_link_op;

/* Its elements start `offset` bytes from origins[origin], and those of a row are side by side. */
typedef struct {
    tw_link_op op;
    int origin;
    int64_t offset, row_stride;
} tw_link;

typedef struct {
    const tw_link *links;
    int link_count, ahead_count;
    char *const *origins;
    int64_t rows, columns;
    /* Memory to prefetch evenly meanwhile. It need not be readable. */
    struct {
        uintptr_t start;
        int64_t bytes;
    } ahead[TW_AHEAD_STREAMS];
} tw_chain;
