/* The tiles that cuda.mma offers. */
#include <math.h>
#include <string.h>

#include "backends/cuda/mma.h"

enum {
    MAX_EXTENT = 1 << 30,
    MAX_TILES = 10,
    MAX_STAGES = 5,
    WIDEST_TILE = 256,
    LEAST_REDUCED_TILE = 16,
    LEAST_SIMT_STEP = 8
};
enum { RESERVED_SHARED_BYTES = 1024 }; /* for each block, from Ampere on */

/* Keeps an older generation, which the card may only emulate, from being chosen or compiled ahead. */
#define OLDER_GENERATION_SLOWDOWN 2.5

/* `width` spans both products, if there are two. `step_bytes` is what one stage holds of each line. */
typedef struct {
    int tile_m, width, warp_m, warp_n, slices, step_bytes, resident;
    enum { USUAL, NARROW /* for few filters, or short rows to reduce */, WIDE /* for long ones */ } use;
} tile;

static const tile tiles[][MAX_TILES] = {
    [TW_MMA_SIMT] = { { 128, 128, 32, 64, 1, 128, 2 },
                      { 128, 64, 64, 64, 4, 128, 1 },
                      { 64, 128, 32, 64, 1, 64, 2 },
                      { 64, 64, 32, 64, 2, 128, 2 },
                      { 32, 64, 32, 64, 8, 256, 1 },
                      { 16, 64, 16, 32, 1, 128, 4 },
                      { 16, 32, 16, 32, 8, 256, 2 },
                      { 128, 64, 32, 64, 1, 64, 3, NARROW },
                      { 128, 32, 32, 32, 1, 64, 4, NARROW },
                      { 64, 256, 32, 64, 1, 64, 2, WIDE } },
    [TW_MMA_TENSOR_CORES] = { { 128, 256, 64, 64, 1, 128, 1 },
                              { 128, 128, 64, 64, 1, 128, 2 },
                              { 64, 128, 32, 32, 1, 128, 2 },
                              { 64, 64, 32, 32, 1, 128, 2 },
                              { 32, 64, 32, 32, 4, 256, 1 },
                              { 16, 64, 16, 16, 1, 256, 2 },
                              { 128, 64, 32, 64, 1, 128, 3, NARROW },
                              { 128, 32, 32, 32, 1, 128, 3, NARROW },
                              { 128, 16, 32, 16, 1, 128, 4, NARROW },
                              { 64, 256, 64, 64, 1, 64, 2, WIDE } },
    [TW_MMA_F64] = { { 128, 128, 64, 32, 1, 256, 1 },
                     { 128, 64, 32, 32, 1, 256, 1 },
                     { 64, 64, 32, 32, 1, 128, 2 },
                     { 32, 64, 32, 32, 4, 256, 1 },
                     { 16, 64, 16, 16, 1, 256, 2 } },
    [TW_MMA_PACKED] = { { 128, 128, 64, 32, 1, 256, 1 },
                        { 64, 128, 64, 16, 1, 256, 1 },
                        { 32, 64, 32, 16, 2, 512, 2 },
                        { 16, 128, 16, 16, 1, 256, 2 },
                        { 16, 64, 16, 16, 2, 512, 2 } },
};

/* With the shared memory that one block may have. */
static const struct {
    int number, shared_bytes;
} generations[] = { { 90, 232448 }, { 89, 101376 }, { 86, 101376 }, { 80, 166912 }, { 75, 65536 } };

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "there is no product");
    if (!tw_mma_takes_operands(p, offers))
        return false;
    if (tw_mma_method_of(p, tw_mma_generation(target)).unit == TW_MMA_NONE)
        return tw_object(offers, "sm_%d has no tensor cores for %s", target->architecture,
                         tw_type_name(tw_operand_type(p, &p->products[0].a)));
    const int64_t most_tiles = tw_most_row_tiles(p, 16) * tw_ceil_div(tw_columns(p), 16);
    if (tw_max(p->depth, most_tiles) > MAX_EXTENT)
        return tw_object(offers, "takes up to 2^30 terms and tiles");
    return true;
}

/* A slice needs two turns in each step: of 32 bytes on tensor cores, and of one term without them. */
static int least_step(const tw_mma_method *method, int slices) {
    if (method->unit == TW_MMA_PACKED)
        return TW_PACKED_TERMS * slices;
    return method->unit == TW_MMA_SIMT ? (int)tw_max(LEAST_SIMT_STEP, 2LL * slices)
                                       : 2 * 32 * slices / method->size;
}

/* Shortens the step until the tile fits, and then adds what stages there is room for. False if it cannot fit.
 */
