/* How a block's shared memory is divided. */
#include "backends/cuda/wgmma.h"

enum { BARRIER_BYTES = 768, RESERVED_BYTES = 1024, SWIZZLE_BYTES = 1024, MAX_UNROLLED_INSTRUCTIONS = 2600 };
enum { MIN_STAGES = 3, MAX_STAGES = 12, STORE_SLOTS = 3, MAX_SLOTS = 8, MAX_NARROW_STAGES = 24, NARROW = 64 };
enum { RELAY_ELEMENTS = 16 * 40, SMALL_TILE = 64 * 64 };

/* The barriers, and any table of groups. */
static int bookkeeping_bytes(const tw_problem *p) { return BARRIER_BYTES + 8 * tw_wgmma_group_slots(p); }

static int way_to(const tw_problem *p, const tw_node *node) {
    if (p->tensors[node->index].role == TW_BY_VALUE)
        return TW_AS_NUMBER;
    if (node->op == TW_OP_LOAD && tw_row_stride(p, node->index) == 0)
        return TW_BY_COLUMN;
    if (node->op == TW_OP_LOAD && tw_column_stride(p, node->index) == 0)
        return TW_BY_ROW;
    if (node->op == TW_OP_STORE && tw_is_grouped(p)) /* a box would reach into the next group's rows */
        return TW_RELAYED;
    return tw_can_stage(p, node) ? TW_STAGED : TW_RELAYED;
}

/* Stores come last among the nodes, and have first claim on the maps. */
static void choose_ways(const tw_problem *p, const tw_wgmma_config *config, tw_wgmma_layout *layout) {
    layout->chunk_n = config->tile_n % 64 == 0 ? 64 : 32;
    for (int i = p->node_count - 1; i >= 0; i--) {
        const tw_node *node = &p->nodes[i];
        if (node->op != TW_OP_LOAD && node->op != TW_OP_STORE)
            continue;
        tw_wgmma_access *access = &layout->accesses[node->index];
        access->way = way_to(p, node);
        if (access->way == TW_STAGED && layout->map_count == 1 + p->product_count + TW_WGMMA_MAX_STAGED)
            access->way = TW_RELAYED;
        if (access->way == TW_RELAYED) {
            layout->relayed_count++;
            layout->relay_bytes =
                (int)tw_max(layout->relay_bytes, (int64_t)RELAY_ELEMENTS * tw_type_size(node->type));
        }
        if (access->way == TW_STAGED)
            access->map = layout->map_count++;
        if (access->way == TW_STAGED && tw_type_size(node->type) == 4)
            layout->chunk_n = 32; /* a swizzled row holds at most 128 bytes */
    }
}

/* A store takes the place of a load of its size, if there is one: each thread overwrites what it read. */
static void place_tensors(const tw_problem *p, const tw_wgmma_config *config, tw_wgmma_layout *layout) {
    struct {
        int offset, bytes;
    } loads[TW_WGMMA_MAX_STAGED];
    int load_count = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (node->op != TW_OP_LOAD && node->op != TW_OP_STORE)
            continue;
        tw_wgmma_access *access = &layout->accesses[node->index];
        if (access->way == TW_BY_COLUMN || access->way == TW_BY_ROW) {
            access->offset = layout->vector_bytes;
            layout->vector_bytes += (access->way == TW_BY_ROW ? config->tile_m : config->tile_n) *
                                    tw_type_size(tw_wide(node->type));
        }
        if (access->way != TW_STAGED)
            continue;
        const int bytes = 64 * layout->chunk_n * tw_type_size(node->type);
        int reused = 0;
        while (reused < load_count && (node->op == TW_OP_LOAD || loads[reused].bytes != bytes))
            reused++;
        if (reused < load_count) {
            access->offset = loads[reused].offset;
            loads[reused].bytes = 0;
            continue;
        }
        access->offset = layout->slot_bytes;
        layout->slot_bytes += bytes;
        if (node->op == TW_OP_LOAD) {
            loads[load_count].offset = access->offset;
            loads[load_count++].bytes = bytes;
            layout->slot_load_bytes += bytes;
        }
    }
}

static int stage_bytes(const tw_wgmma_design *d) {
    const int bands = d->config.tile_m / 64 * (d->config.swap ? d->problem->product_count : 1);
    const int line_bytes = d->layout.layers * TW_TMA_LINE_BYTES, b_bytes = tw_wgmma_width(d) * line_bytes;
    switch (d->form.feed) {
    case TW_FED_PACKED: return (int)tw_round_up(b_bytes + bands * d->form.packing.block_bytes, SWIZZLE_BYTES);
    case TW_FED_NIBBLES: return b_bytes + (b_bytes + bands * 64 * line_bytes) / 2;
    default: return b_bytes + bands * 64 * line_bytes;
    }
}

static int64_t share_of_core(const tw_wgmma_config *config, const tw_target *target) {
    return (target->l1_bytes + RESERVED_BYTES) / config->residents - RESERVED_BYTES;
}

