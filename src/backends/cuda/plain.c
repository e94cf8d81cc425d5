/* cuda.general: products of any type, strides and alignment, without tensor cores. */
#include <math.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/elementwise.h"
#include "backends/cuda/mma.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

enum { WIDTH, TILE };
enum { THREADS = 256, GENERAL_TILE = 64, GENERAL_WIDTH = 4, LANES_PER_CORE = 128, MAX_BLOCKS = 1 << 30 };

/* The share of a core's lanes that do useful multiplications: the rest of its time goes to loads. */
#define GENERAL_EFFICIENCY 0.35
#define GENERAL_STEP_LATENCY_S 4e-8 /* for each step of k, however little there is to do */
#define GENERAL_TILE_LATENCY_S 2e-6

static int64_t tile_count(const tw_problem *p) {
    return tw_most_row_tiles(p, GENERAL_TILE) * tw_ceil_div(tw_columns(p), GENERAL_TILE);
}

static void propose_general(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                            tw_offers *offers) {
    if (p->product_count == 0) {
        tw_object(offers, "there is no product");
        return;
    }
    if (!tw_require_matrices(p, offers))
        return;
    if (p->invariant && tw_mma_sets_the_bits(p, target)) {
        tw_object(offers, "would round otherwise than cuda.mma, which invariant=True does not allow");
        return;
    }
    const double terms =
        (double)tw_ceil_div(tile_count(p), target->cores) * GENERAL_TILE * GENERAL_TILE * (double)p->depth;
    const double peak = target->peak_flops[tw_type_size(tw_sum_type(p)) == 8 ? TW_F64 : TW_F32];
    const double lanes = fmin(peak / (2 * target->cores * target->clock_hz),
                              LANES_PER_CORE * 4.0 / tw_type_size(tw_sum_type(p)));
    tw_cost cost = tw_elementwise_cost(p, target);
    cost.epilogue_s = cost.math_s;
    cost.math_s = terms * p->product_count / (GENERAL_EFFICIENCY * lanes * target->clock_hz) +
                  (double)p->depth * GENERAL_STEP_LATENCY_S +
                  (double)tw_ceil_div(tile_count(p), target->cores) * GENERAL_TILE_LATENCY_S;
    tw_candidate candidate = { p, { [WIDTH] = GENERAL_WIDTH, [TILE] = GENERAL_TILE }, .cost = cost };
    tw_count_waves(&candidate, GENERAL_TILE, GENERAL_TILE, target->cores);
    tw_offer(offers, &candidate);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    tw_render_epilogue(source, "tw_general", p, NULL, target);
    tw_render_strip_ways(source, p, candidate->knobs[WIDTH]);
    tw_render_groups(source, p);
    tw_define_integer(source, "THREADS", THREADS);
    const tw_product *first = &p->products[0], *last = &p->products[p->product_count - 1];
    tw_define_integer(source, "TILE", candidate->knobs[TILE]);
    tw_text_printf(source, "#define A_TYPE %s\n#define B_TYPE %s\n",
                   tw_cuda_type(p->tensors[first->a.tensor].type),
                   tw_cuda_type(p->tensors[first->b.tensor].type));
    tw_text_printf(source, "#define A_TENSOR %d\n#define B_TENSORS %d, %d\n#include \"general.cuh\"\n",
                   first->a.tensor, first->b.tensor, last->b.tensor);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const int64_t blocks = tile_count(p);
    const tw_depth_strides_argument depth_strides = {
        p->products[0].a.depth_stride, { p->products[0].b.depth_stride, p->products[1].b.depth_stride }
    };
    const tw_strided_launch launch = { "tw_general",
                                       { .blocks = (unsigned)tw_min(blocks, MAX_BLOCKS), .threads = THREADS },
                                       &depth_strides,
                                       sizeof depth_strides };
    return tw_bind_strided(p, launch, binary, device, kernel);
}

const tw_solver tw_cuda_general_solver = {
    .name = "cuda.general",
    .file = "src/backends/cuda/plain.c",
    .device = TW_CUDA,
    .knob_names = { [WIDTH] = "width", [TILE] = "tile" },
    .propose = propose_general,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
