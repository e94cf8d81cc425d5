#include "backends/cpu/blocking.h"

#include <math.h>

#include "backends/cpu/target.h"

/* In cycles. */
#define PER_TASK 150.0
#define PER_STRIP 40.0     /* a call of the tile's loop, with its sums loaded and stored */
#define PER_RUN 60.0       /* the wait at the start of a run of memory that is not in L2 */
#define PER_PREPACKED 0.06 /* what prefetching does not hide, for each float */
#define PER_COPIED 0.2     /* for each element that is packed */
#define PER_TRANSPOSED 0.4
#define PER_GATHERED 1.5
#define PER_WIDENED 0.3

#define IN_PLACE_SLOWDOWN 1.03 /* B's vectors may straddle lines, and its rows share sets of the cache */
#define LAST_TASK_WAIT 0.3     /* of a task: cores are never quite equally fast */

enum {
    MOST_ROWS = 1024, /* these three keep a thread's scratch to a few MiB */
    MOST_COLUMNS = 512,
    STREAMED_COLUMNS = 2048,
    STREAMED_DEPTH = 16 /* about as many streams as the hardware prefetches */
};

/* Then a block of B is many separate runs of memory from beyond L2, and wider blocks have longer ones. */
static bool is_read_by_rows(const tw_problem *p, const tw_target *target, int product) {
    const tw_operand *b = &p->products[product].b;
    const double span = (double)p->depth * (double)tw_abs(b->depth_stride) * sizeof(float);
    return !tw_is_prepacked(p, b) && tw_abs(tw_column_stride(p, b->tensor)) < tw_abs(b->depth_stride) &&
           span * p->product_count > (double)target->l2_bytes / 2;
}

/* The estimate */

static double packing_cycles(const tw_problem *p, const tw_operand *operand, int64_t along_row,
                             int64_t down_column) {
    const double widening = p->tensors[operand->tensor].type == TW_F32 ? 0 : PER_WIDENED;
    if (along_row == 1)
        return PER_COPIED + widening;
    return (down_column == 1 ? PER_TRANSPOSED : PER_GATHERED) + widening;
}

/* For one term of every sum of a task. Fewer than eight accumulators wait for each other. */
static double multiplying_cycles(const tw_isa *isa, double rows, double columns) {
    const double groups = ceil(columns / TW_GROUP_COLUMNS), vectors = ceil(columns / isa->lanes);
    return fmax(rows * vectors / 2 * isa->cycles_per_pair, 4 * groups * ceil(rows / TW_TILE_ROWS));
}

/* A task of average size. */
typedef struct {
    double rows, columns;
    bool rereads_b; /* other tasks read the same columns */
} task_size;

static double cycles_per_float_of_b(const tw_problem *p, const tw_target *target) {
    const double bytes = (double)p->depth * (double)tw_columns(p) * p->product_count * sizeof(float);
    return sizeof(float) * target->clock_hz / tw_bytes_per_second(target, 1, bytes);
}

/* For one term of one product, with the fetching of its row of B. */
static double term_cycles(const tw_problem *p, const tw_target *target, tw_packing packing, int product,
                          task_size task) {
    const tw_operand *b = &p->products[product].b;
    const double rereading = task.rereads_b ? task.columns * cycles_per_float_of_b(p, target) : 0;
    const double cycles = fmax(multiplying_cycles(tw_isa_of(target), task.rows, task.columns), rereading) +
                          (is_read_by_rows(p, target, product) ? PER_RUN : 0);
    if (packing == TW_IN_PLACE)
        return cycles * IN_PLACE_SLOWDOWN;
    if (packing == TW_PREPACKED)
        return cycles + task.columns * PER_PREPACKED;
    return cycles + task.columns * packing_cycles(p, b, tw_column_stride(p, b->tensor), b->depth_stride);
}

static double task_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b,
                          task_size task) {
    const tw_operand *a = &p->products[0].a;
    double per_term = 0;
    if (b->a != TW_IN_PLACE)
        per_term = task.rows * packing_cycles(p, a, a->depth_stride, tw_row_stride(p, a->tensor));
    for (int i = 0; i < p->product_count; i++)
        per_term += term_cycles(p, target, tw_packing_of_b(p, b, i), i, task);
    const double strips = ceil(task.rows / TW_TILE_ROWS) * ceil(task.columns / TW_GROUP_COLUMNS);
    const double depth_blocks = (double)tw_ceil_div(p->depth, b->depth);
    return PER_TASK + (double)p->depth * per_term + p->product_count * depth_blocks * strips * PER_STRIP;
}

