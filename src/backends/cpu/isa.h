/* What an instruction set provides: the few loops that all of the CPU's work is made of. */
#pragma once
#include "ir/op.h"

enum {
    TW_TILE_ROWS = 6,
    TW_GROUP_COLUMNS = 64 /* the widest strip: whole panels on every ISA */
};

/* Rows and columns of elements. Strides count bytes. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride;
} tw_block;

/* One operation on every element of a block. Only a copy looks at column strides: every other loop needs
 * the elements of a row side by side. `out` may be exactly one of `in`. */
typedef struct {
    int64_t rows, columns;
    tw_block out, in[TW_MAX_ARITY];
    tw_type from, to; /* as for tw_evaluate */
} tw_pass;

typedef void tw_loop(const tw_pass *pass);

enum { TW_MOST_FINISHING_STEPS = 6 };

/* What is done to finished sums while they are still in registers. Each step adds, multiplies, or takes
 * the minimum or maximum, with the sums on the left. Every block is dense rows of f32. */
typedef struct {
    int step_count;
    const tw_op *ops;
    tw_block operands[TW_MOST_FINISHING_STEPS], out;
} tw_finish;

/* For a few rows i, and every column j of `vectors` whole vectors:
 *
 *     sum = resumes ? sums[i][j] : 0;  for each k < depth, in order, sum += a[i][k] * b[k][j]
 *
 * B is cut into panels, each as wide as the ISA's tile. Strides count floats. */
typedef struct {
    const float *a, *b;
    float *sums; /* rows of TW_GROUP_COLUMNS */
    int64_t a_row_stride, b_depth_stride, b_panel_stride;
    int64_t depth, vectors;
    bool resumes;
    const tw_finish *finish; /* NULL stores the sums as they are, in `sums` */
    /* Memory to prefetch meanwhile: a stream for each panel, as far apart as B's, that moves on by
     * `ahead_step` bytes for each k. It need not be readable. */
    uintptr_t ahead;
    int64_t ahead_step;
} tw_strip;

/* A NULL loop leaves the work to a scalar one in loop.c. */
typedef struct {
    void (*multiply[TW_TILE_ROWS + 1])(const tw_strip *); /* by the number of rows */
    tw_loop *copy_32;                                     /* elements of 32 bits, with any strides */
    tw_loop *on_f32[TW_ELEMENTWISE_COUNT], *on_i32[TW_ELEMENTWISE_COUNT];
    tw_loop *f32_to_i32, *f32_to_bool, *i32_to_f32;
    /* Between a narrow type in memory and its wide form. Narrowing rounds and saturates as tw_cast does. */
    tw_loop *widen[TW_TYPE_COUNT], *narrow[TW_TYPE_COUNT];
} tw_loops;

typedef struct {
    const char *name;
    int lanes, panel_columns; /* the floats in a vector, and in a row of the register tile */
    int cycles_per_pair;      /* for two vector multiply-adds */
    const tw_loops *loops;    /* NULL if it is for another architecture than this build's */
} tw_isa;

extern const tw_isa tw_isa_avx512, tw_isa_avx2, tw_isa_portable;

static inline char *tw_element(tw_block block, int64_t row, int64_t column) {
    return block.data + row * block.row_stride + column * block.column_stride;
}

/* The part of a block that starts at this element. */
static inline tw_block tw_block_from(tw_block block, int64_t row, int64_t column) {
    return (tw_block){ tw_element(block, row, column), block.row_stride, block.column_stride };
}
