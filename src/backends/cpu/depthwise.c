/* cpu.depthwise: convolutions with one input channel in each group, or a few. As products they would fill
 * little of a vector, so here the lanes lie across the groups. This file offers candidates, and stencil.c
 * runs them. */
#include "backends/cpu/depthwise.h"

#include <math.h>

#include "backends/cpu/stencil.h"
#include "backends/cpu/taps.h"
#include "backends/cpu/target.h"
#include "base/machine.h"

/* In cycles. */
#define PER_BOX 300.0
#define PER_LIST 25.0     /* of a line's inputs, for one row of the filter */
#define PER_TAP 0.7       /* of a vector: loads keep it from the half cycle of a multiply-add */
#define PER_MIXED_TAP 1.0 /* with its shuffle */
#define PER_STAGED 0.3

enum { THREADS, BLOCK_C, BLOCK_H, BLOCK_W, BLOCK_M };

enum {
    CHANNEL_UNIT = TW_CACHE_LINE / sizeof(float), /* whole vectors on every ISA */
    MIXED_UNIT = 2 * CHANNEL_UNIT,                /* whole tiles */
    PIXEL_UNIT = 8,                               /* whole tiles, and whole squares to transpose */
    MOST_CHANNELS = 256,
    TRANSPOSED_CHANNELS = 32, /* each is a stream of memory */
    BLOCK_ELEMENTS = 2048,    /* a few such values fit in L1 together */
    WIDEST_BAND = 256,        /* so that a box has several lines, which share their inputs */
    TASKS_PER_THREAD = 4,
    MOST_EXACT_TAPS = (1 << 24) / (255 * 255) /* 8-bit integers are summed in f32 */
};

/* Boxes */

static bool is_transposed(const tw_problem *p) {
    return tw_abs(tw_column_stride(p, p->products[0].a.tensor)) > 1;
}

/* What a box reads should fit in a quarter of L2, and every thread should have a few boxes. */
static int64_t outputs_in_box(const tw_problem *p, const tw_target *target, const tw_boxes *boxes) {
    const tw_window_axis *axes = p->window.axes;
    const int64_t inputs = target->l2_bytes / 4 / (int64_t)sizeof(float) / boxes->channels;
    const int64_t fitting =
        inputs / axes[TW_DEPTH_AXIS].taps / axes[TW_HEIGHT_AXIS].stride / axes[TW_WIDTH_AXIS].stride;
    const int64_t all = tw_batches(p) * tw_rows(p) * tw_ceil_div(tw_columns(p), boxes->channels);
    return boxes->threads == 1 ? fitting : tw_min(fitting, all / boxes->threads / TASKS_PER_THREAD);
}

/* A filter for groups is several times as large, and its part for a box should stay in L1. */
static int64_t channels_in_box(const tw_problem *p, const tw_target *target) {
    const int64_t most = is_transposed(p) ? TRANSPOSED_CHANNELS : MOST_CHANNELS;
    if (p->window.channels == 1)
        return tw_even_part(tw_columns(p), most, CHANNEL_UNIT);
    const int64_t fitting = target->l1_bytes / 2 / (int64_t)sizeof(float) / p->depth;
    return tw_even_part(tw_columns(p), tw_min(most, fitting / MIXED_UNIT * MIXED_UNIT), MIXED_UNIT);
}

static tw_boxes choose_boxes(const tw_problem *p, const tw_target *target, int threads) {
    const int64_t height = p->window.axes[TW_HEIGHT_AXIS].output,
                  width = p->window.axes[TW_WIDTH_AXIS].output;
    tw_boxes boxes = { threads, channels_in_box(p, target) };
    const int64_t outputs = outputs_in_box(p, target, &boxes), in_block = BLOCK_ELEMENTS / boxes.channels;
    boxes.width = tw_min(width, tw_even_part(width, height > 1 ? WIDEST_BAND : outputs, PIXEL_UNIT));
    boxes.lines = tw_even_part(height, outputs / boxes.width, 1);
    if (boxes.width == width && width <= in_block)
        boxes.pixels = width * tw_even_part(boxes.lines, in_block / width, 1);
    else
        boxes.pixels = tw_even_part(boxes.width, in_block, PIXEL_UNIT);
    return boxes;
}

/* Candidates */

static double box_cycles(const tw_problem *p, const tw_isa *isa, const tw_boxes *boxes) {
    const int64_t channels = tw_min(boxes->channels, tw_columns(p));
    const double vectors = (double)(boxes->lines * boxes->width * tw_ceil_div(channels, isa->lanes));
    const int64_t lists = boxes->lines * tw_ceil_div(boxes->width, boxes->pixels) * p->depth /
                          p->window.channels / p->window.axes[TW_WIDTH_AXIS].taps;
    const double staged = tw_is_staged(p) ? (double)(tw_pixels_read(p, boxes) * channels) : 0;
    return PER_BOX + PER_LIST * (double)lists + PER_STAGED * staged +
           (p->window.channels > 1 ? PER_MIXED_TAP : PER_TAP) * isa->cycles_per_pair * vectors *
               (double)p->depth;
}

