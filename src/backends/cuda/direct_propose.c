/* How cuda.direct shares out a convolution. The filter, the types and the layout decide that, and the sizes
 * of the batch and the image do not, so a new size compiles nothing. */
#include <math.h>

#include "backends/cuda/direct.h"
#include "backends/cuda/solvers.h"

enum { PACKET_BYTES = 16, WARP = 32, SCHEDULERS = 4, REGISTERS = 65536, RESIDENT_BLOCKS = 3 };
enum { MOST_PLACES = 40, MOST_HELD_BYTES = 400, MOST_UNROLLED_TERMS = 1600 };

/* Instructions, beside the multiplications and the epilogue's arithmetic. */
enum { PER_THREAD = 120, PER_STEP = 20, PER_PIXEL_LOAD = 5, PER_WEIGHT_LOAD = 3, PER_STRIP = 8 };
#define ISSUE_EFFICIENCY 0.7
#define UNHIDDEN_SHARE 0.2 /* of the shorter of math and memory */
#define STEP_LATENCY_S 3e-7

tw_unrolled_axis tw_unroll_axis(const tw_window *window, const tw_direct_config *config, int axis) {
    const tw_window_axis *at = &window->axes[axis];
    return axis >= TW_WINDOW_AXES - config->unrolled && at->taps > 1
               ? (tw_unrolled_axis){ at->taps, at->stride, at->dilation }
               : (tw_unrolled_axis){ 1, 1, 1 };
}

int64_t tw_direct_steps(const tw_window *window, const tw_direct_config *config) {
    int64_t steps = window->channels / config->channels;
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++)
        steps *= window->axes[axis].taps / tw_unroll_axis(window, config, axis).taps;
    return steps;
}

static int width_of(const tw_direct_config *config) { return config->groups * config->filters; }

int64_t tw_direct_threads(const tw_layer *layer, const tw_direct_config *config) {
    const tw_window_axis *axes = layer->view.window.axes;
    return layer->view.extents[TW_IMAGES] * (tw_columns(&layer->view) / width_of(config)) *
           axes[TW_Z].output * tw_ceil_div(axes[TW_Y].output, config->tile_y) *
           tw_ceil_div(axes[TW_X].output, config->tile_x);
}

bool tw_dots_bytes(const tw_layer *layer, const tw_direct_config *config) {
    return tw_is_int8(layer->input->type) && config->channels == 4;
}

/* With one channel, the input cannot say. */
bool tw_runs_along_channels(const tw_layer *layer) {
    const tw_problem *view = &layer->view;
    const int output = view->nodes[view->node_count - 1].index;
    return tw_abs(layer->channel_stride ? layer->channel_stride : tw_column_stride(view, output)) == 1;
}

/* A thread's share */

/* The largest power of two that divides `count`, up to `most`, which is one too. */
static int even_part(int64_t count, int most) { return (int)tw_min(count & -count, most); }

/* How many of a pixel's channels one instruction can load. */
static int packet_channels(const tw_layer *layer) {
    const int size = tw_type_size(layer->input->type);
    int64_t strides = layer->input->alignment / size | layer->input->strides[TW_IMAGES];
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++)
        strides |= layer->view.window.axes[axis].input_stride;
    return layer->channel_stride == 1 ? even_part(strides, PACKET_BYTES / size) : 1;
}

static int sum_words(const tw_layer *layer) { return tw_type_size(tw_sum_type(&layer->view)) / 4; }

/* Several groups share a strip only where it has all their filters, and one packet has all their channels. */
static tw_direct_config choose_strip(const tw_layer *layer) {
    const tw_window *window = &layer->view.window;
    const int packet = packet_channels(layer), narrow = 4 / sum_words(layer);
    const int channels = layer->view.invariant ? 1 : even_part(window->channels, (int)tw_min(packet, narrow));
    /* Channels that are loaded one at a time cost more, so each serves more filters. */
    tw_direct_config config = { 1, even_part(layer->filters, channels == 1 ? 2 * narrow : narrow), channels };
    if (config.filters == layer->filters && config.channels == window->channels && config.filters < narrow)
        config.groups =
            even_part(window->groups, (int)tw_min(narrow / config.filters, packet / config.channels));
    return config;
}

/* The places that some tap reads. */
static int64_t load_count(const tw_window *window, const tw_direct_config *config, int axis) {
    const tw_unrolled_axis unrolled = tw_unroll_axis(window, config, axis);
    const int tile = axis == TW_X ? config->tile_x : config->tile_y;
    return tw_min(tw_places_read(unrolled, tile), tile * unrolled.taps);
}

static int64_t unrolled_taps(const tw_window *window, const tw_direct_config *config) {
    return tw_unroll_axis(window, config, TW_Y).taps * tw_unroll_axis(window, config, TW_X).taps;
}

static int64_t terms_per_step(const tw_window *window, const tw_direct_config *config) {
    return unrolled_taps(window, config) * config->channels * config->tile_y * config->tile_x *
           width_of(config);
}

static int64_t pixels_per_step(const tw_window *window, const tw_direct_config *config) {
    return load_count(window, config, TW_Y) * load_count(window, config, TW_X);
}

/* Packets of several channels stay in registers while each channel takes its pass over them. Terms of 64 bits
 * take far longer to compile. */
static bool can_unroll(const tw_layer *layer, const tw_direct_config *config) {
    const tw_window *window = &layer->view.window;
    const int64_t bytes = pixels_per_step(window, config) * config->groups * config->channels *
                          tw_type_size(layer->input->type);
    return (config->channels == 1 || bytes <= MOST_HELD_BYTES) &&
           tw_places_read(tw_unroll_axis(window, config, TW_Y), config->tile_y) <= MOST_PLACES &&
           tw_places_read(tw_unroll_axis(window, config, TW_X), config->tile_x) <= MOST_PLACES &&
           terms_per_step(window, config) * sum_words(layer) * sum_words(layer) <= MOST_UNROLLED_TERMS;
}

