/* cuda.reduce's estimate. Its constants are round figures, checked against an H200's times. */
#include <math.h>

#include "backends/cuda/reduce.h"
#include "backends/cuda/solvers.h"
#include "jit/stages.h"

enum { LANES_PER_CORE = 128, SECTOR_BYTES = 32, LINE_BYTES = 128 };
enum {
    PER_THREAD = 40,
    PER_STRIP = 10,
    PER_TILED_ELEMENT = 4,
    PER_SKEWED_ELEMENT = 4,
    PER_LEVEL = 3
}; /* instructions */
enum { PARTS_AT_ONCE = 8 };

#define LOAD_S 0.7e-6  /* from asking for a round's strips to having them */
#define BLOCK_S 0.3e-6 /* from one block's end to the next one's start */
#define FROM_L2_S 0.25e-6
#define SHUFFLE_S 15e-9
#define BARRIERS_S 60e-9          /* for a team's warps to meet */
#define CLUSTER_S 0.5e-6          /* and for a cluster's blocks */
#define CORE_BYTES_PER_CLOCK 48.0 /* between one multiprocessor and L2 */
#define L2_SPEEDUP 1.7            /* over the memory */
#define SHORT_RUN_LOSS 0.06       /* for each halving of a run below a line */

static int passes_of(const tw_problem *p) { return tw_stage_count(p) + tw_stores_elements(p); }

/* How many times its own bytes a tensor seems to have, for being moved in short runs. */
static double waste_of(const tw_reduce_layout *l, const tw_node *node) {
    const tw_problem *p = l->problem;
    const int axis = tw_strip_axis(p, l->across);
    const int64_t *strides = p->tensors[node->index].strides;
    int64_t run = 1;
    if (l->tiled && tw_stores_crosswise(p, node, l->across))
        run = l->across ? l->span : l->band;
    else if (tw_abs(strides[axis]) <= 1)
        run = l->across ? l->band : (int64_t)l->team * l->width;
    const bool takes_all =
        run >= p->extents[axis] && tw_abs(strides[axis]) <= 1; /* and goes on in the next */
    const double bytes = takes_all ? LINE_BYTES : fmin((double)(run * tw_type_size(node->type)), LINE_BYTES);
    return fmax(1, SECTOR_BYTES / bytes) * (1 + SHORT_RUN_LOSS * log2(LINE_BYTES / bytes));
}

/* A row that is read again is found in L2, as far as the rows in progress fit in a quarter of it: half is
 * near, and results share that. */
static double traffic_seconds(const tw_reduce_layout *l, const tw_target *target) {
    const tw_problem *p = l->problem;
    const double elements = (double)l->rows * (double)l->length;
    double read = 0, wasted = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_moves_bulk(p, node)) {
            const double bytes = elements * tw_type_size(node->type);
            read += node->op == TW_OP_STORE ? 0 : bytes * waste_of(l, node);
            wasted += bytes * (waste_of(l, node) - 1);
        }
    const double blocks = (double)l->blocks;
    const double in_progress =
        l->parts > 1 ? read : read * fmin(1, (double)tw_reduce_wave(l, target) / blocks);
    const double again = l->is_resident ? 0 : read * (passes_of(p) - 1);
    const double missed = again * fmax(0, 1 - (double)target->l2_bytes / 4 / fmax(in_progress, 1));
    const double partials = (double)l->partial_bytes * (2 + (passes_of(p) - 1) * l->parts);
    const double once = tw_problem_bytes(p) + wasted, through_l2 = once + again + partials;
    const double rate = TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s;
    const double by_cores = CORE_BYTES_PER_CLOCK * target->clock_hz * fmin(blocks, target->cores);
    return fmax((once + missed) / rate, through_l2 / fmin(L2_SPEEDUP * rate, by_cores));
}

/* One block's instructions, if it had a multiprocessor to itself. */
static double block_math_seconds(const tw_reduce_layout *l, const tw_target *target) {
    const tw_problem *p = l->problem;
    const int passes = passes_of(p), strip_rows = l->across ? l->width : 1;
    const double computed =
        l->is_resident ? 1 : (passes + 1) / 2.0; /* each pass goes further than the last */
    const double per_element =
        computed * tw_epilogue_cost(p) / 2 + l->tiled * PER_TILED_ELEMENT + l->skewed * PER_SKEWED_ELEMENT;
    const double per_strip = passes * PER_STRIP + l->width * per_element;
    const double sharing = tw_stage_count(p) * strip_rows * (PER_THREAD + PER_LEVEL * log2(l->team));
    const double per_thread =
        l->turns * ((l->is_resident ? 1 : (double)l->part_rounds) * l->held * per_strip + sharing);
    return per_thread * l->threads / (LANES_PER_CORE * target->clock_hz);
}

static double sharing_seconds(const tw_reduce_layout *l) {
    const bool spans_warps = l->sharing_bytes > 1;
    return tw_stage_count(l->problem) *
           (log2(l->team) * SHUFFLE_S + spans_warps * BARRIERS_S + (l->cluster > 1) * CLUSTER_S);
}

/* Until they are in L1, weights that are fetched late are waited for one strip at a time. */
static double weights_seconds(const tw_reduce_layout *l) {
    const tw_problem *p = l->problem;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_fetches_late(l, node))
            return l->held * FROM_L2_S;
    return 0;
}

/* A block waits for each round's loads. Enough blocks hide that behind each other's traffic, and few do not.
 */
tw_cost tw_reduce_cost(const tw_reduce_layout *l, const tw_target *target) {
    const int64_t blocks = l->blocks;
    const int stages = tw_stage_count(l->problem), launches = l->parts > 1 ? stages + 1 : 1;
    const double math = block_math_seconds(l, target);
    const double loads = l->is_resident ? 1 : (double)l->part_rounds * passes_of(l->problem);
    const double transfer =
        tw_problem_bytes(l->problem) / (double)blocks / (CORE_BYTES_PER_CLOCK * target->clock_hz);
    const double life =
        BLOCK_S + l->turns * (loads * (l->ahead ? FROM_L2_S : LOAD_S) + sharing_seconds(l)) + math + transfer;
    const double waiting = (double)tw_ceil_div(blocks, tw_reduce_wave(l, target)) * life;
    const double gathers =
        stages * (launches - 1) * (double)tw_ceil_div(l->parts, (int64_t)l->team * PARTS_AT_ONCE);
    return (tw_cost){ .launch_s = launches * TW_CUDA_LAUNCH_S,
                      .math_s = math * (double)tw_ceil_div(blocks, target->cores),
                      .memory_s = cbrt(pow(traffic_seconds(l, target), 3) + pow(waiting, 3)),
                      .epilogue_s = sharing_seconds(l) + gathers * FROM_L2_S + weights_seconds(l) };
}
