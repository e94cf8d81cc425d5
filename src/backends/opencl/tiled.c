/* opencl.tiled: products, convolutions and grouped products, in tiles that are cut to the device's limits. */
#include <string.h>

#include "backends/opencl/binary.h"
#include "backends/opencl/launch.h"
#include "backends/opencl/solvers.h"
#include "backends/opencl/source.h"

enum { TILE_M, TILE_N, TILE_K, BLOCK_M, BLOCK_N, ITEMS };

/* Instructions: to bring an element to local memory, more for a window's, and for a step's barriers. */
enum { PER_STAGED = 5, PER_WINDOW_STAGED = 12, PER_STEP = 40 };
/* A CPU's compiler turns a work-group with barriers into loops over its items, whose registers then live in
 * memory. */
#define TEAM_ON_A_CPU 4.0

enum { WINDOW_BYTES = 40 }; /* of a row or a term, in kernels/operands.cl */

/* A tile is so many blocks down and across, and a block's sums are held in registers. */
typedef struct {
    int down, across, block_m, block_n, most_depth;
} shape;

/* Each work-item has one block. */
static const shape team_shapes[] = {
    { 16, 16, 8, 4, 16 }, { 16, 16, 4, 4, 16 }, { 8, 8, 4, 4, 16 }, { 4, 16, 2, 4, 32 }
};

/* On a CPU one work-item can take every block in turn, and block_n counts vectors. Twelve of them, and their
 * operands, fit in sixteen registers. */
static const shape solo_shapes[] = { { 32, 8, 6, 2, 64 }, { 8, 4, 6, 2, 64 } };

static int sum_bytes(const tw_problem *p) { return tw_type_size(tw_sum_type(p)); }

static int cpu_vector(const tw_problem *p, const tw_target *target) {
    return (int)tw_max(2, tw_traits_of(target).lanes * 4 / sum_bytes(p));
}

static int vector_of(const tw_candidate *c, const tw_target *target) {
    const int block_n = c->knobs[BLOCK_N];
    return tw_traits_of(target).is_cpu ? (int)tw_min(block_n, cpu_vector(c->problem, target)) : block_n;
}

static int64_t local_bytes(const tw_candidate *c) {
    const tw_problem *p = c->problem;
    const int64_t lines = c->knobs[TILE_M] + p->product_count * c->knobs[TILE_N], depth = c->knobs[TILE_K];
    return lines * (depth + 1) * sum_bytes(p) + tw_is_windowed(p) * (c->knobs[TILE_M] + depth) * WINDOW_BYTES;
}

/* Each group of a grouped product may end in a part of a tile. */
static int64_t tile_count(const tw_candidate *c) {
    const tw_problem *p = c->problem;
    const int64_t down = tw_ceil_div(tw_rows(p), c->knobs[TILE_M]);
    return (tw_is_grouped(p) ? down + tw_batches(p) : down * tw_batches(p)) *
           tw_ceil_div(tw_columns(p), c->knobs[TILE_N]);
}

static tw_cost estimate(const tw_candidate *c, const tw_target *target) {
    const tw_problem *p = c->problem;
    const bool is_cpu = tw_traits_of(target).is_cpu;
    const int items = c->knobs[ITEMS], block_m = c->knobs[BLOCK_M], block_n = c->knobs[BLOCK_N];
    const int64_t rows = tw_min(tw_rows(p), c->knobs[TILE_M]),
                  columns = tw_min(tw_columns(p), c->knobs[TILE_N]);
    const double blocks =
        (double)tw_ceil_div(tw_ceil_div(rows, block_m) * tw_ceil_div(columns, block_n), items);
    const double across = (double)(p->product_count * block_n) / (is_cpu ? vector_of(c, target) : 1);
    const double staging = (double)(rows * (tw_is_windowed(p) ? PER_WINDOW_STAGED : PER_STAGED) +
                                    columns * p->product_count * PER_STAGED);
    const double per_term = blocks * (block_m * across + block_m + across) + staging / items +
                            (double)PER_STEP / c->knobs[TILE_K];
    const double per_item = (double)p->depth * per_term * (is_cpu && items > 1 ? TEAM_ON_A_CPU : 1);
    const double finishing = blocks * block_m * block_n * (tw_epilogue_cost(p) + p->tensor_count);
    tw_cost cost = tw_opencl_cost(p, target, tile_count(c), items, per_item);
    cost.epilogue_s = cost.math_s * finishing / per_item;
    return cost;
}

