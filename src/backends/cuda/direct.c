#include "backends/cuda/direct.h"

#include <math.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

_Static_assert(sizeof(tw_direct_argument) <= TW_MAX_OWN_PARAMETER_BYTES, "it fits");

enum { LARGEST_TILE = 16, FEW_STRIPS = 8 };

/* Whether 32 bits can count the threads, and reach all of one group's filters and of its part of an image,
 * with the padding and the overhang of the last tile. */
static bool has_short_indices(const tw_layer *layer, const tw_direct_config *config) {
    const tw_problem *view = &layer->view;
    const tw_product *product = &view->products[0];
    double reach = (double)view->window.channels *
                   (double)(1 + tw_abs(product->a.depth_stride) + tw_abs(product->b.depth_stride));
    for (const tw_window_axis *at = view->window.axes; at < view->window.axes + TW_WINDOW_AXES; at++) {
        const double span = (double)(at->output + LARGEST_TILE) * (double)at->stride +
                            (double)at->taps * (double)at->dilation + (double)(at->padding + at->input);
        reach +=
            span * (double)(1 + tw_abs(at->input_stride)) + (double)(at->taps * tw_abs(at->filter_stride));
    }
    const int64_t count = tw_max(tw_direct_threads(layer, config), tw_max(tw_rows(view), tw_columns(view)));
    return fmax(reach, (double)count) < INT32_MAX / 2;
}

/* The source */

static bool has_adjacent_places(const tw_window *window, const tw_direct_config *config) {
    const tw_window_axis *x = &window->axes[TW_X];
    return x->input_stride == 1 && (x->stride == 1 || tw_unroll_axis(window, config, TW_X).taps > 1);
}

static bool is_one_step(const tw_window *window, const tw_direct_config *config) {
    return config->unrolled > 0 && window->rank < TW_WINDOW_AXES && tw_direct_steps(window, config) == 1;
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    const tw_direct_config config = tw_direct_config_of(candidate);
    tw_layer layer;
    tw_roughness roughness;
    tw_view_as_layer(p, &layer);
    tw_choose_rough_forms(p, &roughness);
    tw_render_epilogue(source, "tw_direct", p, &roughness, target);
    tw_render_layer(source, &layer, config.groups * config.filters, tw_runs_along_channels(&layer));
    const int bits = has_short_indices(&layer, &config) ? 32 : 64;
    tw_text_printf(source, "#define INDEX i%d\n#define UNSIGNED_INDEX u%d\n", bits, bits);
    tw_define_integer(source, "THREADS", TW_DIRECT_THREADS);
    tw_define_integer(source, "BLOCKS_PER_CORE", bits == 32 ? tw_direct_blocks_per_core(&layer, &config) : 1);
    tw_define_integer(source, "GROUPS", config.groups);
    tw_define_integer(source, "FILTERS", config.filters);
    tw_define_integer(source, "CHANNELS", config.channels);
    tw_render_axis(source, 'Y', config.tile_y, tw_unroll_axis(&p->window, &config, TW_Y));
    tw_render_axis(source, 'X', config.tile_x, tw_unroll_axis(&p->window, &config, TW_X));
    tw_define_integer(source, "DOTS_BYTES", tw_dots_bytes(&layer, &config));
    tw_define_integer(source, "HAS_ADJACENT_PLACES", has_adjacent_places(&p->window, &config));
    tw_define_integer(source, "IS_ONE_STEP", is_one_step(&p->window, &config));
    tw_text_put(source, "#include \"direct.cuh\"\n");
}

/* The launch */

/* Where the weights outweigh the pixels, a warp takes a few strips of several tiles, which share them. */
static int64_t inner_strip_count(const tw_layer *layer, const tw_direct_config *config, int64_t strip_count) {
    if (!tw_runs_along_channels(layer))
        return 1;
    return layer->view.window.channels > config->channels && strip_count % FEW_STRIPS == 0 ? FEW_STRIPS
                                                                                           : strip_count;
}

static tw_direct_argument describe_layer(const tw_layer *layer, const tw_direct_config *config) {
    const tw_problem *view = &layer->view;
    const tw_window_axis *axes = view->window.axes;
    const int64_t strip_count = tw_columns(view) / config->groups / config->filters;
    const int64_t inner_strips = inner_strip_count(layer, config, strip_count);
    return (tw_direct_argument){
        .z = tw_axis_argument_of(&axes[TW_Z]),
        .y = tw_axis_argument_of(&axes[TW_Y]),
        .x = tw_axis_argument_of(&axes[TW_X]),
        .channels = view->window.channels,
        .input_channel_stride = view->products[0].a.depth_stride,
        .filter_channel_stride = view->products[0].b.depth_stride,
        .filters = tw_divisor_of(layer->filters),
        .inner_strips = tw_divisor_of(inner_strips),
        .tiles_x = tw_divisor_of(tw_ceil_div(axes[TW_X].output, config->tile_x)),
        .tiles_y = tw_divisor_of(tw_ceil_div(axes[TW_Y].output, config->tile_y)),
        .planes = tw_divisor_of(axes[TW_Z].output),
        .outer_strips = tw_divisor_of(strip_count / inner_strips),
        .threads = tw_direct_threads(layer, config),
    };
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_direct_config config = tw_direct_config_of(candidate);
    tw_layer layer;
    tw_view_as_layer(candidate->problem, &layer);
    const tw_direct_argument argument = describe_layer(&layer, &config);
    const tw_launcher launcher = { .blocks = (unsigned)tw_ceil_div(argument.threads, TW_DIRECT_THREADS),
                                   .threads = TW_DIRECT_THREADS };
    return tw_bind_strided(&layer.view,
                           (tw_strided_launch){ "tw_direct", launcher, &argument, sizeof argument }, binary,
                           device, kernel);
}

const tw_solver tw_cuda_direct_solver = {
    .name = "cuda.direct",
    .file = "src/backends/cuda/direct_propose.c",
    .device = TW_CUDA,
    .knob_names = { "groups", "filters", "channels", "tile_y", "tile_x", "unrolled" },
    .propose = tw_direct_propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
