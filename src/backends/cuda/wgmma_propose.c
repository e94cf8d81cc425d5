/* The configurations that cuda.wgmma offers. */
#include <string.h>

#include "backends/cuda/wgmma.h"
#include "jit/tolerance.h"

enum { MAX_EXTENT = 1 << 30, NARROWEST = 16, WIDEST = 256, MOST_RESIDENTS = 2, MOST_COLUMN_SCALES = 64 };

enum { AS_STORED = 1, PROMOTED = 2, NIBBLES = 4 };

/* For persistent blocks. `width` is the instruction's: two products have half of it each. Promoted sums take
 * twice the registers, and need two consumers at work at once. */
static const struct {
    int tile_m, width, pingpong, forms;
} tiles[] = {
    /* two consumers share a tile */
    { 128, 256, 0, AS_STORED },
    { 256, 128, 0, PROMOTED | NIBBLES },
    { 128, 192, 0, AS_STORED | PROMOTED },
    { 128, 128, 0, AS_STORED | PROMOTED },
    { 128, 64, 0, AS_STORED | PROMOTED | NIBBLES },
    /* two take tiles in turn */
    { 128, 192, 1, AS_STORED },
    { 192, 128, 1, AS_STORED },
    { 128, 128, 1, AS_STORED },
    { 64, 128, 1, AS_STORED },
    /* one consumer */
    { 64, 192, 0, AS_STORED },
    { 64, 128, 0, AS_STORED | PROMOTED },
    { 64, 64, 0, AS_STORED | PROMOTED | NIBBLES },
    { 64, 32, 0, AS_STORED | PROMOTED },
};

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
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
    const int64_t most_tiles = tw_batches(p) * tw_ceil_div(tw_rows(p), 64) * tw_ceil_div(tw_columns(p), 32);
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
    if (d->layout.relayed_count > 0 && sums > 128)
        return false;
    return sums + beside <= (d->layout.threads == 384 || d->form.feed == TW_FED_NIBBLES
                                 ? 232
                                 : 512 / warps_of_a_quarter / 8 * 8);
}

static void consider(proposal *self, tw_wgmma_config config) {
    tw_wgmma_design *d = &self->design;
    d->config = config;
    const int granule = tw_wgmma_side_of(d, TW_SIDE_B).is_transposed ? 64 : config.split ? NARROWEST : 32;
    if (config.tile_n % granule != 0 || (tw_wgmma_scales_columns(d) && config.tile_n > MOST_COLUMN_SCALES) ||
        !tw_wgmma_lay_out(d, self->target) || !has_registers(d) ||
        2 * config.split * config.slices > tw_max(2, tw_wgmma_steps(d)))
        return;
    tw_candidate *candidate = &self->candidate;
    const int64_t sides[] = { (int64_t)config.tile_m * config.cluster, config.tile_n };
    memcpy(candidate->knobs, &d->config, sizeof d->config);
    candidate->cost = tw_wgmma_estimate(d, self->target, self->instructions);
    tw_count_waves(candidate, sides[config.swap], sides[!config.swap], self->target->cores);
    candidate->waves *= config.cluster * (double)tw_max(1, config.split) / config.residents;
    tw_offer(self->offers, candidate);
}

static void consider_persistent(proposal *self) {
    const tw_wgmma_form *form = &self->design.form;
    const int kind = form->promotes ? PROMOTED : form->feed == TW_FED_NIBBLES ? NIBBLES : AS_STORED;
    for (int i = 0; i < TW_COUNT(tiles); i++)
        for (int cluster = 1; cluster <= 2 && tiles[i].forms & kind; cluster++)
            for (int residents = 1;
                 residents <= (tiles[i].tile_m == 64 && !tiles[i].pingpong && kind != NIBBLES ? 2 : 1);
                 residents++)
                consider(self, (tw_wgmma_config){
                                   tiles[i].tile_m, tiles[i].width / self->design.problem->product_count,
                                   tiles[i].pingpong, cluster, .slices = 1, .residents = residents });
}

/* A split serves only to fill the card. */
static void consider_splits(proposal *self, tw_wgmma_config config) {
    static const int splits[] = { 1, 2, 3, 4, 6, 8 };
    self->design.config = config;
    const int64_t tile_count = tw_wgmma_units(&self->design), cores = self->target->cores;
    const bool has_no_other_way = self->design.form.feed == TW_FED_PACKED;
    for (int i = 0; i < (self->design.problem->invariant ? 1 : TW_COUNT(splits)); i++)
        for (config.residents = 1; config.residents <= MOST_RESIDENTS; config.residents++)
            for (config.slices = 1; config.slices * config.tile_m * config.residents <= 256 &&
                                    (config.slices == 1 || (self->design.form.feed != TW_FED_AS_STORED ||
                                                            self->design.form.promotes));
                 config.slices *= 2) {
                config.split = splits[i];
                const bool is_narrow = config.tile_n <= 64;
                if (config.split == 1 ? has_no_other_way || is_narrow
                                      : tile_count * config.split <= cores * config.residents)
                    consider(self, config);
            }
}

/* The instruction's columns come in far finer steps than its rows, so they get the problem's shorter side. */
static void consider_one_tile_each(proposal *self) {
    const tw_problem *p = self->design.problem;
    const tw_wgmma_form *form = &self->design.form;
    const bool swap = form->feed == TW_FED_PACKED ? form->packs_b : tw_rows(p) < tw_columns(p);
    const int64_t columns = swap ? tw_rows(p) : tw_columns(p);
    const int widest = form->feed == TW_FED_PACKED ? WIDEST : 128;
    int covering = NARROWEST;
    while (covering < columns && covering < widest)
        covering *= 2;
    if (form->feed != TW_FED_PACKED && columns > 2 * widest && tw_result_elements(p) > 128 * 128 * 66)
        return;
    for (int tile_n = covering; tile_n == covering || tile_n >= 64; tile_n /= 2)
        for (int tile_m = 64; tile_m <= 128; tile_m *= 2)
            consider_splits(self, (tw_wgmma_config){ tile_m, tile_n, .cluster = 1, .swap = swap });
}

void tw_wgmma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                      tw_offers *offers) {
    if (!applies(given, target, offers))
        return;
    proposal self = { .candidate = { given }, .target = target, .offers = offers };
    tw_wgmma_prepare_operands(&self.candidate, offers);
    const tw_problem *p = self.design.problem = self.candidate.problem;
    tw_roughness roughness;
    tw_choose_rough_forms(p, &roughness);
    self.instructions = roughness.cost;
    self.design.form = tw_wgmma_form_of(p);
    if (self.design.form.feed != TW_FED_PACKED)
        consider_persistent(&self);
    if (self.design.form.feed != TW_FED_NIBBLES)
        consider_one_tile_each(&self);
    if (offers->count == 0)
        tw_object(offers, "no tile has room for this epilogue");
}

tw_wgmma_design tw_wgmma_design_of(const tw_candidate *candidate, const tw_target *target) {
    tw_wgmma_design d = { candidate->problem, tw_wgmma_form_of(candidate->problem) };
    memcpy(&d.config, candidate->knobs, sizeof d.config);
    tw_wgmma_lay_out(&d, target);
    return d;
}
