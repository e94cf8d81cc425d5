/* What cuda.reduce's knobs mean for a problem: its grid, its registers and its shared memory. */
#include <math.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/reduce.h"
#include "backends/cuda/strided.h"

enum { REGISTER_FILE = 65536, MOST_THREADS_PER_CORE = 1024, OTHER_REGISTERS = 32, WARP = 32 };
enum { RESERVED_SHARED_BYTES = 1024, FEW_STRIPS = 2 };

static bool moves_elements(const tw_problem *p, const tw_node *node) {
    return (node->op == TW_OP_LOAD || node->op == TW_OP_LOOKUP || node->op == TW_OP_STORE) &&
           tw_varies_along_reduced(p, node->index);
}

static bool varies_along_kept(const tw_problem *p, int tensor) {
    for (int axis = 0; axis < p->rank; axis++)
        if (!(p->reduced_axes >> axis & 1) && tw_tensor_varies(p, tensor, axis))
            return true;
    return false;
}

bool tw_moves_bulk(const tw_problem *p, const tw_node *node) {
    return moves_elements(p, node) && (varies_along_kept(p, node->index) || tw_reduced_rows(p) == 1);
}

/* Rows that follow each other at a strip or more keep every packet but the last row's inside the tensor. */
static bool is_skewed_like(const tw_problem *p, const tw_tensor_info *t, const tw_tensor_info *model,
                           int width) {
    bool is_like =
        t->strides[p->rank - 1] == 1 && !t->is_table && t->alignment >= width * tw_type_size(t->type);
    for (int axis = 0; axis < p->rank - 1; axis++)
        is_like &= p->extents[axis] == 1 ||
                   (t->strides[axis] >= width && (t->strides[axis] - model->strides[axis]) % width == 0);
    return is_like;
}

int tw_skew_model(const tw_problem *p, int width) {
    int model = -1;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (!moves_elements(p, node))
            continue;
        model = model < 0 ? node->index : model;
        if (!is_skewed_like(p, &p->tensors[node->index], &p->tensors[model], width))
            return -1;
    }
    return model;
}

bool tw_stores_elements(const tw_problem *p) {
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE && moves_elements(p, node))
            return true;
    return false;
}

/* The inputs as they are stored, or one value that is computed from them. */
double tw_registers_per_element(const tw_problem *p) {
    int stored = 0, computed = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        stored += node->op != TW_OP_STORE && tw_moves_bulk(p, node) ? tw_type_size(node->type) : 0;
        if (tw_is_reduction(node->op))
            computed = (int)tw_max(computed, tw_type_size(tw_wide(node->type)));
    }
    return (double)tw_max(stored, computed) / 4;
}

/* Of all the reductions' totals together, and of the widest. */
static int total_bytes(const tw_problem *p, int *widest) {
    int bytes = *widest = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_is_reduction(node->op)) {
            bytes += tw_type_size(tw_wide(node->type));
            *widest = (int)tw_max(*widest, tw_type_size(tw_wide(node->type)));
        }
    return bytes;
}

int tw_reduce_resident_blocks(const tw_reduce_layout *l, const tw_target *target) {
    const double elements = l->held * l->width * tw_registers_per_element(l->problem);
    const int totals = l->across ? l->width * total_bytes(l->problem, &(int){ 0 }) / 4 : 0;
    const double registers = OTHER_REGISTERS + elements + totals * (l->is_resident ? 1 : 3);
    const int by_registers = (int)fmin(REGISTER_FILE / registers, MOST_THREADS_PER_CORE) / l->threads;
    const int64_t by_memory =
        (target->l1_bytes + RESERVED_SHARED_BYTES) / (tw_reduce_shared_bytes(l) + RESERVED_SHARED_BYTES);
    return (int)tw_max(1, tw_min(by_registers, by_memory));
}

