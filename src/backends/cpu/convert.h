/* Copies a matrix to another layout and element type. */
#pragma once
#include "backends/cpu/isa.h"

typedef struct {
    tw_block block;
    tw_type type; /* or TW_I16 */
} tw_elements;

static inline tw_elements tw_elements_from(tw_elements whole, int64_t row, int64_t column) {
    return (tw_elements){ tw_block_from(whole.block, row, column), whole.type };
}

/* Whether the elements of a column are nearer together than those of a row. */
static inline bool tw_runs_down(tw_block block) {
    return block.row_stride &&
           (!block.column_stride || tw_abs(block.row_stride) < tw_abs(block.column_stride));
}

/* A matrix with no gaps, whose rows or else whose columns are dense. */
tw_elements tw_dense_elements(void *data, tw_type type, int64_t rows, int64_t columns, bool runs_down);

/* `to` is dense along one axis, and its type holds every value of `from`, or is f32. Bytes keep their bits.
 */
void tw_convert(const tw_loops *loops, tw_elements from, tw_elements to, int64_t rows, int64_t columns);
