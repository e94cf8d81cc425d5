/* Reads an operand, decoding it on the way. Its rows here are its lines: A's rows, or B's columns. */
#pragma once
#include "backends/cpu/convert.h"
#include "solver/problem.h"

typedef struct {
    int64_t first, count;
} tw_range;

static inline int64_t tw_end_of(tw_range range) { return range.first + range.count; }

/* At most `most`, and no further than `end`. */
static inline tw_range tw_range_from(int64_t first, int64_t most, int64_t end) {
    return (tw_range){ first, tw_min(most, end - first) };
}

#define TW_FOR_EACH_PART(part, whole, most)                                                      \
    for (tw_range part = tw_range_from((whole).first, most, tw_end_of(whole)); (part).count > 0; \
         (part) = tw_range_from(tw_end_of(part), most, tw_end_of(whole)))

/* As far as the next multiple of `length`, and no further than `end`. */
static inline tw_range tw_run_from(int64_t first, int64_t length, int64_t end) {
    return tw_range_from(first, length - first % length, end);
}

#define TW_FOR_EACH_RUN(run, whole, length)                                                    \
    for (tw_range run = tw_run_from((whole).first, length, tw_end_of(whole)); (run).count > 0; \
         (run) = tw_range_from(tw_end_of(run), length, tw_end_of(whole)))

/* Terms that are evenly spaced in memory. */
typedef struct {
    int64_t terms, stride; /* in elements */
} tw_run_shape;

typedef struct {
    tw_range lines, terms;
} tw_region;

/* A scale or a zero: an element for each block. */
typedef struct {
    tw_elements elements;
    int64_t lines, terms;
    float number; /* its one element, if it is in no tensor */
} tw_blocks;

/* One batch of an operand. It points into itself. */
typedef struct {
    const tw_operand *operand;
    tw_elements stored;
    tw_blocks scale, zero;
    const tw_window *window; /* NULL, unless it is a filter that is made of several runs */
    int64_t run_terms, inner_taps;
} tw_source;

/* Of B: all of its terms, unless it is a filter. */
tw_run_shape tw_filter_run(const tw_problem *p, const tw_operand *b);
/* Of a plain filter that has each channel's several taps side by side, as PyTorch's do: their number. Else 0.
 */
int64_t tw_inner_taps(const tw_problem *p, const tw_operand *b);

void tw_open_source(tw_source *source, const tw_problem *p, const tw_operand *operand, int line_axis,
                    const tw_value *buffers, int64_t batch);

/* Whether neighbouring lines are nearer together in memory than neighbouring terms. */
bool tw_is_dense_along_lines(const tw_source *source);

/* Into floats it reads the operand's values, and into integers what is stored: no scale is applied. */
void tw_read(const tw_loops *loops, const tw_source *source, tw_region region, tw_elements to);
/* The f32 that each element of the region has. */
void tw_read_blocks(const tw_loops *loops, const tw_blocks *blocks, tw_region region, tw_block to);

static inline bool tw_has_nibbles(const tw_operand *operand) {
    return operand->nibbles.axis != TW_NO_NIBBLES;
}
static inline bool tw_has_zero(const tw_operand *b) { return b->zero.tensor >= 0 || b->zero.literal != 0; }