static tw_direct_config choose_tile(const tw_layer *layer, tw_direct_config config) {
    const tw_window *window = &layer->view.window;
    const bool is_line = window->rank == 1;
    if (!tw_runs_along_channels(layer)) {
        config.tile_y = is_line ? 1 : width_of(&config) > 2 ? 2 : 4;
        config.tile_x = 4;
    } else {
        config.tile_y = is_line || window->channels > 1 || width_of(&config) > 4 ? 1 : 2;
        config.tile_x = 8 / config.tile_y;
    }
    config.unrolled = config.channels > 1 && window->channels > config.channels ? 1 : 2;
    while (config.unrolled > 0 && !can_unroll(layer, &config))
        config.unrolled--;
    return config;
}

/* Left to itself the compiler saves registers, and so starts a step's loads late. That costs a tenth, where
 * there would have been room for them all. In a loop over taps it would even spill a few to save more. */
int tw_direct_blocks_per_core(const tw_layer *layer, const tw_direct_config *config) {
    if (config->unrolled < 2)
        return RESIDENT_BLOCKS - 1;
    const tw_window *window = &layer->view.window;
    const int64_t pixel_words = tw_ceil_div((int64_t)config->groups * tw_type_size(layer->input->type), 4);
    const int64_t strips = unrolled_taps(window, config) + (int64_t)config->tile_y * config->tile_x;
    const int64_t words =
        pixels_per_step(window, config) * pixel_words + strips * width_of(config) * sum_words(layer);
    return config->channels == 1 && words <= REGISTERS / (RESIDENT_BLOCKS * TW_DIRECT_THREADS)
               ? RESIDENT_BLOCKS
               : 0;
}

/* The estimate */

/* How many issue slots a multiplication takes. */
static double slots_per_term(const tw_layer *layer, const tw_target *target) {
    const tw_type type = tw_sum_type(&layer->view);
    const double f32_lanes = target->architecture < 86 ? 64 : 128;
    if (type == TW_F64)
        return target->architecture == 80 || target->architecture == 90 ? 2 * 128 / f32_lanes : 64;
    return type == TW_F32 ? 128 / f32_lanes : type == TW_I32 ? 2 : 8;
}

static double slots_per_step(const tw_layer *layer, const tw_direct_config *config, const tw_target *target) {
    const tw_window *window = &layer->view.window;
    const bool dots = tw_dots_bytes(layer, config);
    const int widened = tw_type_size(layer->input->type) < 4 && !dots ? config->groups * config->channels : 0;
    const int64_t pixels = pixels_per_step(window, config);
    const int64_t weights = unrolled_taps(window, config) * config->channels;
    return (double)terms_per_step(window, config) * slots_per_term(layer, target) / (dots ? 4 : 1) +
           (double)(PER_STEP + pixels * (PER_PIXEL_LOAD + widened) + weights * PER_WEIGHT_LOAD);
}

static void estimate(tw_candidate *candidate, const tw_problem *p, const tw_layer *layer,
                     const tw_target *target) {
    const tw_direct_config config = tw_direct_config_of(candidate);
    const int pixels = config.tile_y * config.tile_x;
    const double steps = (double)tw_direct_steps(&p->window, &config);
    const double slots = PER_THREAD + steps * slots_per_step(layer, &config, target) +
                         pixels * (PER_STRIP + width_of(&config) * tw_epilogue_cost(p));
    const int64_t threads = tw_direct_threads(layer, &config);
    const double blocks = (double)tw_ceil_div(tw_ceil_div(threads, TW_DIRECT_THREADS), target->cores);
    const double math_s =
        blocks * slots * TW_DIRECT_THREADS / (WARP * SCHEDULERS * ISSUE_EFFICIENCY * target->clock_hz);
    const double memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s);
    const double unhidden_s = UNHIDDEN_SHARE * fmin(math_s, memory_s);
    candidate->cost =
        (tw_cost){ TW_CUDA_LAUNCH_S + steps * STEP_LATENCY_S, math_s + unhidden_s, memory_s + unhidden_s };
    candidate->waves = (double)threads / (TW_DIRECT_THREADS * RESIDENT_BLOCKS * target->cores);
    candidate->padding = 1 - (double)tw_result_elements(p) / ((double)threads * pixels * width_of(&config));
}

/* A strip's weights are one packet, in a copy of the filter that is widened already. */
static void offer(const tw_problem *p, const tw_layer *layer, tw_direct_config config,
                  const tw_target *target, tw_offers *offers) {
    static const int filters_last[] = { TW_FIRST_SPATIAL_AXIS + TW_Z, TW_CHANNEL_AXIS,
                                        TW_FIRST_SPATIAL_AXIS + TW_Y, TW_FIRST_SPATIAL_AXIS + TW_X,
                                        TW_OUTER_AXIS };
    tw_candidate candidate = {
        p, { config.groups, config.filters, config.channels, config.tile_y, config.tile_x, config.unrolled }
    };
    if (width_of(&config) > 1)
        tw_copy_filter(&candidate, tw_dots_bytes(layer, &config) ? layer->filter->type : tw_sum_type(p),
                       filters_last, offers);
    estimate(&candidate, p, layer, target);
    tw_offer(offers, &candidate);
}

void tw_direct_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers) {
    if (!tw_require_convolution(p, offers))
        return;
    tw_layer layer;
    tw_view_as_layer(p, &layer);
    offer(p, &layer, choose_tile(&layer, choose_strip(&layer)), target, offers);
}
