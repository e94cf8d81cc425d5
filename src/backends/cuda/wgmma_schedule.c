/* The Hopper kernel's order of work: its tiles, and what it fetches while the kernel before it ends. */
#include <math.h>

#include "backends/cuda/wgmma.h"

enum { BAND = 8, STEP_TERMS_SHIFT = 7, FEW_LINES = 512 };
enum { EARLY_BYTES = 4 << 20, STREAMING_EARLY_BYTES = 12 << 20, STREAMED_BYTES = 8 << 20 };

/* A unit's size along the problem's rows or columns. */
static int64_t unit_size(const tw_wgmma_design *d, bool along_columns) {
    return along_columns == d->config.swap ? (int64_t)d->config.tile_m * d->config.cluster : d->config.tile_n;
}

static int64_t units_across(const tw_wgmma_design *d) {
    return tw_ceil_div(tw_columns(d->problem), unit_size(d, true));
}
static int64_t units_down(const tw_wgmma_design *d) {
    return tw_ceil_div(tw_rows_of_batch(d->problem), unit_size(d, false));
}

int64_t tw_wgmma_units(const tw_wgmma_design *d) {
    return tw_row_tiles(d->problem, unit_size(d, false)) * units_across(d);
}

/* A transposed side is loaded in boxes of 64 lines, and a pair's halves start at whole swizzles of 8. */
static tw_tail_argument tail_of(const tw_wgmma_design *d, int which) {
    const tw_wgmma_side side = tw_wgmma_side_of(d, which);
    const int tile = which == TW_SIDE_A ? d->config.tile_m : d->config.tile_n;
    if (side.count > 1 || (which == TW_SIDE_A && d->form.feed == TW_FED_PACKED) ||
        (tw_is_grouped(d->problem) && side.axis == d->problem->rank - 2))
        return (tw_tail_argument){ INT32_MAX, tile };
    const int granule = side.is_transposed ? 64 : which == TW_SIDE_B && d->config.cluster > 1 ? 16 : 1;
    const int64_t lines = tw_max(1, side.lines % tile); /* a pair's second tile may have none */
    return (tw_tail_argument){ (int)(side.lines - side.lines % tile), (int)tw_round_up(lines, granule) };
}

/* From the first byte to the last; 0 if there are many gaps between them, or it has a layout of its own. */
static int64_t compact_bytes(const tw_wgmma_design *d, const tw_operand *operand) {
    const tw_problem *p = d->problem;
    if (operand->fetch == TW_WINDOWED)
        return d->form.element_bytes * tw_window_reach(p) / 16 * 16;
    if (!tw_is_plain(operand) && d->form.feed != TW_FED_SCALED)
        return 0;
    int64_t elements = p->depth, reach = (p->depth - 1) * operand->depth_stride + 1;
    for (int axis = 0; axis < p->rank; axis++) {
        const int64_t stride = p->tensors[operand->tensor].strides[axis];
        elements *= stride ? p->extents[axis] : 1;
        reach += (p->extents[axis] - 1) * stride;
    }
    return reach > elements + elements / 8 ? 0 : d->form.element_bytes * reach / 16 * 16;
}

/* The weights are likelier to be cold, so they come first. */
static void choose_warm_operands(const tw_wgmma_design *d, tw_schedule_argument *schedule) {
    const tw_problem *p = d->problem;
    int64_t left = TW_WGMMA_WARM_BYTES;
    for (int i = 0; i <= p->product_count; i++) {
        const tw_operand *operand = i < p->product_count ? &p->products[i].b : &p->products[0].a;
        const int64_t bytes = compact_bytes(d, operand);
        const int place = d->config.swap ? i : (i + 1) % (p->product_count + 1);
        schedule->operands[place] = (unsigned)operand->tensor;
        schedule->warm_bytes[place] = bytes <= left ? (unsigned)bytes : 0;
        left -= schedule->warm_bytes[place];
    }
}

