/* The model that estimates a configuration of cuda.mma. */
#include <math.h>

#include "backends/cuda/mma.h"
#include "backends/cuda/solvers.h"

/* Fitted by least squares to the times of every tile on 68 problems, on an H100. */
#define FLOPS_PER_DEPTH 137.0   /* a clock, for each term of an mma.sync, which cannot keep Hopper busy */
#define FRAGMENT_CLOCKS 0.0022  /* for each byte from shared memory */
#define COPY_CLOCKS 0.0018      /* for each byte to it */
#define SIMT_COPY_CLOCKS 0.039  /* the same, one element at a time */
#define CONVERSION_CLOCKS 0.013 /* for each instruction of one lane that widens, decodes or rounds */
#define L2_BYTES_PER_CLOCK 44.5 /* to one core */
#define LATENCY_CLOCKS 1200.0   /* of a copy */
#define START_CLOCKS 1650.0     /* of a block */
#define STORE_CLOCKS 3.9        /* for each slice and each byte of a result, for each of 128 threads */
#define UNHIDDEN_SHARE 0.2      /* of the shorter of math and memory */

enum { TOTAL_INSTRUCTIONS = 3 };  /* for each term of a reduction, with its share of the shuffles */
enum { GATHER_INSTRUCTIONS = 5 }; /* that find a piece of a window, and test it */

static double flops_per_clock(const tw_mma_method *method, const tw_target *target) {
    const double peak =
        method->share * target->peak_flops[method->rated_type] / (target->cores * target->clock_hz);
    return method->unit == TW_MMA_SIMT ? peak : fmin(peak, FLOPS_PER_DEPTH * method->depth);
}

tw_mma_workload tw_mma_workload_of(const tw_problem *p, const tw_target *target) {
    tw_mma_workload work = { p, target, .instructions = tw_epilogue_cost(p) };
    work.memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s);
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE && (!p->reduced_axes || tw_varies_along_reduced(p, node->index)))
            work.result_bytes += tw_type_size(node->type);
    work.instructions += TOTAL_INSTRUCTIONS * tw_reduction_count(p);
    return work;
}

/* For each term of each line that a warp loads. */
static double conversions(const tw_problem *p, const tw_mma_method *method) {
    if (method->widens)
        return tw_mma_has_nibbles(p) ? 1 : 0.5;
    return method->unit == TW_MMA_TENSOR_CORES && method->size == 4; /* rounding to tf32 */
}

/* One block's clocks for each term, by whichever is slower: its own instructions, or the path from L2. */
static double term_clocks(const tw_mma_workload *work, const tw_mma_method *method, const tw_mma_config *c) {
    const tw_problem *p = work->problem;
    const bool is_packed = method->unit == TW_MMA_PACKED;
    const double area = c->tile_m * c->tile_n * p->product_count, a_loads = area / c->warp_n,
                 b_loads = area / c->warp_m;
    const double b_size =
        is_packed ? method->block_bytes / (double)(TW_PACKED_LINES * TW_PACKED_TERMS) : method->size;
    const double copied = (double)tw_min(c->tile_m, tw_rows_of_batch(p)) * method->size +
                          (double)tw_min(c->tile_n, tw_columns(p)) * p->product_count * b_size;
    const double converted = is_packed ? 2 * b_loads : conversions(p, method) * (a_loads + b_loads);
    const double pieces =
        tw_is_windowed(p) ? c->tile_m * (method->unit == TW_MMA_SIMT ? 1 : method->size / 16.0) : 0;
    const double issue = (tw_mma_has_nibbles(p) ? 4 : 2) * area / flops_per_clock(method, work->target) +
                         FRAGMENT_CLOCKS * (a_loads * method->size + b_loads * b_size) +
                         (method->unit == TW_MMA_SIMT ? SIMT_COPY_CLOCKS : COPY_CLOCKS) * copied +
                         CONVERSION_CLOCKS * (converted + GATHER_INSTRUCTIONS * pieces);
    return fmax(issue, copied / L2_BYTES_PER_CLOCK);
}

/* The busiest core takes its blocks in rounds, and those of one round hide each other's waits. */
tw_cost tw_mma_estimate(const tw_mma_workload *work, const tw_mma_method *method, const tw_mma_config *c) {
    const tw_problem *p = work->problem;
    const int64_t tiles = tw_row_tiles(p, c->tile_m) * tw_ceil_div(tw_columns(p), c->tile_n);
    const double blocks = (double)tw_ceil_div(tiles, work->target->cores),
                 rounds = ceil(blocks / c->resident);
    const double step =
        fmax(blocks / rounds * c->step * term_clocks(work, method, c), LATENCY_CLOCKS / (c->stages - 1));
    const double sums = (double)tw_ceil_div(tw_mma_depth(p), c->step) * step + START_CLOCKS;
    const double finish = (double)tw_min(c->tile_m, tw_rows_of_batch(p)) * c->tile_n / 128 *
                          (work->instructions + STORE_CLOCKS * (c->slices + work->result_bytes));
    const double math_s = rounds * sums / work->target->clock_hz;
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, work->memory_s);
    return (tw_cost){ .launch_s = TW_CUDA_LAUNCH_S,
                      .math_s = math_s + unhidden_s,
                      .memory_s = work->memory_s + unhidden_s,
                      .epilogue_s = blocks * finish / work->target->clock_hz };
}
