/* cuda.stem: convolutions of a few channels, as in a network's first layer, by kernels/stem.cuh. It reads the
 * input and the filter in place, at any strides. */
#include <math.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/layer.h"
#include "backends/cuda/mma.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

_Static_assert(sizeof(tw_stem_argument) <= TW_MAX_OWN_PARAMETER_BYTES, "it fits");

enum { THREADS = 128, RESIDENT_BLOCKS = 4, RESERVED_SHARED_BYTES = 1024 };
enum { TILE_X = 8, TILES = THREADS / 8, QUADS = 8, CELL_BYTES = 8, STEP_CELLS = 4 };
enum { MOST_PIXEL_BYTES = 32, MOST_STEPS = 64, MOST_SPACING = 64, MOST_ELEMENTS = 1 << 30 };

/* Fitted by least squares to 48 times of 12 layers, on an H200. A core's clocks: */
#define TERM_CLOCKS 0.00034 /* for each pixel, filter and byte of a window */
#define WINDOW_CLOCKS 0.013 /* for each pixel and byte of a window, which every band reads */
#define PIXEL_CLOCKS 1.4    /* for each pixel of a band */
#define LOAD_CLOCKS 0.095   /* for each element that goes to shared memory */
#define STORE_CLOCKS 0.015  /* for each byte of a result */
#define LATENCY_CLOCKS 1760 /* of filling shared memory */
#define UNHIDDEN_SHARE 0.2  /* of the shorter of math and memory */

/* A candidate, spelled out. The first two are the knobs. */
typedef struct {
    int tile_y, filters;
    int64_t block_y, block_x, down, across, rectangles, bands;
    int64_t steps, patch_pixels, shared_bytes, resident;
} design;

static int64_t pixel_cells(const tw_problem *p) {
    return tw_ceil_div(p->window.channels * tw_type_size(tw_operand_type(p, &p->products[0].a)), CELL_BYTES);
}

static int64_t steps_of(const tw_problem *p) {
    return tw_ceil_div(p->depth / p->window.channels * pixel_cells(p), STEP_CELLS);
}

static tw_unrolled_axis unrolled(const tw_window_axis *at) {
    return (tw_unrolled_axis){ at->taps, at->stride, at->dilation };
}

static design spell_out(const tw_layer *layer, const int32_t *knobs, const tw_target *target) {
    const tw_problem *p = &layer->view;
    const tw_window_axis *y = &p->window.axes[TW_Y], *x = &p->window.axes[TW_X];
    design d = { knobs[0], knobs[1], .steps = steps_of(p) };
    d.block_x = (int64_t)TILE_X * (p->window.rank == 1 ? TILES : 2);
    d.block_y = (int64_t)TILES * TILE_X * d.tile_y / d.block_x;
    d.down = tw_ceil_div(y->output, d.block_y);
    d.across = tw_ceil_div(x->output, d.block_x);
    d.rectangles = p->extents[TW_IMAGES] * d.down * d.across;
    d.bands = tw_ceil_div(layer->filters, d.filters);
    d.patch_pixels = tw_places_read(unrolled(y), d.block_y) * tw_places_read(unrolled(x), d.block_x);
    d.shared_bytes =
        tw_round_up(CELL_BYTES * (d.steps * STEP_CELLS * d.filters + d.patch_pixels * pixel_cells(p)), 16);
    d.resident = tw_min(RESIDENT_BLOCKS, (target->l1_bytes + RESERVED_SHARED_BYTES) /
                                             (d.shared_bytes + RESERVED_SHARED_BYTES));
    return d;
}

/* A band is the filters that a block keeps. */
static int64_t blocks_per_band(const design *d, const tw_target *target) {
    return tw_max(1, tw_min(d->rectangles, target->cores * d->resident / d->bands));
}

/* Proposing */

/* The kernel finds its place within an image, and within the filters, in 32 bits. */
static bool has_short_indices(const tw_problem *p) {
    const tw_product *product = &p->products[0];
    double reach = (double)p->window.channels *
                       (double)(tw_abs(product->a.depth_stride) + tw_abs(product->b.depth_stride)) +
                   (double)tw_columns(p) * (double)(1 + tw_abs(tw_column_stride(p, product->b.tensor)));
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++)
        reach += (double)at->input * (double)tw_abs(at->input_stride) +
                 (double)at->taps * (double)tw_abs(at->filter_stride) +
                 (double)at->output * (double)at->stride + (double)at->padding;
    return reach < MOST_ELEMENTS && tw_batches(p) * tw_rows(p) < MOST_ELEMENTS;
}

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (!tw_require_convolution(p, offers))
        return false;
    const tw_window *window = &p->window;
    if (window->groups > 1 || window->rank > 2 || pixel_cells(p) * CELL_BYTES > MOST_PIXEL_BYTES)
        return tw_object(offers, "takes one group of up to %d bytes of channels, along one or two axes",
                         MOST_PIXEL_BYTES);
    const tw_mma_method method = tw_mma_method_of(p, tw_mma_generation(target));
    if (method.unit != TW_MMA_TENSOR_CORES || method.widens)
        return tw_object(offers, "takes only types that this card's tensor cores take as they are");
    if (p->invariant)
        return tw_object(offers, "takes nothing with invariant=True");
    if (p->depth == 0 || steps_of(p) > MOST_STEPS)
        return tw_object(offers, "takes windows of 1 to %d bytes", MOST_STEPS * STEP_CELLS * CELL_BYTES);
    for (const tw_window_axis *at = window->axes; at < window->axes + TW_WINDOW_AXES; at++)
        if (at->input == 0 || tw_max(at->stride, at->dilation) > MOST_SPACING)
            return tw_object(offers, "takes strides and dilations up to %d, and no empty images",
                             MOST_SPACING);
    return has_short_indices(p) || tw_object(offers, "takes images and filters of under 2^30 elements");
}

