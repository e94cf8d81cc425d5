/* How a block's shared memory is divided. */
#include "backends/cuda/wgmma.h"

enum { BARRIER_BYTES = 768, BAND = 8, MAX_UNROLLED_INSTRUCTIONS = 2600 };
enum { MIN_STAGES = 3, MAX_STAGES = 8, STORE_SLOTS = 3, MAX_SLOTS = 8 };

static int way_to(const tw_problem *p, const tw_node *node) {
    if (p->tensors[node->index].role == TW_BY_VALUE)
        return TW_AS_NUMBER;
    if (node->op == TW_OP_LOAD && tw_row_stride(p, node->index) == 0)
        return TW_BY_COLUMN;
    if (node->op == TW_OP_LOAD && tw_column_stride(p, node->index) == 0)
        return TW_BY_ROW;
    return tw_can_stage(p, node) ? TW_STAGED : TW_DIRECT;
}

/* Stores come last among the nodes, and have first claim on the maps. */
static void choose_ways(const tw_problem *p, const tw_wgmma_config *config, tw_wgmma_layout *layout) {
    layout->map_count = 1 + p->product_count;
    layout->chunk_n = config->tile_n % 64 == 0 ? 64 : 32;
    for (int i = p->node_count - 1; i >= 0; i--) {
        const tw_node *node = &p->nodes[i];
        if (node->op != TW_OP_LOAD && node->op != TW_OP_STORE)
            continue;
        tw_wgmma_access *access = &layout->accesses[node->index];
        access->way = way_to(p, node);
        if (access->way == TW_STAGED && layout->map_count == 1 + p->product_count + TW_WGMMA_MAX_STAGED)
            access->way = TW_DIRECT;
        layout->direct_count += access->way == TW_DIRECT;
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

/* Slots that are loaded should hold a whole tile, so that all of it arrives while the sums are made. For
 * stores alone a few are enough. The ring takes the rest. */
bool tw_wgmma_lay_out(const tw_problem *p, const tw_target *target, tw_wgmma_config *config,
                      tw_wgmma_layout *layout) {
    *layout = (tw_wgmma_layout){ .consumers = config->pingpong || config->tile_m > 64 ? 2 : 1 };
    choose_ways(p, config, layout);
    place_tensors(p, config, layout);
    const int64_t chunks = (int64_t)config->tile_m / 64 * (config->tile_n / layout->chunk_n),
                  teams = 1 + config->pingpong;
    const int64_t stage_bytes =
        (int64_t)(config->tile_m + p->product_count * config->tile_n) * TW_WGMMA_STEP_K * 2;
    const int64_t fixed_bytes = teams * layout->vector_bytes + BARRIER_BYTES,
                  room = target->l1_bytes - fixed_bytes;
    const int64_t wanted_slots = tw_min(chunks, layout->slot_load_bytes ? MAX_SLOTS : STORE_SLOTS);
    config->stages =
        (int)tw_max(MIN_STAGES, tw_min((room - wanted_slots * layout->slot_bytes) / stage_bytes, MAX_STAGES));
    const int64_t spare = room - config->stages * stage_bytes;
    if (layout->slot_bytes)
        layout->slots = (int)tw_min(spare / layout->slot_bytes, tw_min(teams * chunks, MAX_SLOTS));
    layout->shared_bytes =
        (int)(fixed_bytes + config->stages * stage_bytes) + layout->slots * layout->slot_bytes;
    return spare >= tw_min(chunks, 2) * layout->slot_bytes;
}

/* Unrolled, the addresses of direct accesses would not fit in registers. */
bool tw_wgmma_is_unrolled(const tw_wgmma_config *config, const tw_wgmma_layout *layout, int cost) {
    const int threads = 128 * (config->pingpong ? 1 : layout->consumers);
    return layout->direct_count == 0 &&
           config->tile_m * config->tile_n / threads * cost <= MAX_UNROLLED_INSTRUCTIONS;
}

tw_schedule_argument tw_wgmma_schedule(const tw_problem *p, const tw_wgmma_config *config) {
    const int64_t unit_rows = tw_ceil_div(tw_rows(p), (int64_t)config->tile_m * config->cluster);
    const int64_t unit_columns = tw_ceil_div(tw_columns(p), config->tile_n);
    return (tw_schedule_argument){
        .rows = (int)tw_rows(p),
        .columns = (int)tw_columns(p),
        .steps = (int)tw_ceil_div(p->depth, TW_WGMMA_STEP_K),
        .unit_rows = (unsigned)unit_rows,
        .unit_columns = (unsigned)unit_columns,
        .units = (unsigned)(tw_batches(p) * unit_rows * unit_columns),
        .inner_batches = p->rank > 2 ? (unsigned)p->extents[p->rank - 3] : 1,
        .band = (unsigned)tw_min(BAND, unit_rows),
    };
}