static tw_candidate with_threads(const tw_problem *p, const tw_target *target, int threads,
                                 tw_candidate candidate) {
    const tw_isa *isa = tw_isa_of(target);
    tw_boxes boxes = choose_boxes(p, target, threads);
    boxes.threads = threads = (int)tw_min(threads, tw_stencil_team(p, &boxes).tasks);
    const tw_team team = tw_stencil_team(p, &boxes);
    const double bytes = tw_problem_bytes(candidate.problem);
    candidate.knobs[THREADS] = threads;
    candidate.knobs[BLOCK_C] = (int32_t)boxes.channels;
    candidate.knobs[BLOCK_H] = (int32_t)boxes.lines;
    candidate.knobs[BLOCK_W] = (int32_t)boxes.width;
    candidate.knobs[BLOCK_M] = (int32_t)boxes.pixels;
    candidate.workspace_bytes = tw_team_workspace_bytes(&team);
    candidate.waves = (double)team.tasks / threads;
    candidate.padding = 1 - (double)tw_columns(p) / (double)tw_round_up(tw_columns(p), isa->lanes);
    candidate.cost = (tw_cost){
        .launch_s = tw_launch_seconds(threads),
        .math_s = ceil(candidate.waves) * box_cycles(p, isa, &boxes) / target->clock_hz,
        .memory_s = bytes / tw_bytes_per_second(target, threads, bytes),
        .epilogue_s = tw_epilogue_cycles(p, isa, (tw_block_size){ boxes.pixels, boxes.channels }) /
                      target->clock_hz / threads,
    };
    return candidate;
}

/* Whether a vector holds whole groups, both of the input and of every tensor of the epilogue. */
static bool can_mix_groups(const tw_problem *p, const tw_isa *isa) {
    const tw_product *product = &p->products[0];
    const int64_t channels = p->window.channels;
    bool can = tw_columns(p) == channels && isa->lanes % channels == 0;
    for (int t = 0; t < p->tensor_count; t++) {
        const int64_t stride = t == product->a.tensor ? product->a.depth_stride : tw_column_stride(p, t);
        can &= p->tensors[t].strides[p->rank - 3] == channels * stride;
    }
    return can;
}

static bool applies(const tw_problem *p, const tw_isa *isa, tw_offers *offers) {
    if (p->product_count == 0 || !tw_is_windowed(p) || p->window.groups == 1)
        return tw_object(offers, "takes only convolutions with several groups");
    if (p->window.channels > 1 && !can_mix_groups(p, isa))
        return tw_object(offers,
                         "takes groups of one input channel, or of as many as outputs if that divides %d",
                         isa->lanes);
    const tw_type type = tw_operand_type(p, &p->products[0].a);
    if (tw_sum_type(p) != TW_F32 && !tw_is_int8(type))
        return tw_object(offers, "takes floats up to f32 and 8-bit integers, and this convolution is of %s",
                         tw_type_name(type));
    if (tw_is_int8(type) && p->depth > MOST_EXACT_TAPS)
        return tw_object(offers, "takes at most %d taps of 8-bit integers", MOST_EXACT_TAPS);
    if (p->invariant && type == TW_BF16 && tw_has_form(isa, TW_FORM_BF16_PAIRS))
        return tw_object(offers, "sums bf16 in another order than cpu.packed, which invariant=True forbids");
    return true;
}

/* Offers one thread, and as many as the work is worth. */
static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, tw_isa_of(target), offers))
        return;
    const tw_candidate base = tw_lay_out_taps(p, offers);
    tw_stencil_view view;
    tw_view_as_stencil(p, &view);
    const tw_candidate alone = with_threads(&view.problem, target, 1, base);
    tw_offer(offers, &alone);
    const int threads = tw_worthwhile_threads(tw_cost_seconds(&alone.cost), target);
    const tw_candidate together = with_threads(&view.problem, target, threads, base);
    if (together.knobs[THREADS] > 1)
        tw_offer(offers, &together);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const int32_t *knobs = candidate->knobs;
    const tw_boxes boxes = { knobs[THREADS], knobs[BLOCK_C], knobs[BLOCK_H], knobs[BLOCK_W], knobs[BLOCK_M] };
    tw_stencil_view view;
    tw_view_as_stencil(candidate->problem, &view);
    return tw_stencil_bind(&view.problem, tw_isa_of(target), &boxes, kernel);
}

const tw_solver tw_cpu_depthwise_solver = {
    .name = "cpu.depthwise",
    .file = "src/backends/cpu/depthwise.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads",
                    [BLOCK_C] = "block_c",
                    [BLOCK_H] = "block_h",
                    [BLOCK_W] = "block_w",
                    [BLOCK_M] = "block_m" },
    .propose = propose,
    .bind = bind,
};