static double finish_clocks(const tw_problem *p) {
    double clocks = tw_epilogue_cost(p) / (double)THREADS;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        clocks += node->op == TW_OP_STORE ? STORE_CLOCKS * tw_type_size(node->type) : 0;
    return clocks;
}

static void estimate(tw_candidate *candidate, const tw_layer *layer, const design *d,
                     const tw_target *target) {
    const tw_problem *p = &layer->view;
    const int64_t blocks = blocks_per_band(d, target);
    const double rounds = (double)tw_ceil_div(d->rectangles, blocks);
    const double sharing = (double)tw_ceil_div(blocks * d->bands, target->cores);
    const double pixels = (double)(d->block_y * d->block_x), sums = pixels * d->filters;
    const double window_bytes = (double)(d->steps * STEP_CELLS * CELL_BYTES);
    const double rectangle = LOAD_CLOCKS * (double)(d->patch_pixels * p->window.channels) +
                             pixels * (PIXEL_CLOCKS + WINDOW_CLOCKS * window_bytes) +
                             sums * (TERM_CLOCKS * window_bytes + finish_clocks(p));
    const double clocks = LATENCY_CLOCKS + sharing * LOAD_CLOCKS * (double)(d->filters * p->depth) +
                          rounds * (sharing * rectangle + LATENCY_CLOCKS);
    const double math_s = clocks / target->clock_hz;
    const double memory_s =
        tw_problem_bytes(candidate->problem) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s);
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, memory_s);
    candidate->cost = (tw_cost){ TW_CUDA_LAUNCH_S, math_s + unhidden_s, memory_s + unhidden_s };
    candidate->waves = (double)(d->rectangles * d->bands) / (double)(d->resident * target->cores);
    candidate->padding = 1 - (double)tw_result_elements(p) / ((double)(d->rectangles * d->bands) * sums);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    static const int knobs[][2] = { { 1, 64 }, { 2, 32 }, { 1, 32 }, { 2, 16 } };
    if (!applies(p, target, offers))
        return;
    tw_layer layer;
    tw_view_as_layer(p, &layer);
    for (int i = 0; i < TW_COUNT(knobs); i++) {
        tw_candidate candidate = { p, { knobs[i][0], knobs[i][1] } };
        const design d = spell_out(&layer, candidate.knobs, target);
        if (d.resident > 0 && d.tile_y <= p->window.rank && layer.filters % (d.filters / QUADS) == 0) {
            estimate(&candidate, &layer, &d, target);
            tw_offer(offers, &candidate);
        }
    }
    if (offers->count == 0)
        tw_object(offers, "no tile divides the filters evenly and fits in shared memory");
}

/* The source and the launch */

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    const tw_window_axis *y = &p->window.axes[TW_Y], *x = &p->window.axes[TW_X];
    tw_layer layer;
    tw_roughness roughness;
    tw_view_as_layer(p, &layer);
    tw_choose_rough_forms(p, &roughness);
    const design d = spell_out(&layer, candidate->knobs, target);
    tw_render_epilogue(source, "tw_stem", p, &roughness, target);
    tw_render_layer(source, &layer, d.filters / QUADS,
                    tw_row_stride(p, p->nodes[p->node_count - 1].index) != 1);
    tw_render_axis(source, 'Y', d.tile_y, unrolled(y));
    tw_render_axis(source, 'X', TILE_X, unrolled(x));
    tw_mma_render_instruction(source, p, tw_mma_generation(target));
    tw_define_integer(source, "CHANNELS", p->window.channels);
    tw_define_integer(source, "BLOCK_Y", d.block_y);
    tw_define_integer(source, "BLOCK_X", d.block_x);
    tw_define_integer(source, "THREADS", THREADS);
    tw_define_integer(source, "RESIDENT", d.resident);
    tw_define_integer(source, "SHARED_BYTES", d.shared_bytes);
    tw_text_put(source, "#define INDEX i32\n#include \"stem.cuh\"\n");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    tw_layer layer;
    tw_view_as_layer(p, &layer);
    const design d = spell_out(&layer, candidate->knobs, target);
    const tw_stem_argument argument = { .y = tw_axis_argument_of(&p->window.axes[TW_Y]),
                                        .x = tw_axis_argument_of(&p->window.axes[TW_X]),
                                        .input_channel_stride = (int)p->products[0].a.depth_stride,
                                        .filter_channel_stride = (int)p->products[0].b.depth_stride,
                                        .down = tw_divisor_of(d.down),
                                        .across = tw_divisor_of(d.across),
                                        .rectangles = (unsigned)d.rectangles,
                                        .blocks_per_band = (unsigned)blocks_per_band(&d, target) };
    const tw_launcher launcher = { .blocks = argument.blocks_per_band * (unsigned)d.bands,
                                   .threads = THREADS,
                                   .shared_bytes = (unsigned)d.shared_bytes };
    return tw_bind_strided(&layer.view,
                           (tw_strided_launch){ "tw_stem", launcher, &argument, sizeof argument }, binary,
                           device, kernel);
}

const tw_solver tw_cuda_stem_solver = {
    .name = "cuda.stem",
    .file = "src/backends/cuda/stem.c",
    .device = TW_CUDA,
    .knob_names = { "tile_y", "filters" },
    .propose = propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