/* Slots that are loaded should hold a whole tile, so that all of it arrives while the sums are made. For
 * stores alone a few are enough. The ring takes the rest. */
static bool lay_out_persistent(tw_wgmma_design *d, const tw_target *target) {
    tw_wgmma_config *config = &d->config;
    tw_wgmma_layout *layout = &d->layout;
    choose_ways(d->problem, config, layout);
    place_tensors(d->problem, config, layout);
    const int64_t chunks = (int64_t)config->tile_m / 64 * (config->tile_n / layout->chunk_n),
                  teams = 1 + config->pingpong, stage = layout->stage_bytes;
    const int64_t fixed_bytes = teams * layout->vector_bytes + 4LL * layout->consumers * layout->relay_bytes +
                                bookkeeping_bytes(d->problem),
                  room = share_of_core(config, target) - fixed_bytes;
    const int64_t wanted_slots = tw_min(chunks, layout->slot_load_bytes ? MAX_SLOTS : STORE_SLOTS);
    config->stages =
        (int)tw_max(MIN_STAGES, tw_min((room - wanted_slots * layout->slot_bytes) / stage, MAX_STAGES));
    const int64_t spare = room - config->stages * stage;
    if (layout->slot_bytes)
        layout->slots = (int)tw_min(spare / layout->slot_bytes, tw_min(teams * chunks, MAX_SLOTS));
    layout->shared_bytes = (int)(fixed_bytes + config->stages * stage) + layout->slots * layout->slot_bytes;
    layout->threads = 128 * (layout->consumers + (d->form.feed == TW_FED_NIBBLES ? 2 : 1));
    return spare >= tw_min(chunks, 2) * layout->slot_bytes;
}

/* The ring takes the block's share of the core's memory, and at the end it holds the tile's sums. */
static bool lay_out_split(tw_wgmma_design *d, const tw_target *target) {
    tw_wgmma_config *config = &d->config;
    tw_wgmma_layout *layout = &d->layout;
    const int64_t room = share_of_core(config, target) - bookkeeping_bytes(d->problem);
    const int padded_sums =
        config->swap ? config->tile_n * (config->tile_m + 4) : config->tile_m * (config->tile_n + 8);
    config->stages =
        (int)tw_min(room / layout->stage_bytes, MAX_NARROW_STAGES) / config->slices * config->slices;
    layout->chunk_n = config->tile_n;
    layout->shared_bytes = config->stages * layout->stage_bytes + bookkeeping_bytes(d->problem);
    layout->threads = 128 * layout->consumers +
                      (layout->consumers == 2 && config->residents == 1 ? 128 : 32 * layout->producers);
    return config->stages >= tw_max(MIN_STAGES, 2LL * config->slices) && tw_wgmma_width(d) <= 256 &&
           4 * config->slices * d->problem->product_count * padded_sums <=
               config->stages * layout->stage_bytes;
}

/* A thread takes longer to ask for a step than a small tile takes to multiply it. The short ring of a block
 * that shares its core also gains by being refilled sooner. */
static int count_producers(const tw_wgmma_design *d) {
    const tw_wgmma_config *config = &d->config;
    const bool is_hurried = config->tile_m * tw_wgmma_width(d) <= SMALL_TILE || config->residents > 1;
    return d->form.feed == TW_FED_AS_STORED && !d->form.promotes && is_hurried ? 2 : config->slices;
}

/* A narrow tile's steps are two layers deep, so that memory is read in longer runs. */
bool tw_wgmma_lay_out(tw_wgmma_design *d, const tw_target *target) {
    const tw_wgmma_config *config = &d->config;
    const bool is_deep = d->form.feed == TW_FED_PACKED || (config->split && config->tile_n < NARROW &&
                                                           !d->form.promotes && !tw_is_windowed(d->problem));
    d->layout =
        (tw_wgmma_layout){ .producers = count_producers(d),
                           .consumers = config->slices * (config->pingpong || config->tile_m > 64 ? 2 : 1),
                           .layers = is_deep ? 2 : 1,
                           .map_count = 1 + d->problem->product_count };
    d->layout.stage_bytes = stage_bytes(d);
    const bool fits = config->split ? lay_out_split(d, target) : lay_out_persistent(d, target);
    d->layout.map_count += d->form.feed == TW_FED_PACKED ? 1 : 2; /* for the last tiles */
    d->layout.shared_bytes = (int)tw_round_up(d->layout.shared_bytes, SWIZZLE_BYTES);
    return fits;
}

/* Unrolled, the addresses of relayed tensors would not fit in registers. */
bool tw_wgmma_is_unrolled(const tw_wgmma_design *d, int cost) {
    const int threads = 128 * (d->config.pingpong ? 1 : d->layout.consumers);
    return d->layout.relayed_count == 0 &&
           d->config.tile_m * d->config.tile_n / threads * cost <= MAX_UNROLLED_INSTRUCTIONS;
}
