#include "backends/cpu/estimate.h"

#include <math.h>

#include "backends/cpu/target.h"
#include "backends/cpu/window.h"

/* In cycles. */
#define PER_TASK 150.0
#define PER_STRIP 40.0      /* a call of the tile's loop, with its sums loaded and stored */
#define PER_TOTAL 8.0       /* of an accumulator's lanes */
#define PER_RUN 60.0        /* the wait at the start of a run of memory that is not in L2 */
#define PER_COLUMN_RUN 20.0 /* of a transposed A, whose ends are partial lines and vectors */
#define PER_LINE_RUN 150.0  /* finding a window's run for a line of pixels, and the two ends of that line */
#define PER_LISTED 1.5      /* the address of one row's run */
/* For each word that is packed, */
#define PER_PREPACKED 0.06 /* what prefetching does not hide */
#define PER_COPIED 0.15
#define PER_TRANSPOSED 0.4
/* and for each element. */
#define PER_GATHERED 1.5
#define PER_CONVERTED 0.2
#define PER_DEQUANTISED 1.0

#define IN_PLACE_SLOWDOWN 1.03  /* B's vectors may straddle lines, and its rows share sets of the cache */
#define CROWDED_SLOWDOWN 1.4    /* they all share one or two, so each strip must fetch them again */
#define STRADDLING_SLOWDOWN 1.2 /* of dots, where the vectors of A may straddle lines too */
#define UNHIDDEN_REREADING 0.3  /* of the time that B takes to come from beyond L2 */
#define LAST_TASK_WAIT 0.3      /* of a task: cores are never quite equally fast */
#define WIDENING_16_BITS 0.3    /* in multiply-adds, for each vector of B: most of it uses other units */
#define WIDENING_INTEGERS 1.3

enum {
    CROWDING_STRIDE = 2048, /* half of a way of L1, */
    CROWDING_DEPTH = 16,    /* and more rows than it has ways */
    SHORTEST_TRANSPOSED = 8
};

/* How B is read */

bool tw_packs_b(const tw_problem *p, const tw_blocking *b) {
    return b->b[0] == TW_PACKED_PER_CALL || b->b[p->product_count - 1] == TW_PACKED_PER_CALL;
}

static double bytes_per_term(const tw_problem *p, const tw_blocking *b, int product) {
    const tw_operand *operand = &p->products[product].b;
    if (b->b[product] == TW_PREPACKED)
        return (double)tw_form_of(b)->b_bytes / (double)tw_form_of(b)->terms;
    return tw_has_nibbles(operand) ? 0.5 : tw_type_size(p->tensors[operand->tensor].type);
}

double tw_bytes_of_b(const tw_problem *p, const tw_blocking *b, int product) {
    return (double)p->depth * (double)tw_columns(p) * p->product_count * bytes_per_term(p, b, product);
}

bool tw_is_read_by_rows(const tw_problem *p, const tw_target *target, const tw_blocking *b, int product) {
    const tw_operand *operand = &p->products[product].b;
    const int64_t stride = tw_abs(operand->depth_stride);
    const double span = (double)p->depth * (double)stride * bytes_per_term(p, b, product);
    return b->b[product] != TW_PREPACKED && tw_abs(tw_column_stride(p, operand->tensor)) < stride &&
           span * p->product_count > (double)target->l2_bytes / 2;
}

static bool strips_reread_in_place(const tw_problem *p, const tw_blocking *b, int product) {
    return b->b[product] == TW_IN_PLACE && tw_rows(p) > TW_TILE_ROWS;
}

/* The estimate */

