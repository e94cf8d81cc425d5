/* The loops around the register tile. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/share.h"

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

/* Every constant B is, unless it repeats one row or column, which packing would write out in full. */
static inline bool tw_is_prepacked(const tw_problem *p, const tw_operand *b) {
    return p->tensors[b->tensor].role == TW_CONSTANT && b->depth_stride && tw_column_stride(p, b->tensor);
}

/* Of two products, one may be prepacked and the other not. */
static inline tw_packing tw_packing_of_b(const tw_problem *p, const tw_blocking *blocking, int product) {
    return tw_is_prepacked(p, &p->products[product].b) ? TW_PREPACKED : blocking->b;
}

/* The largest block that a product's epilogue is given. */
#define TW_STRIP_SIZE ((tw_block_size){ TW_TILE_ROWS, TW_GROUP_COLUMNS })

int64_t tw_count_tasks(const tw_problem *p, const tw_blocking *blocking);
tw_team tw_product_team(const tw_problem *p, const tw_blocking *blocking);
tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel);