static bool configure(const tw_problem *p, const tw_mma_method *method, const tile *t, int shared_bytes,
                      tw_mma_config *config) {
    const bool has_async_copies = config->generation >= 80;
    const int reserved = has_async_copies ? RESERVED_SHARED_BYTES : 0;
    /* Elements that travel one by one through registers leave room for only half as many blocks. */
    const int resident =
        has_async_copies || method->unit != TW_MMA_SIMT ? t->resident : (t->resident + 1) / 2;
    const int room = (shared_bytes + reserved) / resident - reserved;
    *config = (tw_mma_config){ .generation = config->generation,
                               .tile_m = t->tile_m,
                               .tile_n = t->width / p->product_count,
                               .warp_m = t->warp_m,
                               .warp_n = t->warp_n,
                               .slices = t->slices,
                               .step = t->step_bytes / (method->unit == TW_MMA_SIMT ? 4 : method->size),
                               .stages = has_async_copies ? 3 : 2,
                               .resident = resident };
    if (method->unit == TW_MMA_PACKED && config->tile_n < TW_PACKED_LINES)
        return false;
    for (; config->step >= least_step(method, t->slices); config->step /= 2) {
        const tw_mma_layout layout = tw_mma_lay_out(p, method, config);
        if (layout.shared_bytes > room)
            continue;
        if (has_async_copies)
            config->stages = (int)tw_min(room / layout.stage_bytes, MAX_STAGES);
        return true;
    }
    return false;
}

static bool is_apt(const tw_problem *p, const tile *t) {
    const int64_t sums = tw_columns(p) * p->product_count;
    if (p->reduced_axes)
        return sums <= t->width && t->width >= LEAST_REDUCED_TILE * p->product_count &&
               (t->width < 4 * sums || t->width <= 64);
    return t->use == USUAL || (t->use == NARROW && tw_is_windowed(p) && tw_columns(p) <= 2LL * t->width);
}

/* Fills `listed` with one candidate for each tile that suits, and says how many those are. */
static int list_tiles(const tw_candidate *prepared, const tw_mma_workload *work, int generation,
                      int shared_bytes, tw_candidate listed[MAX_TILES]) {
    const tw_problem *p = prepared->problem;
    const tw_mma_method method = tw_mma_method_of(p, generation);
    int count = 0;
    for (const tile *t = tiles[method.unit]; t < tiles[method.unit] + MAX_TILES && t->tile_m; t++) {
        tw_mma_config config = { generation };
        if (!is_apt(p, t) || (p->invariant && t->slices > 1) ||
            !configure(p, &method, t, shared_bytes, &config))
            continue;
        tw_candidate *candidate = &listed[count++];
        *candidate = *prepared;
        memcpy(candidate->knobs, &config, sizeof config);
        candidate->cost = tw_mma_estimate(work, &method, &config);
        tw_count_waves(candidate, config.tile_m, config.tile_n, work->target->cores * config.resident);
    }
    return count;
}

/* An older generation is there to be asked for by name, so its best tile is enough. */
static void offer_older(tw_candidate *best, tw_offers *offers) {
    const double seconds = tw_cost_seconds(&best->cost);
    const double own =
        offers->count ? tw_cost_seconds(&tw_fastest(offers->candidates, offers->count)->cost) : 0;
    best->cost.launch_s += OLDER_GENERATION_SLOWDOWN * fmax(seconds, own) - seconds;
    tw_offer(offers, best);
}

void tw_mma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(given, target, offers))
        return;
    const int own = tw_mma_generation(target);
    const tw_mma_method method = tw_mma_method_of(given, own);
    tw_candidate candidate = { given };
    if (!tw_mma_prepare_operands(&candidate, &method, offers))
        return;
    const tw_mma_workload work =
        tw_mma_workload_of(tw_is_windowed(given) ? candidate.problem : given, target);
    for (int g = 0; g < TW_COUNT(generations); g++) {
        const int generation = generations[g].number;
        if (generation > own || (generation < own && given->invariant))
            continue;
        tw_candidate listed[MAX_TILES];
        const int count = list_tiles(&candidate, &work, generation,
                                     (int)tw_min(generations[g].shared_bytes, target->l1_bytes), listed);
        for (int i = 0; i < count && generation == own; i++)
            tw_offer(offers, &listed[i]);
        if (count > 0 && generation < own)
            offer_older(tw_fastest(listed, count), offers);
    }
    if (offers->count == 0)
        tw_object(offers, "no tile fits in shared memory");
}

void tw_mma_propose_banded(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                           tw_offers *offers) {
    if (!p->product_count || !p->reduced_axes)
        tw_object(offers, "takes only products whose rows are reduced");
    else if (p->invariant)
        tw_object(offers, "reduces in another order than cuda.reduce, which invariant=True forbids");
    else if (tw_columns(p) == 0 || tw_columns(p) * p->product_count > WIDEST_TILE)
        tw_object(offers, "takes only rows that fit in a tile: up to %d sums", WIDEST_TILE);
    else
        tw_mma_propose(solver, p, target, offers);
}