/* Two products, or sums of 64 bits on a GPU, leave registers for half the rows. */
static shape fit_team(const tw_problem *p, const tw_target *target, shape s) {
    const int words = p->product_count * sum_bytes(p) / 4;
    while (s.block_m > 2 && s.block_m * words > 8)
        s.block_m /= 2;
    while (s.down * s.across > tw_traits_of(target).most_items)
        *(s.down > s.across ? &s.down : &s.across) /= 2;
    return s;
}

static shape fit_solo(const tw_problem *p, const tw_target *target, shape s) {
    s.block_m /= p->product_count;
    s.block_n *= cpu_vector(p, target);
    return s;
}

static bool is_offered(const tw_offers *offers, const tw_candidate *candidate) {
    for (int i = 0; i < offers->count; i++)
        if (memcmp(offers->candidates[i].knobs, candidate->knobs, sizeof candidate->knobs) == 0)
            return true;
    return false;
}

static void offer(const tw_problem *p, const tw_target *target, shape s, int items, tw_offers *offers) {
    tw_candidate c = { p,
                       { [TILE_M] = s.down * s.block_m,
                         [TILE_N] = s.across * s.block_n,
                         [TILE_K] = s.most_depth,
                         [BLOCK_M] = s.block_m,
                         [BLOCK_N] = s.block_n,
                         [ITEMS] = items } };
    while (c.knobs[TILE_K] > 4 && local_bytes(&c) > target->l1_bytes)
        c.knobs[TILE_K] /= 2;
    if (local_bytes(&c) > target->l1_bytes || is_offered(offers, &c))
        return;
    c.cost = estimate(&c, target);
    tw_count_waves(&c, c.knobs[TILE_M], c.knobs[TILE_N], target->cores);
    tw_offer(offers, &c);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!tw_require_opencl_product(p, target, offers))
        return;
    for (int i = 0; i < TW_COUNT(solo_shapes) && tw_traits_of(target).is_cpu; i++)
        offer(p, target, fit_solo(p, target, solo_shapes[i]), 1, offers);
    for (int i = 0; i < TW_COUNT(team_shapes); i++) {
        const shape s = fit_team(p, target, team_shapes[i]);
        offer(p, target, s, s.down * s.across, offers);
    }
    if (offers->count == 0)
        tw_object(offers, "no tile fits in this device's local memory");
}

/* Whether an operand's terms are nearer to each other than its lines are. A window's first two terms stand
 * for the rest. */
static bool runs_along_depth(const tw_problem *p, const tw_operand *operand, int64_t line_stride) {
    const tw_window_axis *last = &p->window.axes[TW_WINDOW_AXES - 1];
    int64_t term_stride = operand->depth_stride;
    if (operand->fetch == TW_WINDOWED)
        line_stride = last->stride * last->input_stride;
    else if (tw_is_windowed(p) && last->filter_stride)
        term_stride =
            term_stride ? tw_min(tw_abs(term_stride), tw_abs(last->filter_stride)) : last->filter_stride;
    return line_stride == 0 || (term_stride != 0 && tw_abs(term_stride) < tw_abs(line_stride));
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    tw_text_printf(source, "#define VECTOR %d\n#define A_ALONG_DEPTH %d\n#define B_ALONG_DEPTH %d\n",
                   vector_of(candidate, target), runs_along_depth(p, a, tw_row_stride(p, a->tensor)),
                   runs_along_depth(p, b, tw_column_stride(p, b->tensor)));
    if (tw_is_grouped(p))
        tw_text_printf(source, "#define OFFSETS_TENSOR %d\n", p->offsets);
    tw_render_opencl(source, candidate, "tiled.cl");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_opencl_grid grid = { tile_count(candidate), candidate->knobs[ITEMS] };
    return tw_opencl_bind(candidate->problem, grid, binary, device, kernel);
}

const tw_solver tw_opencl_tiled_solver = {
    .name = "opencl.tiled",
    .file = "src/backends/opencl/tiled.c",
    .device = TW_OPENCL,
    .knob_names = { [TILE_M] = "tile_m",
                    [TILE_N] = "tile_n",
                    [TILE_K] = "tile_k",
                    [BLOCK_M] = "block_m",
                    [BLOCK_N] = "block_n",
                    [ITEMS] = "items" },
    .propose = propose,
    .render = render,
    .compile = tw_opencl_compile,
    .bind = bind,
};
