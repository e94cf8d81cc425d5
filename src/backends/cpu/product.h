/* The loops around the register tile. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/share.h"

/* The columns that a strip of rows is multiplied by before the next strip: whole panels on every ISA. */
enum { TW_GROUP_COLUMNS = 64 };

typedef enum {
    TW_IN_PLACE, /* f32, with A dense along the depth and B along its columns */
    TW_PACKED_PER_CALL,
    TW_PREPACKED /* by tw_prepack */
} tw_packing;

/* A task is `rows` x `columns` of one batch, and is summed `depth` terms at a time. */
typedef struct {
    int threads;
    int64_t rows, columns, depth; /* `columns` is a multiple of TW_GROUP_COLUMNS */
    tw_packing a, b;
} tw_blocking;

/* The blocks that the epilogue is given. */
tw_block_size tw_strip_size(const tw_problem *p, const tw_isa *isa);

tw_team tw_product_team(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking);
tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel);