/* The busiest thread's time for everything but the epilogue. */
static double product_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b) {
    const int64_t down = tw_ceil_div(tw_rows(p), b->rows);
    const task_size task = { (double)tw_rows(p) / (double)down, (double)tw_min(b->columns, tw_columns(p)),
                             down > 1 };
    double tasks = (double)(tw_batches(p) * down * tw_columns(p)) / task.columns;
    if (b->threads > 1)
        tasks = fmin(tasks, (double)tw_ceil_div(tw_count_tasks(p, b), b->threads)) + LAST_TASK_WAIT;
    return tasks * task_cycles(p, target, b, task);
}

tw_cost tw_estimate_product(const tw_problem *p, const tw_target *target, const tw_blocking *blocking) {
    const int threads = blocking->threads;
    const double bytes = tw_problem_bytes(p);
    return (tw_cost){
        .launch_s = tw_launch_seconds(threads),
        .math_s = product_cycles(p, target, blocking) / target->clock_hz,
        .memory_s = bytes / tw_bytes_per_second(target, threads, bytes),
        .epilogue_s = tw_epilogue_cycles(p, tw_isa_of(target), TW_STRIP_SIZE) / target->clock_hz / threads,
    };
}

/* The choice */

/* The size of the fewest equal parts that are at most about `most`, as a multiple of `unit`. */
static int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
    return tw_round_up(tw_ceil_div(whole, tw_ceil_div(whole, tw_max(most, unit))), unit);
}

/* A strip of A must fit in L1, and a group of B in half of L2. */
static int64_t deepest_block(const tw_problem *p, const tw_target *target) {
    const int64_t size = sizeof(float);
    return tw_min(target->l1_bytes * 3 / 4 / (TW_TILE_ROWS * size),
                  target->l2_bytes / 2 / (TW_GROUP_COLUMNS * size * p->product_count));
}

/* More than one group of columns pays only if they share a packed A, or make B's runs longer. */
static tw_blocking largest_blocks(const tw_problem *p, const tw_target *target, tw_blocking b) {
    const bool by_rows = is_read_by_rows(p, target, 0) || is_read_by_rows(p, target, p->product_count - 1);
    const bool streams = by_rows && b.b == TW_IN_PLACE;
    const int64_t widest = streams ? STREAMED_COLUMNS : by_rows || b.a != TW_IN_PLACE ? MOST_COLUMNS : 0;
    const int64_t tallest = b.b == TW_PACKED_PER_CALL ? MOST_ROWS : MOST_ROWS / 4;
    b.rows = even_part(tw_rows(p), tallest, TW_TILE_ROWS);
    b.columns = even_part(tw_columns(p), widest / p->product_count, TW_GROUP_COLUMNS);
    b.depth = even_part(p->depth, streams ? STREAMED_DEPTH : deepest_block(p, target), 1);
    return b;
}

static int64_t halve(int64_t whole, int64_t part, int64_t unit) {
    return tw_round_up(tw_ceil_div(whole, 2 * tw_ceil_div(whole, part)), unit);
}

/* Smaller tasks share out more evenly, and repeat more packing: halve them while that is a gain. */
tw_blocking tw_choose_blocks(const tw_problem *p, const tw_target *target, tw_blocking wanted) {
    tw_blocking best = largest_blocks(p, target, wanted);
    for (double least = product_cycles(p, target, &best); best.threads > 1;) {
        tw_blocking shorter = best, narrower = best;
        shorter.rows = halve(tw_rows(p), best.rows, TW_TILE_ROWS);
        narrower.columns = halve(tw_columns(p), best.columns, TW_GROUP_COLUMNS);
        const double if_shorter = product_cycles(p, target, &shorter),
                     if_narrower = product_cycles(p, target, &narrower);
        if (fmin(if_shorter, if_narrower) >= least)
            break;
        best = if_shorter < if_narrower ? shorter : narrower;
        least = fmin(if_shorter, if_narrower);
    }
    best.threads = (int)tw_min(best.threads, tw_count_tasks(p, &best));
    return best;
}
