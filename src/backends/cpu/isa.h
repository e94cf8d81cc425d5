/* What an instruction set provides: the few loops that all of the CPU's work is made of. */
#pragma once
#include "backends/cpu/chain.h"
#include "backends/cpu/form.h"
#include "ir/op.h"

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
    tw_type from, to;      /* as for tw_evaluate */
    const tw_table *table; /* only for tw_gather */
} tw_pass;

typedef void tw_loop(const tw_pass *pass);

/* Copies dense rows of B into panels, `steps` times as many rows as one word holds of a column. */
typedef struct {
    const char *from;
    char *to;
    int64_t from_stride, step_stride, panel_stride; /* in bytes */
    int64_t steps, columns;
    uint32_t flipped; /* these bits of each word of four bytes */
} tw_spreading;

enum { TW_MOST_FINISHING_STEPS = 6 };

/* What is done to finished sums while they are still in registers. Each step adds, multiplies, or takes
 * the minimum or maximum, with the sums on the left. Every block is dense rows of the sums' type. */
typedef struct {
    bool converts; /* sums of i32 become f32 first. Otherwise they take no steps */
    int step_count;
    const tw_op *ops;
    tw_block operands[TW_MOST_FINISHING_STEPS], out;
} tw_finish;

/* How a quantised B is widened: to (its unsigned integer - middle - zero) * scale. A panel has a row of f32
 * scales, and perhaps one of zeros, for each group of steps. */
typedef struct {
    int64_t group_steps;
    int64_t scales, zeros; /* where their first rows are, in bytes from B's; `zeros` is 0 if there are none */
    float middle;
} tw_widening;

/* For a few rows i, and every column j of `vectors` whole vectors:
 *
 *     sum = resumes ? sums[i][j] : 0;  for each k < steps, in order, sum += a[i][k] . b[k][j]
 *
 * B is cut into panels, each as wide as the ISA's tile. Where the lanes lie along the depth, a vector and a
 * panel are one column. A row of A is made of runs of steps, each with its own address; only lanes across the
 * columns take more than one. Strides count bytes. */
typedef struct {
    const char *const *a;               /* the rows' addresses, for one run after another */
    int64_t listed_rows;                /* from one run's addresses to the next's */
    int64_t first_run_steps, run_steps; /* the last run has what is left */
    const char *b;
    char *sums; /* rows of TW_GROUP_COLUMNS, for one group after another */
    int64_t sums_group_stride, b_step_stride, b_panel_stride;
    int64_t steps, vectors;
    bool resumes;
    const uint32_t *excess;  /* NULL, or what to take off each row's sums of 8-bit integers */
    const tw_finish *finish; /* NULL stores the sums as they are, in `sums` */
    tw_widening widening;
    /* Memory to prefetch meanwhile: a stream for each panel, as far apart as B's, that moves on by
     * `ahead_step` bytes for each step. It need not be readable. */
    uintptr_t ahead;
    int64_t ahead_step;
} tw_strip;

enum {
    TW_FEWEST_PREFETCHING_ROWS = 4
}; /* fewer read B as fast as it comes, and the hardware does better alone */

/* One form's kernels. */
typedef struct {
    void (*multiply[TW_TILE_ROWS + 1])(const tw_strip *); /* by the number of rows */
    /* Of four bytes a step: what flipping the top bit of each of B's adds to the sums of a row. */
    uint32_t (*excess)(const char *a, int64_t steps);
} tw_tiles;

enum { TW_SMALL_ROWS = 8 }; /* of a tile that is one vector wide */

/* d = alpha * (a @ b) + beta * c, of f32 or f64. The rows of c and d are dense. Strides count bytes. */
typedef struct {
    int64_t rows, row_bytes, depth;
    int64_t a_row_stride, a_depth_stride, b_depth_stride, b_column_stride, c_row_stride, d_row_stride;
    double alpha, beta;
    bool is_f64;
    bool is_scaled, adds_c; /* it must be scaled if it adds c */
} tw_small;

/* A few of its rows, for a B whose rows are dense too. */
typedef void tw_small_strip(const tw_small *, const char *a, const char *b, const char *c, char *d);

/* A depthwise convolution of f32. For each of a run of pixels i, and every channel c:
 *
 *     sum = 0;  for each r < rows and t < taps, in order,
 *         sum += inputs[r][i * stride + t][c] * filter[r][t][c]
 *
 * In a `group` of several channels, each tap has that many rows of the filter, one for each of the group's
 * inputs in turn. Only whole vectors are finished and stored, so `finish` must have room for those. */
typedef struct {
    const char **inputs; /* `span` addresses for each row of the filter */
    const char *filter;
    int64_t rows, span, taps, stride;
    int64_t group;      /* a power of two, up to a vector */
    int64_t tap_stride; /* of the filter's rows, in bytes */
    int64_t pixels, channels;
    int64_t first_new_row, ahead; /* from this row on, what is so many bytes past an input is prefetched */
    bool gives_integers;          /* the sums are converted to i32 */
    tw_finish finish;
} tw_stencil;

/* Runs of adjacent bytes, one in each row of the blocks, to be copied past the caches. A copy that `pauses`
 * leaves each run's unfinished line in `ends`, and the next one `resumes` where those runs stopped. */
typedef struct {
    tw_block to, from; /* a line before and after `from` must be readable */
    int64_t count, bytes;
    char *ends;
    bool resumes, pauses; /* runs that pause are at least a line long */
} tw_runs;

/* For reductions of f32. A fold has a total for each column, side by side in `out`. It adds the elements of
 * in[0], or their products with those of in[1], to f64 totals; or it raises f32 totals to them. */
typedef struct {
    tw_loop *sum_columns[2]; /* by the number of arguments, less one */
    tw_loop *amax_columns;
    void (*chain)(const tw_chain *);
    void (*copy_past_caches)(const tw_runs *);
} tw_reducing_loops;

/* A NULL loop leaves the work to a scalar one in loop.c. */
typedef struct {
    tw_small_strip *small[2][TW_SMALL_ROWS + 1]; /* by is_f64, and the number of rows */
    tw_loop *copy_32;                            /* elements of 32 bits, with any strides */
    void (*spread[4 + 1])(const tw_spreading *); /* by the elements in a word: 1, 2 or 4 */
    tw_loop *on_f32[TW_ELEMENTWISE_COUNT], *on_f64[TW_ELEMENTWISE_COUNT], *on_i32[TW_ELEMENTWISE_COUNT];
    tw_loop *f32_to_i32, *f32_to_bool, *i32_to_f32, *i8_to_i16, *u8_to_i16, *i8_to_f32, *u8_to_f32;
    tw_loop *split_nibbles[2]; /* each byte into two, by whether they are signed */
    /* Between a narrow type in memory and its wide form. Narrowing rounds and saturates as tw_cast does. */
    tw_loop *widen[TW_TYPE_COUNT], *narrow[TW_TYPE_COUNT];
    void (*depthwise)(const tw_stencil *);
    tw_reducing_loops reducing;
} tw_loops;

static inline char *tw_element(tw_block block, int64_t row, int64_t column) {
    return block.data + row * block.row_stride + column * block.column_stride;
}

/* The part of a block that starts at this element. */
static inline tw_block tw_block_from(tw_block block, int64_t row, int64_t column) {
    return (tw_block){ tw_element(block, row, column), block.row_stride, block.column_stride };
}

static inline tw_block tw_transposed(tw_block block) {
    return (tw_block){ block.data, block.column_stride, block.row_stride };
}
