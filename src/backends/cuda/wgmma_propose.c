/* The configurations that cuda.wgmma offers. */
#include <string.h>

#include "backends/cuda/wgmma.h"
#include "jit/tolerance.h"

enum {
    MAX_EXTENT = 1 << 30,
    MOST_COLUMN_SCALES = 64,
    NARROWEST = 16,
    WIDEST_SPLIT = 128,
    LONG_BYTES = 64 << 20
};

/* Which forms a tile serves. Promoted sums take twice the registers, and need two consumers at work at once.
 * The lists are short so that a new shape rarely needs a new kernel; the size of a cluster never does. */
enum { AS_STORED = 1, PROMOTED = 2, NIBBLES = 4, PACKED = 8, FOR_FEW_COLUMNS = 16 };

/* `width` is the instruction's: two products have half of it each. */
static const struct {
    int tile_m, width, pingpong, residents, forms;
} persistent_tiles[] = {
    /* two consumers share a tile */
    { 128, 256, 0, 1, AS_STORED },
    { 256, 128, 0, 1, PROMOTED | NIBBLES },
    { 128, 192, 0, 1, PROMOTED },
    { 128, 128, 0, 1, PROMOTED },
    { 128, 64, 0, 1, PROMOTED | NIBBLES },
    /* two take tiles in turn */
    { 128, 192, 1, 1, AS_STORED },
    { 192, 128, 1, 1, AS_STORED },
    { 128, 160, 1, 1, AS_STORED },
    { 128, 128, 1, 1, AS_STORED },
    { 256, 64, 1, 1, AS_STORED | FOR_FEW_COLUMNS },
    { 128, 64, 1, 1, AS_STORED | FOR_FEW_COLUMNS },
    /* one consumer */
    { 64, 256, 0, 1, AS_STORED | FOR_FEW_COLUMNS },
    { 64, 192, 0, 1, AS_STORED },
    { 64, 128, 0, 1, AS_STORED },
    { 64, 128, 0, 2, AS_STORED },
    { 64, 64, 0, 2, AS_STORED | PROMOTED },
    { 64, 64, 0, 1, AS_STORED | NIBBLES },
};

/* One consumer's work on a step is a chain of waits, unless its operands are as stored: hence the slices. */
static const struct {
    int tile_m, tile_n, slices, residents, forms;
} split_tiles[] = {
    { 64, 16, 1, 2, AS_STORED },
    { 64, 32, 1, 2, AS_STORED },
    { 64, 64, 1, 2, AS_STORED | PROMOTED },
    { 64, 128, 1, 1, AS_STORED },
    { 64, 16, 2, 2, PROMOTED | PACKED },
    { 64, 32, 2, 2, PROMOTED | PACKED },
    { 64, 64, 2, 1, PROMOTED | PACKED },
    { 128, 64, 1, 2, PACKED },
    { 128, 128, 1, 1, PROMOTED | PACKED },
    { 128, 256, 1, 1, PACKED },
};

bool tw_wgmma_applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "there is no product");
    if (target->architecture != 90)
        return tw_object(offers, "needs Hopper (sm_90), and this is sm_%d", target->architecture);
    if (!tw_wgmma_takes_operands(p, offers))
        return false;
    if (p->rank > 4)
        return tw_object(offers, "takes two batch axes, and these strides need %d", p->rank - 2);
    if (p->tensor_count > TW_WGMMA_MAX_TENSORS)
        return tw_object(offers, "takes %d tensors, and this kernel has %d", TW_WGMMA_MAX_TENSORS,
                         p->tensor_count);
    const int64_t most_tiles =
        tw_most_row_tiles(p, tw_is_grouped(p) ? NARROWEST : 64) * tw_ceil_div(tw_columns(p), 32);
    if (tw_max(tw_max(tw_rows(p), tw_columns(p)), tw_max(p->depth, most_tiles)) > MAX_EXTENT)
        return tw_object(offers, "takes up to 2^30 rows, columns, terms and tiles");
    const tw_wgmma_form form = tw_wgmma_form_of(p);
    if (p->invariant && tw_is_float(tw_sum_type(p)) && form.element_bytes != 2)
        return tw_object(offers, "with invariant=True, takes only 16-bit floats and integers");
    return true;
}

