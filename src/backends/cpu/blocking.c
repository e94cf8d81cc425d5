#include "backends/cpu/blocking.h"

#include <math.h>

#include "backends/cpu/estimate.h"

enum {
    MOST_ROWS = 768, /* these four keep a thread's scratch to a few MiB, however large the caches */
    MOST_ROW_BYTES = 4096,
    MOST_COLUMNS = 512,
    STREAMED_COLUMNS = 2048,
    STREAMED_DEPTH = 16,    /* about as many streams as the hardware prefetches, */
    FAR_STREAMED_DEPTH = 8, /* and as many as memory serves best */
    FEW_ROWS = 24, /* these take B faster than memory gives it, and do best with little of it in flight */
    SHALLOW_DEPTH = 64,  /* so few terms leave the stores little time to hide in */
    DOTS_DEPTH_UNIT = 32 /* whole vectors */
};

static int64_t depth_unit(const tw_blocking *b) {
    return tw_form_of(b)->lanes == TW_DOTS ? DOTS_DEPTH_UNIT
                                           : tw_max(b->panels.group_terms, tw_form_of(b)->terms);
}

/* A strip of A must fit in L1. A group of B must fit in half of L2, unless it is read only once. */
static int64_t deepest_block(const tw_problem *p, const tw_target *target, const tw_blocking *b) {
    const tw_form_info *form = tw_form_of(b);
    const int64_t rows = tw_min(tw_rows(p), tw_tile_rows(b->panels.form));
    const int64_t columns =
        tw_min(tw_round_up(tw_columns(p), b->panels.width), TW_GROUP_COLUMNS) * p->product_count;
    const int64_t for_a = target->l1_bytes * 3 / 4 / (rows * form->a_bytes);
    const int64_t for_b = target->l2_bytes / (tw_rows(p) <= FEW_ROWS ? 8 : 2) / (columns * form->b_bytes);
    const bool is_read_once = rows == tw_rows(p) && !tw_packs_b(p, b);
    return form->terms *
           (is_read_once ? for_a : tw_min(tw_min(for_a, for_b), MOST_ROW_BYTES / form->a_bytes));
}

/* Narrow tasks that run down would pass over the whole output once for each group of columns. */
static bool is_bound_by_stores(const tw_problem *p, const tw_target *target, const tw_blocking *b) {
    const double sums = (double)tw_rows(p) * (double)tw_columns(p);
    return p->depth <= SHALLOW_DEPTH && tw_columns(p) > TW_GROUP_COLUMNS && !tw_is_windowed(p) &&
           sums * (double)tw_sum_size(b->panels.form) > (double)target->l2_bytes && tw_tasks_run_down(p, b);
}

/* More than one group of columns pays only if they share a packed A, or make B's or the output's runs longer.
 * A window's list of rows is cheaper to make again than a wide B is to pack. */
static tw_blocking largest_blocks(const tw_problem *p, const tw_target *target, tw_blocking b) {
    const int last = p->product_count - 1;
    const bool by_rows = tw_is_read_by_rows(p, target, &b, 0) || tw_is_read_by_rows(p, target, &b, last);
    const bool streams = by_rows && tw_form_of(&b)->lanes == TW_ACROSS_COLUMNS &&
                         (!tw_packs_b(p, &b) || tw_rows(p) <= TW_TILE_ROWS);
    const bool is_far = tw_bytes_of_b(p, &b, 0) > (double)target->l3_bytes;
    const int64_t streamed = is_far && tw_rows(p) <= TW_TILE_ROWS ? FAR_STREAMED_DEPTH : STREAMED_DEPTH;
    b.depth = tw_even_part(p->depth, streams ? streamed : deepest_block(p, target, &b), depth_unit(&b));
    const bool shares_a = b.a != TW_IN_PLACE || (tw_is_windowed(p) && !tw_packs_b(p, &b));
    const bool is_flat = is_bound_by_stores(p, target, &b);
    const bool is_wide =
        is_flat || ((by_rows || (shares_a && b.depth < p->depth)) && !tw_packs_whole_depth(p, &b));
    const int64_t widest = streams ? STREAMED_COLUMNS : is_wide ? MOST_COLUMNS : 0;
    const int64_t tallest = is_flat                         ? TW_BAND_ROWS
                            : tw_packs_b(p, &b) && !streams ? MOST_ROWS
                                                            : MOST_ROWS / 4;
    b.rows = tw_even_part(tw_rows(p), tallest, tw_tile_rows(b.panels.form));
    b.columns = tw_even_part(tw_columns(p), widest / p->product_count / (tw_sum_size(b.panels.form) / 4),
                             TW_GROUP_COLUMNS);
    return b;
}

static int64_t halve(int64_t whole, int64_t part, int64_t unit) {
    return tw_round_up(tw_ceil_div(whole, 2 * tw_ceil_div(whole, part)), unit);
}

/* Smaller tasks share out more evenly, and repeat more packing: halve them while that is a gain. */
tw_blocking tw_choose_blocks(const tw_problem *p, const tw_target *target, tw_blocking wanted) {
    tw_blocking best = largest_blocks(p, target, wanted);
    for (double least = tw_product_cycles(p, target, &best); best.threads > 1;) {
        tw_blocking shorter = best, narrower = best;
        shorter.rows = halve(tw_rows(p), best.rows, tw_tile_rows(best.panels.form));
        narrower.columns = halve(tw_columns(p), best.columns, TW_GROUP_COLUMNS);
        const double if_shorter = tw_product_cycles(p, target, &shorter),
                     if_narrower = tw_product_cycles(p, target, &narrower);
        if (fmin(if_shorter, if_narrower) >= least)
            break;
        best = if_shorter < if_narrower ? shorter : narrower;
        least = fmin(if_shorter, if_narrower);
    }
    best.threads = (int)tw_min(best.threads, tw_count_tasks(p, &best));
    return best;
}
