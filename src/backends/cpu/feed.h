/* Feeds the register tile: finds a block of each operand where it lies, or packs it. */
#pragma once
#include "backends/cpu/pack.h"

typedef enum {
    TW_IN_PLACE, /* it has the form's type, and is dense along the form's lanes or steps. Of a window, only
                    the runs that reach into the padding are copied */
    TW_PACKED_PER_CALL,
    TW_PREPACKED /* by tw_prepack */
} tw_packing;

/* A task is `rows` x `columns` of one batch, and is summed `depth` terms at a time. */
typedef struct {
    tw_panels panels;
    int threads;
    int64_t rows, columns, depth; /* `columns` is a multiple of TW_GROUP_COLUMNS */
    tw_packing a, b[TW_MAX_PRODUCTS];
} tw_blocking;

/* What a thread is working on. */
typedef struct {
    int64_t batch;
    tw_range rows, columns, terms;
} tw_position;

/* One thread's. A block that it has packed stays for the next task, which may need the same. */
typedef struct {
    const tw_problem *problem;
    const tw_isa *isa;
    const tw_blocking *blocking;
    const tw_value *buffers;
    tw_position at;
    tw_source a, b[TW_MAX_PRODUCTS];
    const char **rows; /* of A's block: their addresses, for each run */
    int64_t run_terms;
    bool skips_padding, packs_whole_depth;
    char *packed_a, *packed_b[TW_MAX_PRODUCTS];
    uint32_t *excess; /* for each row, or NULL */
} tw_feed;

/* Whether a task packs its columns of B once, for every block of the depth. */
bool tw_packs_whole_depth(const tw_problem *p, const tw_blocking *blocking);

/* For each thread: a multiple of the cache line. */
size_t tw_feed_scratch_bytes(const tw_problem *p, const tw_blocking *blocking);
void tw_feed_start(tw_feed *feed, const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                   const tw_value *buffers, char *scratch);

/* Moves to a block, and gives each product's strip the operands of its first rows and group of columns. */
void tw_feed_block(tw_feed *feed, const tw_position *to, tw_strip *strips);
/* Moves such a strip on to one of the block's groups, and has it prefetch the group after. */
void tw_feed_group(const tw_feed *feed, int product, tw_range group, tw_strip *strip);
/* If the feed skips_padding: a strip without the first and last runs that are zeros in all of its rows. */
tw_strip tw_skip_padding(const tw_feed *feed, const tw_strip *whole, int64_t rows);