typedef struct {
    tw_wgmma_design design;
    tw_candidate candidate;
    const tw_target *target;
    tw_offers *offers;
    int instructions; /* of the epilogue */
} proposal;

/* Whether a consumer's sums, and what it needs beside them, fit in its share of a core's registers. */
static bool has_registers(const tw_wgmma_design *d) {
    const tw_wgmma_config *c = &d->config;
    const int sharers = c->pingpong ? 1 : d->layout.consumers / c->slices;
    const int sums = c->tile_m * c->tile_n * d->problem->product_count / (128 * sharers);
    const int beside = d->form.promotes ? 32 + tw_wgmma_width(d) * (tw_wgmma_scales_columns(d) ? 3 : 1) / 2
                       : d->form.feed == TW_FED_AS_STORED ? 40
                                                          : 64;
    const int warps_of_a_quarter = (int)tw_ceil_div((int64_t)c->residents * d->layout.threads / 32, 4);
    if (d->layout.relayed_count > 0 && sums > 128) /* its addresses would spill */
        return false;
    return sums + beside <= (d->layout.threads == 384 || d->form.feed == TW_FED_NIBBLES
                                 ? 232
                                 : 512 / warps_of_a_quarter / 8 * 8);
}

/* Where the tile does not fit twice on a core, or has too few steps for its slices, it gives those up. */
static bool fit(tw_wgmma_design *d, const tw_target *target) {
    tw_wgmma_config *config = &d->config;
    const int granule = tw_wgmma_side_of(d, TW_SIDE_B).is_transposed ? 64 : config->split ? NARROWEST : 32;
    if (config->tile_n % granule != 0 || (tw_wgmma_scales_columns(d) && config->tile_n > MOST_COLUMN_SCALES))
        return false;
    const bool fits = tw_wgmma_lay_out(d, target) && has_registers(d);
    if (config->slices > 1 && (d->problem->invariant || tw_wgmma_steps(d) < config->slices))
        config->slices = 1;
    else if (!fits && config->split && config->residents > 1)
        config->residents = 1;
    else
        return fits;
    return fit(d, target);
}

static void offer(proposal *self) {
    const tw_wgmma_config *config = &self->design.config;
    const int64_t sides[] = { (int64_t)config->tile_m * config->cluster, config->tile_n };
    tw_candidate *candidate = &self->candidate;
    memcpy(candidate->knobs, config, sizeof *config);
    candidate->cost = tw_wgmma_estimate(&self->design, self->target, self->instructions);
    tw_count_waves(candidate, sides[config->swap], sides[!config->swap], self->target->cores);
    candidate->waves *= (double)tw_max(config->cluster, config->split);
    tw_offer(self->offers, candidate);
}

static void offer_persistent(proposal *self, int form) {
    tw_wgmma_design *d = &self->design;
    for (int i = 0; i < TW_COUNT(persistent_tiles); i++) {
        d->config = (tw_wgmma_config){ persistent_tiles[i].tile_m,
                                       persistent_tiles[i].width / d->problem->product_count,
                                       persistent_tiles[i].pingpong,
                                       1,
                                       .slices = 1,
                                       .residents = persistent_tiles[i].residents };
        const bool is_apt =
            !(persistent_tiles[i].forms & FOR_FEW_COLUMNS) || tw_columns(d->problem) <= d->config.tile_n;
        if (persistent_tiles[i].forms & form && is_apt && fit(d, self->target))
            for (; d->config.cluster <= 2; d->config.cluster++)
                offer(self);
    }
}