/* With few strips there are registers for them too, and a small kernel waits for memory only once. */
bool tw_fetches_late(const tw_reduce_layout *l, const tw_node *node) {
    return l->held > FEW_STRIPS && node->op != TW_OP_STORE && moves_elements(l->problem, node) &&
           !tw_moves_bulk(l->problem, node);
}

bool tw_stores_crosswise(const tw_problem *p, const tw_node *node, bool across) {
    return node->op == TW_OP_STORE && moves_elements(p, node) &&
           p->tensors[node->index].strides[tw_strip_axis(p, !across)] == 1;
}

static int tile_lines(const tw_reduce_layout *l) { return l->across ? l->span : l->band; }

int tw_tile_run(const tw_reduce_layout *l, int tensor) {
    const tw_problem *p = l->problem;
    const int axis = tw_strip_axis(p, !l->across);
    int run = 16 / tw_type_size(p->tensors[tensor].type);
    while (run > 1 &&
           (tile_lines(l) % run || p->extents[axis] % run || !tw_has_packets(p, tensor, axis, run)))
        run /= 2;
    return run;
}

int tw_tile_bytes(const tw_reduce_layout *l, int tensor) {
    const int bytes = l->band * l->span * tw_type_size(l->problem->tensors[tensor].type);
    return (int)tw_round_up(bytes, 16) + tile_lines(l) / tw_tile_run(l, tensor) * TW_TILE_SKEW_BYTES;
}

static void lay_out_memory(tw_reduce_layout *l) {
    const tw_problem *p = l->problem;
    int widest;
    l->cluster_bytes = l->cluster * total_bytes(p, &widest);
    const int in_a_warp = (int)tw_min(l->team, l->across ? tw_ceil_div(WARP, l->teams) : WARP);
    const int of_teams = l->band / l->turns * widest;
    l->sharing_bytes = l->team > in_a_warp ? l->team / in_a_warp * of_teams : 1;
    l->partial_bytes = l->parts > 1 ? tw_round_up(l->bands * l->parts * of_teams, 16) : 0;
    for (const tw_node *node = p->nodes; l->tiled && node < p->nodes + p->node_count; node++)
        l->tile_bytes += tw_stores_crosswise(p, node, l->across) ? tw_tile_bytes(l, node->index) : 0;
}

tw_reduce_layout tw_lay_out_reduction(const tw_problem *p, const int32_t *knobs) {
    tw_reduce_layout l = { .problem = p,
                           .across = knobs[TW_REDUCE_ACROSS],
                           .width = knobs[TW_REDUCE_WIDTH],
                           .threads = knobs[TW_REDUCE_THREADS],
                           .team = knobs[TW_REDUCE_TEAM],
                           .held = knobs[TW_REDUCE_HELD],
                           .parts = knobs[TW_REDUCE_PARTS],
                           .tiled = knobs[TW_REDUCE_TILED],
                           .turns = knobs[TW_REDUCE_TURNS],
                           .ahead = knobs[TW_REDUCE_AHEAD],
                           .cluster = knobs[TW_REDUCE_CLUSTER],
                           .skewed = knobs[TW_REDUCE_SKEWED] };
    const int strip_positions = l.across ? 1 : l.width;
    l.teams = l.threads / l.team;
    l.band = l.turns * l.teams * l.width / strip_positions;
    l.span = l.team * l.held * strip_positions;
    l.rows = tw_reduced_rows(p);
    l.line = tw_round_up(tw_columns(p) + (l.skewed ? l.width - 1 : 0), strip_positions);
    l.length = tw_reduced_batches(p) * l.line;
    l.bands = tw_ceil_div(l.rows, l.band);
    l.rounds = tw_ceil_div(l.length, l.span);
    l.part_rounds = tw_ceil_div(l.rounds, l.parts);
    l.parts = (int)tw_ceil_div(l.rounds, l.part_rounds); /* none is empty */
    l.blocks = l.bands * l.parts * l.cluster;
    l.is_resident = l.rounds <= l.cluster;
    lay_out_memory(&l);
    return l;
}
