/* The two solvers that need no tensor cores, and take any type, strides and alignment: cuda.general for
 * products, and cuda.elementwise for the rest. Both finish strips of a row straight in global memory. */
#include "backends/cuda/arguments.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

enum { WIDTH, TILE };
enum { THREADS = 256, GENERAL_TILE = 64, GENERAL_WIDTH = 4, LANES_PER_CORE = 128, MAX_BLOCKS = 1 << 30 };

/* The share of a core's lanes that do useful multiplications: the rest of its time goes to loads. */
#define GENERAL_EFFICIENCY 0.35
#define GENERAL_STEP_LATENCY_S 4e-8 /* for each step of k, however little there is to do */

static int64_t tile_count(const tw_problem *p) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), GENERAL_TILE) * tw_ceil_div(tw_columns(p), GENERAL_TILE);
}

static tw_cost cost_without_products(const tw_problem *p, const tw_target *target) {
    const double elements = (double)(tw_batches(p) * tw_rows(p) * tw_columns(p));
    return (tw_cost){
        .launch_s = TW_CUDA_LAUNCH_S,
        .math_s = elements * tw_epilogue_cost(p) / (LANES_PER_CORE * target->clock_hz * target->cores),
        .memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s)
    };
}

static void propose_general(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                            tw_offers *offers) {
    if (p->product_count == 0) {
        tw_object(offers, "there is no product");
        return;
    }
    if (!tw_require_plain(p, offers))
        return;
    const double terms =
        (double)tw_ceil_div(tile_count(p), target->cores) * GENERAL_TILE * GENERAL_TILE * (double)p->depth;
    const double words = p->product_count * tw_type_size(tw_sum_type(p)) / 4.0;
    tw_cost cost = cost_without_products(p, target);
    cost.epilogue_s = cost.math_s;
    cost.math_s = terms * words / (GENERAL_EFFICIENCY * LANES_PER_CORE * target->clock_hz) +
                  (double)p->depth * GENERAL_STEP_LATENCY_S;
    tw_candidate candidate = { p, { [WIDTH] = GENERAL_WIDTH, [TILE] = GENERAL_TILE }, .cost = cost };
    tw_count_waves(&candidate, GENERAL_TILE, GENERAL_TILE, target->cores);
    tw_offer(offers, &candidate);
}

/* Wide strips pay only if they are stored whole: scattered, neighbouring threads should store neighbours. */
static void propose_elementwise(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                                tw_offers *offers) {
    if (p->product_count > 0) {
        tw_object(offers, "there is a product");
        return;
    }
    if (p->reduced_axes || p->has_lookups) {
        tw_object(offers, "takes no %s", p->reduced_axes ? "reductions" : "lookups");
        return;
    }
    int width = 8;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE) {
            width = (int)tw_min(width, 16 / tw_type_size(node->type));
            width = tw_has_packed_strips(p, node->index, width) ? width : 1;
        }
    tw_offer(offers, &(tw_candidate){ p, { [WIDTH] = width }, .cost = cost_without_products(p, target) });
}

static const char *kernel_name(const tw_problem *p) {
    return p->product_count ? "tw_general" : "tw_elementwise";
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    tw_render_epilogue(source, kernel_name(p), p, NULL, target);
    tw_render_strip_ways(source, p, candidate->knobs[WIDTH]);
    tw_define_integer(source, "THREADS", THREADS);
    if (p->product_count == 0) {
        tw_text_put(source, "#include \"elementwise.cuh\"\n");
        return;
    }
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
    const int64_t strips = tw_batches(p) * tw_rows(p) * tw_ceil_div(tw_columns(p), candidate->knobs[WIDTH]);
    const int64_t blocks = p->product_count ? tile_count(p) : tw_ceil_div(strips, THREADS);
    const tw_depth_strides_argument depth_strides = {
        p->products[0].a.depth_stride, { p->products[0].b.depth_stride, p->products[1].b.depth_stride }
    };
    const tw_strided_launch launch = { kernel_name(p),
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

const tw_solver tw_cuda_elementwise_solver = {
    .name = "cuda.elementwise",
    .file = "src/backends/cuda/plain.c",
    .device = TW_CUDA,
    .knob_names = { [WIDTH] = "width" },
    .propose = propose_elementwise,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