/* For each element, given its strides along the axis that is dense once packed, and along the other. */
static double packing_cycles(const tw_problem *p, const tw_operand *operand, const tw_form_info *form,
                             tw_type packed, int64_t along, int64_t across) {
    const tw_type stored = p->tensors[operand->tensor].type;
    const bool is_decoded =
        operand->decode != TW_AS_STORED && (form->lanes != TW_QUANTISED || packed == TW_F32);
    const bool is_converted = stored != packed && !tw_is_int8(packed);
    const double words =
        packed == TW_U8 && tw_has_nibbles(operand) ? 0.125 : (double)tw_element_size(packed) / 4;
    const double moving = along == 1    ? words * PER_COPIED
                          : across == 1 ? words * PER_TRANSPOSED
                                        : PER_GATHERED;
    return moving + (is_decoded ? PER_DEQUANTISED : is_converted ? PER_CONVERTED : 0);
}

/* For one term of every sum of a task. Fewer than eight accumulators wait for each other. */
static double multiplying_cycles(const tw_isa *isa, tw_form form, double rows, double columns) {
    const tw_form_info *is = &tw_forms[form];
    const double strips = ceil(rows / (double)tw_tile_rows(form)), per_multiply = isa->cycles_per_pair / 2.0;
    if (is->lanes == TW_DOTS) {
        const double per_vector = 4.0 * isa->lanes / (double)is->a_bytes;
        return fmax((rows + strips) * columns * per_multiply, 4 * strips * ceil(columns / 4)) / per_vector;
    }
    const double groups = ceil(columns / TW_GROUP_COLUMNS),
                 vectors = ceil(columns / (double)tw_vector_columns(isa, form));
    const double widening = is->lanes == TW_QUANTISED ? WIDENING_INTEGERS
                            : is->b_bytes == 2        ? WIDENING_16_BITS
                                                      : 0;
    const double cycles = fmax((rows + strips * widening) * vectors * per_multiply, 4 * groups * strips);
    return is->lanes == TW_QUANTISED ? cycles : cycles / (double)is->terms;
}

/* A task of average size. */
typedef struct {
    double rows, columns;
    bool rereads_b;          /* other tasks read the same columns */
    double packs_a, packs_b; /* the share of tasks that do not find it packed by the task before */
} task_size;

static double in_place_slowdown(const tw_problem *p, const tw_blocking *b, int product) {
    const tw_operand *operand = &p->products[product].b;
    const int64_t stride = operand->depth_stride * tw_type_size(p->tensors[operand->tensor].type);
    if (!strips_reread_in_place(p, b, product))
        return IN_PLACE_SLOWDOWN;
    if (tw_form_of(b)->lanes == TW_DOTS && b->a == TW_IN_PLACE)
        return STRADDLING_SLOWDOWN;
    const bool is_crowded = p->depth >= CROWDING_DEPTH && stride != 0 && stride % CROWDING_STRIDE == 0;
    return is_crowded ? CROWDED_SLOWDOWN : IN_PLACE_SLOWDOWN;
}

/* For one term of one product, with the fetching of its row of B. */
static double term_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b, int product,
                          task_size task) {
    const tw_operand *operand = &p->products[product].b;
    const tw_form_info *form = tw_form_of(b);
    const double bytes = task.columns * bytes_per_term(p, b, product);
    const double all_bytes = tw_bytes_of_b(p, b, product);
    const double rereading =
        task.rereads_b * bytes * target->clock_hz / tw_bytes_per_second(target, 1, all_bytes);
    const double cycles =
        fmax(multiplying_cycles(tw_isa_of(target), b->panels.form, task.rows, task.columns), rereading) +
        (all_bytes > (double)target->l2_bytes ? UNHIDDEN_REREADING * rereading : 0) +
        (tw_is_read_by_rows(p, target, b, product) ? PER_RUN * task.packs_b : 0);
    if (b->b[product] == TW_IN_PLACE)
        return cycles * in_place_slowdown(p, b, product);
    if (b->b[product] == TW_PREPACKED)
        return cycles + bytes / 4 * PER_PREPACKED;
    const int64_t by_column = tw_column_stride(p, operand->tensor),
                  by_term = tw_packs_whole_depth(p, b) ? 1 : tw_filter_run(p, operand).stride;
    const double packing = form->lanes == TW_DOTS
                               ? packing_cycles(p, operand, form, form->b, by_term, by_column)
                               : packing_cycles(p, operand, form, form->b, by_column, by_term);
    return cycles + task.packs_b * task.columns * packing;
}

