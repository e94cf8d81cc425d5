/* The tiles that cuda.wgmma offers, and the model that estimates each. */
#include <math.h>
#include <string.h>

#include "backends/cuda/solvers.h"
#include "backends/cuda/wgmma.h"
#include "jit/tolerance.h"

enum { MAX_EXTENT = 1 << 30 };

/* Fitted by least squares to the times of every candidate on 148 problems, on an H200. */
#define CLUSTER_LAUNCH_S 0.155e-6
#define CONSUMER_LAUNCH_S 0.1e-6
#define POWER_SLOWDOWN 0.35     /* with every core busy, the card is held back by its power limit */
#define CLOCKS_PER_LINE 0.12    /* and so each line of 128 bytes from L2 costs time, even if hidden */
#define L2_BYTES_PER_CLOCK 74.0 /* to one core */
#define LOAD_LATENCY_CLOCKS 1350.0
#define MISSING_ROW_COST 0.85 /* TMA is slower to fill a row with zeros than to load it */
#define UNHIDDEN_SHARE 0.31   /* of the shorter of math and memory */
#define STORE_CLOCKS 3.5      /* for each element of a thread, as is the next */
#define DIRECT_CLOCKS 97.0
#define ROLLED_SLOWDOWN 1.5
#define PINGPONG_EXPOSURE 0.66 /* an epilogue slows the other consumer's sums */

/* `width` is the instruction's: two products have half of it each. */
static const struct {
    int tile_m, width, pingpong;
} tiles[] = {
    { 128, 256, 0 }, { 128, 192, 0 }, { 128, 128, 0 }, { 128, 64, 0 }, /* two consumers share a tile */
    { 128, 192, 1 }, { 192, 128, 1 }, { 128, 128, 1 }, { 64, 128, 1 }, /* two take tiles in turn */
    { 64, 192, 0 },  { 64, 128, 0 },  { 64, 64, 0 },   { 64, 32, 0 },  /* one consumer */
};

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "there is no product");
    if (target->architecture != 90)
        return tw_object(offers, "needs Hopper (sm_90), and this is sm_%d", target->architecture);
    if (!tw_require_plain(p, offers))
        return false;
    const tw_type type = p->tensors[p->products[0].a.tensor].type;
    if (type != TW_F16 && type != TW_BF16)
        return tw_object(offers, "takes f16 and bf16, and these operands are %s", tw_type_name(type));
    if (p->invariant)
        return tw_object(offers, "does not promise invariant=True yet");
    if (p->rank > 4)
        return tw_object(offers, "takes two batch axes, and these strides need %d", p->rank - 2);
    if (p->tensor_count > TW_WGMMA_MAX_TENSORS)
        return tw_object(offers, "takes %d tensors, and this kernel has %d", TW_WGMMA_MAX_TENSORS,
                         p->tensor_count);
    const int64_t most_tiles = tw_batches(p) * tw_ceil_div(tw_rows(p), 64) * tw_ceil_div(tw_columns(p), 32);
    if (tw_max(tw_max(tw_rows(p), tw_columns(p)), tw_max(p->depth, most_tiles)) > MAX_EXTENT)
        return tw_object(offers, "takes up to 2^30 rows, columns, terms and tiles");
    return true;
}

/* Clocks for one step of k, by whichever is slowest: the tensor cores, the path from L2, or the ring. */
static double step_clocks(const tw_problem *p, const tw_wgmma_config *config) {
    const double rows = config->tile_m, width = config->tile_n * p->product_count;
    const double multiply =
        rows / 16 * fmax(width / 2, 16 + width / 4); /* a narrow wgmma waits for its operands */
    const double missing_rows = rows * fmax(0, 1 - (double)tw_rows(p) / (rows * config->cluster));
    const double load =
        (rows + width + MISSING_ROW_COST * missing_rows) * 2 * TW_WGMMA_STEP_K / L2_BYTES_PER_CLOCK;
    return fmax(multiply + CLOCKS_PER_LINE * (rows + width / config->cluster),
                fmax(load, LOAD_LATENCY_CLOCKS / (config->stages - 1)));
}

static double epilogue_clocks(const tw_wgmma_config *config, const tw_wgmma_layout *layout,
                              int instructions) {
    const double issue =
        instructions * (tw_wgmma_is_unrolled(config, layout, instructions) ? 1 : ROLLED_SLOWDOWN);
    return config->tile_m * config->tile_n / 128.0 *
           (issue + STORE_CLOCKS + DIRECT_CLOCKS * layout->direct_count);
}

static tw_cost estimate(const tw_problem *p, const tw_target *target, const tw_wgmma_config *config,
                        const tw_wgmma_layout *layout, int instructions) {
    const tw_schedule_argument schedule = tw_wgmma_schedule(p, config);
    const int clusters = target->cores / config->cluster;
    const double waves = (double)tw_ceil_div(schedule.units, clusters),
                 busy = schedule.units / waves / clusters;
    const double clock_s = (1 + POWER_SLOWDOWN * busy * busy) / target->clock_hz;
    const double sums = schedule.steps * step_clocks(p, config),
                 finish = epilogue_clocks(config, layout, instructions);
    const double exposed = config->pingpong ? fmax(PINGPONG_EXPOSURE * finish, finish - sums) : finish;
    const double math_s = waves * sums * clock_s, memory_s = tw_problem_bytes(p) / target->memory_bytes_per_s;
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, memory_s);
    return (tw_cost){
        .launch_s = TW_CUDA_LAUNCH_S + CLUSTER_LAUNCH_S * (config->cluster - 1) +
                    CONSUMER_LAUNCH_S * (layout->consumers - 1),
        .math_s = math_s + unhidden_s,
        .memory_s = memory_s + unhidden_s,
        .epilogue_s = (finish + (waves - 1) * exposed) * clock_s,
    };
}

/* Past 128 sums a thread, there are no registers left for the addresses of several direct tensors. */
static bool would_spill(const tw_wgmma_config *config, const tw_wgmma_layout *layout, int width) {
    return layout->direct_count > 1 && config->pingpong && config->tile_m * width > 128 * 128;
}

void tw_wgmma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                      tw_offers *offers) {
    if (!applies(given, target, offers))
        return;
    tw_candidate candidate = { given };
    tw_realign_operands(&candidate, offers);
    const tw_problem *p = candidate.problem;
    const int granule = tw_order_of(p, &p->products[0].b, p->rank - 1) == TW_LINES_ADJACENT ? 64 : 32;
    tw_roughness roughness;
    tw_choose_rough_forms(p, &roughness);
    for (int i = 0; i < TW_COUNT(tiles); i++) {
        tw_wgmma_config config = { tiles[i].tile_m, tiles[i].width / p->product_count, tiles[i].pingpong };
        tw_wgmma_layout layout;
        if (config.tile_n % granule != 0 || !tw_wgmma_lay_out(p, target, &config, &layout) ||
            would_spill(&config, &layout, tiles[i].width))
            continue;
        for (config.cluster = 1; config.cluster <= 2; config.cluster++) {
            memcpy(candidate.knobs, &config, sizeof config);
            candidate.cost = estimate(p, target, &config, &layout, roughness.cost);
            tw_count_waves(&candidate, (int64_t)config.tile_m * config.cluster, config.tile_n,
                           target->cores / config.cluster);
            tw_offer(offers, &candidate);
        }
    }
    if (offers->count == 0)
        tw_object(offers, "no tile has room for this epilogue");
}