/* A split serves only to fill the card. With none, wide tiles are better left to persistent blocks.
 * A block that leaves room on its core lets the next kernel start early, as idle cores do anyway. But its
 * ring is shorter, and it may itself be put on a core that has one already, which a long kernel cannot
 * afford. */
static void offer_splits(proposal *self) {
    static const int splits[] = { 1, 2, 3, 4, 8 };
    tw_wgmma_design *d = &self->design;
    const int64_t tiles = tw_wgmma_units(d), cores = self->target->cores;
    const int residents = d->config.residents;
    for (int i = 0; i < (d->problem->invariant ? 1 : TW_COUNT(splits)); i++) {
        const int64_t blocks = tiles * splits[i];
        const bool is_worthwhile =
            i == 0 ? d->form.feed == TW_FED_PACKED || d->config.tile_n <= 64
                   : blocks <= cores * residents && 2 * splits[i] * d->config.slices <= tw_wgmma_steps(d);
        d->config.split = splits[i];
        d->config.residents =
            2 * blocks <= cores || (blocks <= cores && d->bytes > LONG_BYTES) ? 1 : residents;
        if (is_worthwhile && tw_wgmma_lay_out(d, self->target))
            offer(self);
    }
}

/* The instruction's columns come in far finer steps than its rows, so they get the problem's shorter side. */
static void offer_one_tile_each(proposal *self, int form) {
    tw_wgmma_design *d = &self->design;
    const tw_problem *p = d->problem;
    const bool swap = form == PACKED ? d->form.packs_b : tw_rows_of_batch(p) < tw_columns(p);
    const int64_t columns = swap ? tw_rows_of_batch(p) : tw_columns(p);
    if (form != PACKED && columns > WIDEST_SPLIT &&
        tw_result_elements(p) > (int64_t)WIDEST_SPLIT * WIDEST_SPLIT * self->target->cores / 2)
        return;
    for (int i = 0; i < TW_COUNT(split_tiles); i++) {
        d->config =
            (tw_wgmma_config){ split_tiles[i].tile_m, split_tiles[i].tile_n,   .cluster = 1, swap, .split = 1,
                               split_tiles[i].slices, split_tiles[i].residents };
        const bool is_apt =
            d->config.tile_n < 2 * tw_max(columns, NARROWEST) && d->config.tile_n >= tw_min(columns, 64);
        if (split_tiles[i].forms & form && is_apt && fit(d, self->target))
            offer_splits(self);
    }
}

void tw_wgmma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                      tw_offers *offers) {
    if (!tw_wgmma_applies(given, target, offers))
        return;
    proposal self = { .candidate = { given }, .target = target, .offers = offers };
    tw_wgmma_prepare_operands(&self.candidate, offers);
    const tw_problem *p = self.design.problem = self.candidate.problem;
    tw_roughness roughness;
    tw_choose_rough_forms(p, &roughness);
    self.instructions = roughness.cost;
    self.design.bytes = tw_problem_bytes(p);
    self.design.form = tw_wgmma_form_of(p);
    const tw_wgmma_form *form = &self.design.form;
    const int kind = form->promotes                 ? PROMOTED
                     : form->feed == TW_FED_PACKED  ? PACKED
                     : form->feed == TW_FED_NIBBLES ? NIBBLES
                                                    : AS_STORED;
    offer_persistent(&self, kind);
    offer_one_tile_each(&self, kind);
    if (offers->count == 0)
        tw_object(offers, "no tile has room for this epilogue");
}

tw_wgmma_design tw_wgmma_design_of(const tw_candidate *candidate, const tw_target *target) {
    tw_wgmma_design d = { candidate->problem, tw_problem_bytes(candidate->problem),
                          tw_wgmma_form_of(candidate->problem) };
    memcpy(&d.config, candidate->knobs, sizeof d.config);
    tw_wgmma_lay_out(&d, target);
    return d;
}
