/* How long a configuration of cuda.wgmma should take. Times are in a core's clocks, until the end. */
#include <math.h>

#include "backends/cuda/hopper_constants.h"
#include "backends/cuda/wgmma.h"

/* A cluster stays within one group of cores. Groups have 16 or 18, but some have lost a few. */
enum { GROUP_CORES = 16, STRANDED_CORES = 12 };
enum { RELAY_CLOCKS = 24 }; /* for each element of a thread */

#define STREAMING_EFFICIENCY 0.9 /* of the memory's rated bandwidth */

/* Work on two units overlaps, but least well when they are equally busy. */
static double overlapped(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

/* How the blocks fall on the card. */
typedef struct {
    double per_core, rounds; /* on the fullest core; and how many of those come after one another */
    double busy;             /* the share of the cores that have work */
    double crowding;         /* the same in the fullest group, whose cores share a path to L2 */
    bool starts_early;       /* there is room for the blocks of two such kernels */
} occupancy;

static occupancy occupancy_of(const tw_wgmma_design *d, const tw_target *target) {
    const int64_t size = tw_max(d->config.cluster, d->config.split), blocks = tw_wgmma_units(d) * size;
    const int64_t cores =
        size <= 2
            ? target->cores
            : tw_max(size, (target->cores - STRANDED_CORES) * (GROUP_CORES / size * size) / GROUP_CORES);
    const double per_core = (double)tw_ceil_div(blocks, cores);
    const double busy = fmin(1, (double)blocks / per_core / target->cores);
    const int64_t in_group =
        size * tw_ceil_div(blocks / size, tw_max(1, (target->cores - STRANDED_CORES) / GROUP_CORES));
    return (occupancy){ per_core, (double)tw_ceil_div(blocks, cores * d->config.residents), busy,
                        d->config.split > 1 ? fmin(1, (double)in_group / GROUP_CORES) : busy,
                        2 * blocks <= cores * d->config.residents };
}

/* What one side brings to a step, in lines of 128 bytes. */
typedef struct {
    double lines, straddling;
} traffic;

static traffic traffic_of(const tw_wgmma_design *d, int which) {
    const tw_wgmma_side side = tw_wgmma_side_of(d, which);
    const tw_operand *operand = side.operands[0];
    const int tile = which == TW_SIDE_A ? d->config.tile_m : d->config.tile_n;
    if (which == TW_SIDE_A && d->form.feed == TW_FED_PACKED)
        return (traffic){ (double)tile * side.count / TW_PACKED_LINES * d->form.packing.block_bytes /
                          TW_TMA_LINE_BYTES };
    double lines = tile * side.count * d->layout.layers * (d->form.feed == TW_FED_NIBBLES ? 0.5 : 1);
    lines *= (double)side.lines / (double)tw_round_up(side.lines, tile); /* its last tile is short */
    const int64_t stride =
        side.is_transposed ? operand->depth_stride : d->problem->tensors[operand->tensor].strides[side.axis];
    return (traffic){ lines, stride * d->form.element_bytes % TW_TMA_LINE_BYTES ? lines : 0 };
}

static int bands_of(const tw_wgmma_design *d) {
    return d->config.tile_m / 64 * (d->config.swap ? d->problem->product_count : 1);
}

static double tensor_clocks(const tw_wgmma_design *d) {
    return 2.0 * d->layout.layers * bands_of(d) * tw_wgmma_width(d);
}

static double decode_clocks(const tw_wgmma_design *d) {
    const bool is_wide = !d->form.packing.in_halves;
    return d->form.feed == TW_FED_PACKED ? tw_hopper()->decode_clocks * bands_of(d) * (1 + is_wide) : 0;
}

/* How long a step keeps the core's units busy: the tensor cores, shared memory, the decoders, TMA and L2. */
static double step_clocks(const tw_wgmma_design *d, const tw_target *target, occupancy on) {
    const tw_hopper_constants *c = tw_hopper();
    const traffic a = traffic_of(d, TW_SIDE_A), b = traffic_of(d, TW_SIDE_B);
    const double multiply = tensor_clocks(d) * (1 + c->power_slowdown * on.busy * on.busy);
    const double read = d->layout.layers * bands_of(d) * (tw_wgmma_width(d) + 64.0);
    const double straddle = c->straddle_clocks * (a.straddling + b.straddling / d->config.cluster);
    const double load = (a.lines + b.lines) * TW_TMA_LINE_BYTES * on.crowding * target->cores /
                        (d->config.split > 1 ? c->split_bytes_per_clock : c->l2_bytes_per_clock);
    return overlapped(overlapped(overlapped(multiply, read), decode_clocks(d)), overlapped(straddle, load));
}

/* How long a step takes however idle the core is: by the ring's length, by the pace at which a consumer
 * starts products, or by its chain of waits. */
static double step_latency(const tw_wgmma_design *d) {
    const tw_hopper_constants *c = tw_hopper();
    const double cold_share = fmax(0, 1 - TW_WGMMA_WARM_BYTES / d->bytes);
    const double ring =
        (c->l2_latency_clocks + cold_share * c->cold_latency_clocks) / (d->config.stages - d->config.slices);
    const double promote = tensor_clocks(d) + bands_of(d) * (c->promote_clocks + tw_wgmma_width(d) / 2.0);
    const double pace = c->layer_clocks * d->layout.layers / d->config.slices;
    return fmax(fmax(ring, pace),
                (2 * decode_clocks(d) + (d->form.promotes ? promote : 0)) / d->layout.consumers);
}

static double epilogue_clocks(const tw_wgmma_design *d, int instructions) {
    const tw_wgmma_config *config = &d->config;
    const tw_problem *p = d->problem;
    const double elements = config->tile_m * config->tile_n / 128.0;
    if (config->split) {
        const double used =
            fmin(1, (double)(config->swap ? tw_rows_of_batch(p) : tw_columns(p)) / config->tile_n);
        return elements * used *
               ((double)instructions / config->split + tw_hopper()->merge_clocks * (1 + config->slices) / 2);
    }
    return elements *
           (instructions + tw_hopper()->store_clocks * tw_type_size(p->nodes[p->node_count - 1].type) +
            RELAY_CLOCKS * d->layout.relayed_count);
}

/* Of the problem's bytes, about how many are read by several clusters. In a single wave a pair waits for
 * memory together, which pays only where that leaves B no other reader. */
static double crossing_bytes(const tw_wgmma_design *d, occupancy on) {
    const int64_t lines[] = { tw_rows_of_batch(d->problem), tw_columns(d->problem) };
    const int64_t a = lines[d->config.swap], b = lines[!d->config.swap];
    const int64_t across = tw_ceil_div(b, d->config.tile_n), down = tw_ceil_div(a, d->config.tile_m);
    const int64_t b_readers = on.rounds > 1 || down == 2 ? tw_ceil_div(down, d->config.cluster) : down;
    return d->bytes * (1 - ((double)a / (double)across + (double)b / (double)b_readers) / (double)(a + b));
}

static double memory_seconds(const tw_wgmma_design *d, const tw_target *target, occupancy on) {
    const tw_hopper_constants *c = tw_hopper();
    return d->bytes / (STREAMING_EFFICIENCY * target->memory_bytes_per_s) +
           crossing_bytes(d, on) / (c->crossing_bytes_per_clock * target->clock_hz) +
           (on.starts_early ? 0 : 1e-6 * c->late_us);
}

static double math_seconds(const tw_wgmma_design *d, const tw_target *target, occupancy on, double finish) {
    const tw_hopper_constants *c = tw_hopper();
    const tw_wgmma_config *config = &d->config;
    const double steps = (double)tw_ceil_div(tw_wgmma_steps(d), tw_max(1, config->split));
    const double step = step_clocks(d, target, on);
    const double exposed = config->pingpong || config->residents > 1
                               ? fmax(c->epilogue_exposure * finish, finish - steps * step)
                               : finish;
    const double clocks =
        steps * overlapped(on.per_core * step, on.rounds * step_latency(d)) + (on.per_core - 1) * exposed;
    const double starts_us = (on.starts_early ? 0 : c->start_us) + (config->residents > 1 ? 0 : c->roomy_us) +
                             (config->split ? (on.rounds - 1) * c->launch_us / config->residents : 0);
    return clocks / target->clock_hz + 1e-6 * starts_us;
}

tw_cost tw_wgmma_estimate(const tw_wgmma_design *d, const tw_target *target, int instructions) {
    const tw_hopper_constants *c = tw_hopper();
    const tw_wgmma_config *config = &d->config;
    const occupancy on = occupancy_of(d, target);
    const double finish = epilogue_clocks(d, instructions);
    const double math_s = math_seconds(d, target, on, finish), memory_s = memory_seconds(d, target, on);
    const double unhidden_s = overlapped(math_s, memory_s) - fmax(math_s, memory_s);
    const double meetings_us = config->split > 1 ? 2 * c->cluster_us + config->split * c->part_us
                                                 : (config->cluster - 1) * c->cluster_us;
    return (tw_cost){ 1e-6 * (c->launch_us + meetings_us), math_s + unhidden_s, memory_s + unhidden_s,
                      finish / target->clock_hz };
}
