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
    int64_t lead; /* unless 0, what is so many bytes past the first link's elements is prefetched */
    /* Memory to prefetch evenly meanwhile. It need not be readable. */
    struct {
        uintptr_t start;
        int64_t bytes;
    } ahead[TW_AHEAD_STREAMS];
} tw_chain;

/* Choosing each link's code takes as long as running it, so the sweeps of the norms and of softmax, along and
 * across, are also compiled whole. They give the same bits. */
#define TW_SCALING_CHAINS(X, store)                                                                       \
    X(TW_LINK_LOAD, TW_LINK_MUL + TW_LINK_BY_ROW, store)                                                  \
    X(TW_LINK_LOAD, TW_LINK_MUL + TW_LINK_BY_ROW, TW_LINK_MUL, store)                                     \
    X(TW_LINK_LOAD, TW_LINK_MUL + TW_LINK_BY_ROW, TW_LINK_MUL, TW_LINK_ADD, store)                        \
    X(TW_LINK_LOAD, TW_LINK_SUB + TW_LINK_BY_ROW, TW_LINK_MUL + TW_LINK_BY_ROW, store)                    \
    X(TW_LINK_LOAD, TW_LINK_SUB + TW_LINK_BY_ROW, TW_LINK_MUL + TW_LINK_BY_ROW, TW_LINK_MUL, TW_LINK_ADD, \
      store)                                                                                              \
    X(TW_LINK_LOAD, TW_LINK_MUL, store)                                                                   \
    X(TW_LINK_LOAD, TW_LINK_SUB, TW_LINK_EXP, TW_LINK_MUL, store)
#define TW_COMPILED_CHAINS(X)                                                                 \
    X(TW_LINK_LOAD, TW_LINK_SUM)                                                              \
    X(TW_LINK_LOAD, TW_LINK_AMAX)                                                             \
    X(TW_LINK_LOAD, TW_LINK_SQUARE, TW_LINK_SUM)                                              \
    X(TW_LINK_LOAD, TW_LINK_SUB + TW_LINK_BY_ROW, TW_LINK_STORE, TW_LINK_SQUARE, TW_LINK_SUM) \
    X(TW_LINK_LOAD, TW_LINK_SUB + TW_LINK_BY_ROW, TW_LINK_EXP, TW_LINK_STORE, TW_LINK_SUM)    \
    X(TW_LINK_LOAD, TW_LINK_SUB + TW_LINK_BY_ROW, TW_LINK_SQUARE, TW_LINK_SUM)                \
    X(TW_LINK_LOAD, TW_LINK_SUB, TW_LINK_EXP, TW_LINK_STORE)                                  \
    X(TW_LINK_LOAD, TW_LINK_STORE)                                                            \
    TW_SCALING_CHAINS(X, TW_LINK_STORE)                                                       \
    TW_SCALING_CHAINS(X, TW_LINK_BYPASS)

/* A short chain's key has a byte for each link. That of a longer one is 0. */
enum { TW_KEYED_LINKS = 6, TW_NO_LINK = -1 };
#define TW_KEY_BYTE(op, link) ((uint64_t)((op) + 1) << 8 * (link))
#define TW_KEY_OF_SIX(a, b, c, d, e, f, ...)                                                             \
    (TW_KEY_BYTE(a, 0) | TW_KEY_BYTE(b, 1) | TW_KEY_BYTE(c, 2) | TW_KEY_BYTE(d, 3) | TW_KEY_BYTE(e, 4) | \
     TW_KEY_BYTE(f, 5))
#define TW_CHAIN_KEY(...) \
    TW_KEY_OF_SIX(__VA_ARGS__, TW_NO_LINK, TW_NO_LINK, TW_NO_LINK, TW_NO_LINK, TW_NO_LINK)

static inline int tw_keyed_op(uint64_t key, int link) { return (int)(key >> 8 * link & 0xFF) - 1; }
static inline int tw_keyed_count(uint64_t key) { return 8 - __builtin_clzll(key) / 8; }

static inline uint64_t tw_key_of(const tw_chain *chain) {
    uint64_t key = 0;
    for (int link = 0; link < chain->link_count && chain->link_count <= TW_KEYED_LINKS; link++)
        key |= TW_KEY_BYTE(chain->links[link].op, link);
    return key;
}
