/* How long a configuration of cuda.wgmma should take. */
#include <math.h>

#include "backends/cuda/solvers.h"
#include "backends/cuda/wgmma.h"

#define CLUSTER_LAUNCH_S 0.155e-6
#define CONSUMER_LAUNCH_S 0.1e-6
#define POWER_SLOWDOWN 0.35     /* with every core busy, the card is held back by its power limit */
#define CLOCKS_PER_LINE 0.12    /* and so each line of 128 bytes from L2 costs time, even if hidden */
#define L2_BYTES_PER_CLOCK 74.0 /* to one core */
#define LOAD_LATENCY_CLOCKS 1350.0
#define MISSING_ROW_COST 0.85 /* TMA is slower to fill a row with zeros than to load it */
#define UNHIDDEN_SHARE 0.31   /* of the shorter of math and memory */
#define STORE_CLOCKS 3.5      /* for each element of a thread, as is the next */
#define RELAY_CLOCKS 12.0
#define ROLLED_SLOWDOWN 1.5
#define PINGPONG_EXPOSURE 0.66 /* an epilogue slows the other consumer's sums */

static double step_clocks(const tw_wgmma_design *d) {
    const tw_wgmma_config *config = &d->config;
    const double rows = config->tile_m * (config->swap ? d->problem->product_count : 1),
                 width = tw_wgmma_width(d);
    const double multiply = d->layout.layers * rows / 16 * fmax(width / 2, 16 + width / 4);
    const double missing_rows =
        rows * fmax(0, 1 - (double)d->problem->extents[d->problem->rank - 2 + config->swap] /
                               (rows * config->cluster));
    const double load = (d->layout.stage_bytes + MISSING_ROW_COST * missing_rows * 128) / L2_BYTES_PER_CLOCK;
    return fmax(multiply + CLOCKS_PER_LINE * (rows + width / config->cluster),
                fmax(load, LOAD_LATENCY_CLOCKS / (config->stages - 1)));
}

tw_cost tw_wgmma_estimate(const tw_wgmma_design *d, const tw_target *target, int instructions) {
    const tw_wgmma_config *config = &d->config;
    const int split = (int)tw_max(1, config->split);
    const int64_t blocks = tw_wgmma_units(d) * config->cluster * split;
    const double waves = (double)tw_ceil_div(blocks, target->cores),
                 busy = (double)blocks / waves / target->cores;
    const double clock_s = (1 + POWER_SLOWDOWN * busy * busy) / target->clock_hz;
    const double issue = instructions * (tw_wgmma_is_unrolled(d, instructions) ? 1 : ROLLED_SLOWDOWN);
    const double sums = (double)tw_ceil_div(tw_wgmma_steps(d), split) * step_clocks(d),
                 finish = config->tile_m * config->tile_n / 128.0 *
                              (issue + STORE_CLOCKS * (config->split ? 3 : 1) +
                               RELAY_CLOCKS * d->layout.relayed_count) +
                          (split > 1 ? 1000 : 0);
    const double exposed = config->pingpong ? fmax(PINGPONG_EXPOSURE * finish, finish - sums) : finish;
    const double math_s = waves * sums * clock_s,
                 memory_s = tw_problem_bytes(d->problem) / target->memory_bytes_per_s;
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, memory_s);
    return (tw_cost){
        .launch_s = TW_CUDA_LAUNCH_S + CLUSTER_LAUNCH_S * (config->cluster - 1) +
                    CONSUMER_LAUNCH_S * (d->layout.consumers - 1),
        .math_s = math_s + unhidden_s,
        .memory_s = memory_s + unhidden_s,
        .epilogue_s = (finish + (waves - 1) * exposed) * clock_s,
    };
}