/* For one element, in a task of so many rows. */
static double cycles_to_find_a(const tw_problem *p, const tw_blocking *b, double rows) {
    const tw_operand *a = &p->products[0].a;
    const tw_form_info *form = tw_form_of(b);
    if (!tw_is_windowed(p) && b->a == TW_IN_PLACE)
        return 0;
    if (!tw_is_windowed(p))
        return packing_cycles(p, a, form, form->a, a->depth_stride, tw_row_stride(p, a->tensor)) +
               (a->depth_stride > 1 && tw_row_stride(p, a->tensor) == 1 ? PER_COLUMN_RUN / rows : 0);
    const tw_window_axis *along = &p->window.axes[TW_WINDOW_AXES - 1];
    const tw_run_shape run = tw_input_run(p);
    const double per_run = PER_LISTED + PER_LINE_RUN / (double)tw_min(along->output, b->rows);
    const int64_t across = run.terms < SHORTEST_TRANSPOSED ? 0 : along->stride * along->input_stride;
    return per_run / (double)run.terms +
           (b->a == TW_IN_PLACE ? 0 : packing_cycles(p, a, form, form->a, run.stride, across));
}

static double task_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b,
                          task_size task) {
    const tw_form_info *form = tw_form_of(b);
    double per_term = task.packs_a * task.rows * cycles_to_find_a(p, b, task.rows);
    for (int i = 0; i < p->product_count; i++)
        per_term += term_cycles(p, target, b, i, task);
    const double strips =
        ceil(task.rows / (double)tw_tile_rows(b->panels.form)) * ceil(task.columns / TW_GROUP_COLUMNS);
    const double per_block =
        strips * PER_STRIP + (form->lanes == TW_DOTS ? task.rows * task.columns * PER_TOTAL : 0);
    return PER_TASK + (double)p->depth * per_term +
           p->product_count * (double)tw_ceil_div(p->depth, b->depth) * per_block;
}

/* A thread packs at its first task, on each new line of tasks, and again when it helps another thread. */
static double share_that_packs(double tasks_in_line, double tasks, int threads) {
    return fmin(1, 1 / tasks_in_line + (threads > 1 ? 1 / tasks : 0));
}

double tw_product_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b) {
    const double down = (double)tw_ceil_div(tw_rows(p), b->rows);
    task_size task = { (double)tw_rows(p) / down, (double)tw_min(b->columns, tw_columns(p)), down > 1, 1, 1 };
    const double across = (double)tw_columns(p) / task.columns;
    double tasks = (double)tw_batches(p) * down * across;
    if (b->threads > 1)
        tasks = fmin(tasks, (double)tw_ceil_div(tw_count_tasks(p, b), b->threads)) + LAST_TASK_WAIT;
    if (tw_tasks_run_down(p, b))
        task.packs_b = share_that_packs(down, tasks, b->threads);
    else if (b->depth >= p->depth)
        task.packs_a = share_that_packs(across, tasks, b->threads);
    return tasks * task_cycles(p, target, b, task);
}

tw_cost tw_estimate_product(const tw_problem *p, const tw_target *target, const tw_blocking *blocking) {
    const int threads = blocking->threads;
    const double bytes = tw_problem_bytes(p);
    const double math_s = tw_product_cycles(p, target, blocking) / target->clock_hz;
    /* Nothing is multiplied while B is being packed, or while the first of several strips waits for it. So
     * then the two times add. */
    const bool waits = strips_reread_in_place(p, blocking, 0) && tw_is_read_by_rows(p, target, blocking, 0);
    const double unhidden_s = waits || tw_packs_b(p, blocking) ? math_s : 0;
    return (tw_cost){
        .launch_s = tw_launch_seconds(threads),
        .math_s = math_s,
        .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) + unhidden_s,
        .epilogue_s = tw_epilogue_cycles(p, tw_isa_of(target), TW_BAND_SIZE) / target->clock_hz / threads,
    };
}
