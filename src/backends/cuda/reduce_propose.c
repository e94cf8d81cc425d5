/* cuda.reduce's candidates. The inputs' strides decide the direction and the width of the strips. What is
 * left to choose is how many threads share a row, and whether it stays in their registers. */
#include <math.h>
#include <string.h>

#include "backends/cuda/reduce.h"
#include "backends/cuda/strided.h"

enum { FEWEST_THREADS = 128, MOST_THREADS = 512, WIDEST = 8, MOST_HELD = 16, WARP = 32 };
enum { HELD_REGISTERS = 32 }; /* and twice as many if a block has the most threads, and so a core to itself */
enum { STREAMED_BYTES = 64, SECTOR_BYTES = 32, LINE_BYTES = 128, MOST_PARTS = 1024, MOST_CANDIDATES = 12 };
enum { MOST_CLUSTER = 8, SHORTEST_SKEWED = 256 };
enum { INVARIANT_WIDTH = 4, INVARIANT_HELD = 4, INVARIANT_MOST_HELD = 8, INVARIANT_PART = 1 << 17 };

typedef struct {
    const tw_problem *problem;
    const tw_target *target;
    int32_t knobs[TW_MAX_KNOBS];
    int strip_bytes, most_held;
    int crosswise_size; /* of the narrowest result that a tile would turn, or 0 */
    int count;
    tw_candidate best[MOST_CANDIDATES + 1];
} search;

static int64_t power_of_two_above(int64_t n) {
    int64_t power = 1;
    while (power < n)
        power *= 2;
    return power;
}

static bool is_power_of_two(int n) { return n == power_of_two_above(n); }

/* 1, 2, 3, 4, 6, 8, 12 and so on, so that lengths share kernels. */
static int64_t round_held(int64_t strips) {
    const int64_t power = power_of_two_above(strips);
    return power / 4 * 3 >= strips ? power / 4 * 3 : power;
}

/* How far apart neighbours are. Along its indices, a table's may be anywhere. */
static int64_t distance_along(const tw_problem *p, int tensor, int axis) {
    const tw_tensor_info *t = &p->tensors[tensor];
    const bool is_far = t->is_table ? p->tensors[t->table.indices].strides[axis] : false;
    return is_far || !t->strides[axis] ? INT64_MAX : tw_abs(t->strides[axis]);
}

/* The inputs decide, since a tile can turn a result. */
static bool is_better_across(const tw_problem *p) {
    int votes = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op != TW_OP_STORE && tw_moves_bulk(p, node)) {
            const int64_t rows = distance_along(p, node->index, p->rank - 2);
            const int64_t columns = distance_along(p, node->index, p->rank - 1);
            votes += ((rows < columns) - (columns < rows)) * tw_type_size(node->type);
        }
    return votes > 0;
}

static bool has_packets(const search *s, int tensor, int axis, int width) {
    const tw_problem *p = s->problem;
    if (s->knobs[TW_REDUCE_SKEWED])
        return tw_skew_model(p, width) >= 0;
    return p->extents[axis] % width == 0 && tw_has_packets(p, tensor, axis, width);
}

/* The widest strips that are packets of all the bulk that lies along them. */
static int choose_width(search *s) {
    const tw_problem *p = s->problem;
    const int axis = tw_strip_axis(p, s->knobs[TW_REDUCE_ACROSS]);
    int width = WIDEST, size = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_moves_bulk(p, node) && p->tensors[node->index].strides[axis] == 1) {
            size = (int)tw_max(size, tw_type_size(node->type));
            while (width > 1 && (width * size > 16 || !has_packets(s, node->index, axis, width)))
                width /= 2;
        }
    s->knobs[TW_REDUCE_WIDTH] = width = size ? width : 1;
    s->strip_bytes = size ? width * size : 4;
    s->most_held = (int)fmax(1, HELD_REGISTERS / (width * tw_registers_per_element(p)));
    return width;
}

static int crosswise_size(const tw_problem *p, bool across) {
    int size = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_stores_crosswise(p, node, across) && (!size || tw_type_size(node->type) < size))
            size = tw_type_size(node->type);
    return size;
}

