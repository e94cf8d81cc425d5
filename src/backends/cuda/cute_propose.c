/* The configurations that cuda.cute offers, and their estimates. They are few, since each is slow to compile.
 */
#include <string.h>

#include "backends/cuda/cute.h"
#include "backends/cuda/solvers.h"

enum { MAX_EXTENT = 1 << 30, BARRIER_BYTES = 1024, LANES_PER_CORE = 128 };

#define FILL_CLOCKS 2000.0 /* until the first stage has arrived */
#define STORE_INSTRUCTIONS 4

/* `terms_per_clock` is roughly what one core of a Hopper card sustains, at its nominal clock. */
static const struct {
    bool is_for_f32;
    tw_cute_config config;
    double terms_per_clock;
} choices[] = {
    { false, { 90, 128, 256, 64, 2, 4 }, 1450 },
    { false, { 90, 64, 128, 64, 1, 8 }, 1000 },
    { false, { 80, 128, 128, 64, 1, 3 }, 680 },
    { true, { 80, 128, 128, 16, 1, 3 }, 70 },
};

static tw_type operand_type(const tw_problem *p) { return p->tensors[p->products[0].a.tensor].type; }

int64_t tw_cute_units(const tw_problem *p, const tw_cute_config *config) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), (int64_t)config->tile_m * config->cluster) *
           tw_ceil_div(tw_columns(p), config->tile_n);
}

/* Lines of f32 are padded by a vector. Hopper's kernel has two slots for its epilogue. */
int tw_cute_shared_bytes(const tw_problem *p, const tw_cute_config *config) {
    const int line_bytes = operand_type(p) == TW_F32 ? config->tile_k * 4 + 16 : config->tile_k * 2;
    const int ring_bytes = config->stages * (config->tile_m + config->tile_n) * line_bytes;
    return ring_bytes + (config->sm == 90 ? 2 * config->tile_m * TW_CUTE_CHUNK_N * 2 + BARRIER_BYTES : 0);
}

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count != 1)
        return tw_object(offers, p->product_count ? "takes one product at a time" : "there is no product");
    if (target->architecture < 80)
        return tw_object(offers, "needs sm_80 or later, and this is sm_%d", target->architecture);
    if (!tw_require_plain(p, offers))
        return false;
    const tw_type type = operand_type(p);
    if (type != TW_F16 && type != TW_BF16 && type != TW_F32)
        return tw_object(offers, "takes f16, bf16 and f32, and these operands are %s", tw_type_name(type));
    if (p->invariant)
        return tw_object(offers, "does not promise invariant=True");
    if (p->rank > 4)
        return tw_object(offers, "takes two batch axes, and these strides need %d", p->rank - 2);
    if (p->tensor_count > TW_CUTE_MAX_TENSORS)
        return tw_object(offers, "takes %d tensors, and this kernel has %d", TW_CUTE_MAX_TENSORS,
                         p->tensor_count);
    const int64_t most_tiles = tw_batches(p) * tw_ceil_div(tw_rows(p), 64) * tw_ceil_div(tw_columns(p), 128);
    if (tw_max(tw_max(tw_rows(p), tw_columns(p)), tw_max(p->depth, most_tiles)) > MAX_EXTENT)
        return tw_object(offers, "takes up to 2^30 rows, columns, terms and tiles");
    return true;
}

static void estimate(tw_candidate *candidate, const tw_target *target, const tw_cute_config *config,
                     double terms_per_clock) {
    const tw_problem *p = candidate->problem;
    const int64_t units = tw_cute_units(p, config), clusters = tw_max(1, target->cores / config->cluster);
    const double waves = (double)tw_ceil_div(units, clusters), area = config->tile_m * config->tile_n;
    const double terms = area * (double)tw_round_up(p->depth, config->tile_k);
    const double instructions = area * (tw_epilogue_cost(p) + STORE_INSTRUCTIONS);
    candidate->cost = (tw_cost){
        .launch_s = TW_CUDA_LAUNCH_S + FILL_CLOCKS / target->clock_hz,
        .math_s = waves * terms / terms_per_clock / target->clock_hz,
        .memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s),
        .epilogue_s = waves * instructions / LANES_PER_CORE / target->clock_hz,
    };
    candidate->waves = (double)units / (double)clusters;
    candidate->padding =
        1 - (double)(tw_batches(p) * tw_rows(p) * tw_columns(p)) / ((double)units * config->cluster * area);
}

void tw_cute_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                     tw_offers *offers) {
    if (!applies(given, target, offers))
        return;
    tw_candidate candidate = { given };
    tw_realign_operands(&candidate, offers); /* cp.async needs the same 16 bytes as TMA */
    for (int i = 0; i < TW_COUNT(choices); i++) {
        const tw_cute_config *config = &choices[i].config;
        if (choices[i].is_for_f32 != (operand_type(given) == TW_F32) ||
            (config->sm == 90 && target->architecture != 90))
            continue;
        memcpy(candidate.knobs, config, sizeof *config);
        estimate(&candidate, target, config, choices[i].terms_per_clock);
        tw_offer(offers, &candidate);
    }
}