/* A long sum into a small result: both operands are large, and each of their lines has few readers. */
static bool is_long_sum(const tw_wgmma_design *d) {
    return d->bytes > STREAMED_BYTES && tw_max(tw_rows(d->problem), tw_columns(d->problem)) <= FEW_LINES;
}

/* Of weights that are too large for that, the first steps are fetched early instead. Those delay the other
 * operand's, so there are more only where memory is all that bounds the kernel. */
static int early_steps(const tw_wgmma_design *d) {
    const bool is_narrow = d->config.split && d->config.tile_n <= 32 && d->form.feed != TW_FED_PACKED;
    const double share = (is_narrow || is_long_sum(d) ? STREAMING_EARLY_BYTES : EARLY_BYTES) / d->bytes;
    return (int)ceil(fmin(1, share) * tw_wgmma_steps(d) / (double)tw_max(1, d->config.split));
}

/* Large operands that few tiles read, and those at once. */
static void choose_streams(const tw_wgmma_design *d, const tw_target *target,
                           tw_schedule_argument *schedule) {
    const tw_problem *p = d->problem;
    const bool is_one_wave = tw_wgmma_units(d) * d->config.cluster <= target->cores;
    if (d->bytes <= STREAMED_BYTES || tw_is_windowed(p))
        return;
    schedule->streams_activations = is_one_wave && is_long_sum(d);
    schedule->streams_weights = units_down(d) == 1 || schedule->streams_activations ||
                                (is_one_wave && 4 * tw_rows(p) <= tw_columns(p));
}

static tw_scale_argument scale_of(const tw_problem *p, tw_wgmma_side side) {
    const tw_blockwise_argument scale = tw_blockwise_of(p, &side.operands[0]->scale);
    tw_scale_argument argument = { scale.tensor, scale.is_number, scale.literal,
                                   (unsigned)tw_min(scale.lines, side.lines) };
    if (scale.tensor >= 0 && scale.lines < side.lines)
        argument.line_stride = (int)p->tensors[scale.tensor].strides[side.axis];
    if (scale.terms < p->depth) {
        argument.depth_stride = (int)scale.depth_stride;
        argument.step_shift = __builtin_ctzll((unsigned long long)scale.terms) - STEP_TERMS_SHIFT;
    }
    return argument;
}

tw_schedule_argument tw_wgmma_schedule(const tw_wgmma_design *d, const tw_target *target) {
    const tw_problem *p = d->problem;
    const tw_wgmma_side sides[] = { tw_wgmma_side_of(d, TW_SIDE_A), tw_wgmma_side_of(d, TW_SIDE_B) };
    const int64_t unit_rows = d->config.swap ? units_across(d) : units_down(d);
    tw_schedule_argument schedule = {
        .rows = (int)sides[TW_SIDE_A].lines,
        .columns = (int)sides[TW_SIDE_B].lines,
        .steps = tw_wgmma_steps(d),
        .unit_rows = (unsigned)unit_rows,
        .unit_columns = (unsigned)(d->config.swap ? units_down(d) : units_across(d)),
        .units = (unsigned)(tw_most_row_tiles(p, unit_size(d, false)) * units_across(d)),
        .inner_batches = p->rank > 2 ? (unsigned)p->extents[p->rank - 3] : 1,
        .tails = { tail_of(d, TW_SIDE_A), tail_of(d, TW_SIDE_B) },
        .band = tw_is_grouped(p) ? BAND : (unsigned)tw_min(BAND, unit_rows),
    };
    if (tw_is_windowed(p))
        schedule.window = tw_window_argument_of(p);
    choose_warm_operands(d, &schedule);
    choose_streams(d, target, &schedule);
    schedule.early_steps = schedule.warm_bytes[!d->config.swap] || tw_is_grouped(p) ? 0 : early_steps(d);
    for (int side = 0; side < 2 && d->form.feed == TW_FED_SCALED; side++)
        schedule.scales[side] = scale_of(p, sides[side]);
    return schedule;
}