/* Keeps the knobs as they are now, if they fit the card and are among the best. */
static bool rank(search *s) {
    const tw_problem *p = s->problem;
    const tw_reduce_layout l = tw_lay_out_reduction(p, s->knobs);
    if (tw_reduce_shared_bytes(&l) + 64 > s->target->l1_bytes || l.blocks > INT32_MAX)
        return false;
    tw_candidate c = { p, .workspace_bytes = (size_t)l.partial_bytes * (size_t)tw_reduction_count(p),
                       .cost = tw_reduce_cost(&l, s->target) };
    memcpy(c.knobs, s->knobs, sizeof c.knobs);
    c.knobs[TW_REDUCE_PARTS] = l.parts;
    c.waves = (double)l.blocks / (double)tw_reduce_wave(&l, s->target);
    c.padding = 1 - (double)tw_result_elements(p) / ((double)l.bands * l.band * (double)l.rounds * l.span);
    c.remark = l.is_resident ? "a row is read once, into registers" : NULL;
    for (int i = 0; i < s->count; i++)
        if (memcmp(s->best[i].knobs, c.knobs, sizeof c.knobs) == 0)
            return true;
    int place = s->count;
    for (; place > 0 && tw_cost_seconds(&c.cost) < tw_cost_seconds(&s->best[place - 1].cost); place--)
        s->best[place] = s->best[place - 1];
    s->best[place] = c;
    s->count = (int)tw_min(s->count + 1, MOST_CANDIDATES);
    return true;
}

/* Fetching ahead is for blocks that have no neighbour to keep the memory busy, and have successors. */
static bool consider(search *s) {
    const tw_reduce_layout l = tw_lay_out_reduction(s->problem, s->knobs);
    if (l.rounds == 1 && !l.across && l.width > 1 && tw_reduce_resident_blocks(&l, s->target) == 1 &&
        l.bands > s->target->cores) {
        s->knobs[TW_REDUCE_AHEAD] = true;
        rank(s);
        s->knobs[TW_REDUCE_AHEAD] = false;
    }
    return rank(s);
}

/* A block takes enough rows for runs of a sector to a line: a few at a time, if they are resident. Neither
 * that nor the number of teams changes the order of a sum. */
static bool consider_tiles(search *s) {
    int32_t *knobs = s->knobs;
    const int usual_threads = knobs[TW_REDUCE_THREADS];
    const tw_reduce_layout l = tw_lay_out_reduction(s->problem, knobs);
    bool fits = false;
    knobs[TW_REDUCE_TILED] = true;
    if (l.across)
        fits = consider(s);
    for (int bytes = SECTOR_BYTES; !l.across && bytes <= LINE_BYTES; bytes *= 2) {
        const int rows = (int)tw_min(bytes / s->crosswise_size, power_of_two_above(l.rows));
        knobs[TW_REDUCE_THREADS] = (int)tw_max(usual_threads, tw_min((int64_t)rows * l.team, MOST_THREADS));
        knobs[TW_REDUCE_TURNS] = (int)tw_ceil_div((int64_t)rows * l.team, knobs[TW_REDUCE_THREADS]);
        if (l.is_resident || knobs[TW_REDUCE_TURNS] == 1)
            fits |= consider(s);
    }
    knobs[TW_REDUCE_THREADS] = usual_threads;
    knobs[TW_REDUCE_TILED] = false;
    knobs[TW_REDUCE_TURNS] = 1;
    return fits;
}

static void consider_shape(search *s, int64_t teams, int64_t team, int64_t held, int64_t parts) {
    s->knobs[TW_REDUCE_THREADS] = (int32_t)tw_max(teams * team, FEWEST_THREADS);
    s->knobs[TW_REDUCE_TEAM] = (int32_t)team;
    s->knobs[TW_REDUCE_HELD] = (int32_t)held;
    s->knobs[TW_REDUCE_PARTS] = (int32_t)parts;
    if (!s->crosswise_size || !consider_tiles(s))
        consider(s);
}

static int64_t strips_in_a_row(const search *s) {
    const int positions = s->knobs[TW_REDUCE_ACROSS] ? 1 : s->knobs[TW_REDUCE_WIDTH];
    return tw_reduced_batches(s->problem) * tw_ceil_div(tw_columns(s->problem), positions);
}

static bool consider_resident(search *s, int64_t teams, int cluster) {
    const int64_t strips = tw_ceil_div(strips_in_a_row(s), cluster);
    bool fits = false;
    s->knobs[TW_REDUCE_CLUSTER] = cluster;
    for (int64_t team = cluster > 1 ? FEWEST_THREADS : 1; team * teams <= MOST_THREADS && team < 2 * strips;
         team *= 2) {
        const int64_t held = round_held(tw_ceil_div(strips, team));
        const bool is_alone =
            (cluster == 1 && team * teams == MOST_THREADS) || (s->crosswise_size && team >= WARP);
        const bool packs_well = team < MOST_THREADS || is_power_of_two(cluster);
        if (packs_well && held <= tw_min(MOST_HELD, (int64_t)s->most_held << is_alone)) {
            consider_shape(s, teams, team, held, 1);
            fits = true;
        }
    }
    s->knobs[TW_REDUCE_CLUSTER] = 1;
    return fits;
}

/* Where the rows alone do not fill the card, their parts may. */
static void consider_streamed(search *s, int64_t teams, int64_t team) {
    const int64_t held = tw_min(tw_min(s->most_held, MOST_HELD), STREAMED_BYTES / s->strip_bytes);
    if (strips_in_a_row(s) <= team * held)
        return;
    consider_shape(s, teams, team, held, 1);
    const tw_reduce_layout whole = tw_lay_out_reduction(s->problem, s->knobs);
    for (int waves = 1; waves <= 4; waves *= 4) {
        const int64_t parts = waves * tw_reduce_wave(&whole, s->target) / whole.bands;
        if (parts > 1)
            consider_shape(s, teams, team, held, tw_min(parts, MOST_PARTS));
    }
}

/* A cluster's barriers cost a sixth of the speed. So it is only for rows that would otherwise be read again,
 * or that leave most cores idle. Narrow strips and tiles gain nothing from it. */
static void consider_along(search *s) {
    const tw_problem *p = s->problem;
    const bool may_cluster = s->target->architecture == 90 && tw_stores_elements(p) && !s->crosswise_size &&
                             s->knobs[TW_REDUCE_WIDTH] > 1;
    const bool fits = consider_resident(s, 1, 1);
    for (int cluster = 2; may_cluster && cluster <= MOST_CLUSTER; cluster++)
        if (!fits || (is_power_of_two(cluster) && tw_reduced_rows(p) * cluster <= s->target->cores))
            consider_resident(s, 1, cluster);
    for (int team = WARP; team <= MOST_THREADS; team *= 4)
        consider_streamed(s, 1, team);
}

/* Skewing rows that are not aligned may allow wider strips, which repays its masks only for the narrowest. */
static void search_along(search *s) {
    const tw_problem *p = s->problem;
    const int plain_width = s->knobs[TW_REDUCE_WIDTH];
    consider_along(s);
    if (s->strip_bytes > 4 || p->reduced_axes != 1U << (p->rank - 1) || tw_columns(p) < SHORTEST_SKEWED)
        return;
    s->knobs[TW_REDUCE_SKEWED] = true;
    if (choose_width(s) > plain_width)
        consider_along(s);
}

/* The teams of a block lie side by side, over a sector, a line or four lines. */
static void search_across(search *s) {
    const int64_t most = power_of_two_above(tw_reduced_rows(s->problem) / s->knobs[TW_REDUCE_WIDTH]);
    for (int bytes = SECTOR_BYTES; bytes <= 4 * LINE_BYTES; bytes *= 4) {
        const int64_t teams = tw_min(tw_min(bytes / s->strip_bytes, FEWEST_THREADS), most);
        consider_resident(s, teams, 1);
        for (int threads = FEWEST_THREADS; threads <= MOST_THREADS; threads *= 4)
            consider_streamed(s, teams, threads / teams);
    }
}

/* All that sets the order of a sum follows from the reduced extents. */
static void search_invariant(search *s) {
    s->knobs[TW_REDUCE_WIDTH] = INVARIANT_WIDTH;
    const int64_t strips = strips_in_a_row(s);
    const int64_t team = tw_min(power_of_two_above(tw_ceil_div(strips, INVARIANT_HELD)), MOST_THREADS);
    const int64_t held = round_held(tw_ceil_div(strips, team));
    const int64_t parts = tw_min(tw_ceil_div(strips * INVARIANT_WIDTH, INVARIANT_PART), MOST_PARTS);
    consider_shape(s, 1, team, held <= INVARIANT_MOST_HELD ? held : INVARIANT_HELD, parts);
}

void tw_propose_reduce(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers) {
    if (!p->reduced_axes) {
        tw_object(offers, "there is no reduction");
        return;
    }
    const bool across = !p->invariant && is_better_across(p);
    search s = { p,
                 target,
                 { [TW_REDUCE_ACROSS] = across, [TW_REDUCE_TURNS] = 1, [TW_REDUCE_CLUSTER] = 1 },
                 .crosswise_size = crosswise_size(p, across) };
    choose_width(&s);
    (p->invariant ? search_invariant : across ? search_across : search_along)(&s);
    for (int i = 0; i < s.count; i++)
        tw_offer(offers, &s.best[i]);
    if (s.count == 0)
        tw_object(offers, "there are more rows than one grid has blocks for");
}
