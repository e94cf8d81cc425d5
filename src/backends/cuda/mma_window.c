/* Convolutions on cuda.mma: which it takes, and their geometry as kernels/mma_window.cuh needs it. */
#include "backends/cuda/mma.h"
#include "backends/cuda/source.h"
#include "backends/cuda/windows.h"

enum { WIDTH = TW_WINDOW_AXES - 1, MOST_EDGE_TAPS = 31, TALLEST_TILE = 256, MAX_POSITION = 1 << 30 };
enum { PIECE_BYTES = 16, FEW_CHANNEL_BYTES = 128 };

static int64_t element_bytes(const tw_problem *p) {
    return tw_type_size(tw_operand_type(p, &p->products[0].a));
}

static bool meets_padding(const tw_window_axis *at) {
    return at->padding > 0 || tw_upper_corner(at) + (at->taps - 1) * at->dilation > 0;
}

static int64_t tap_terms(const tw_problem *p) {
    return p->depth / (p->window.axes[0].taps * p->window.axes[1].taps * p->window.axes[2].taps);
}

/* Of a problem that has been prepared. */
static bool can_gather(const tw_problem *p, tw_offers *offers) {
    const int64_t pixels = tw_window_pixels(&p->window);
    int64_t edge_taps = 0, farthest = tw_max(tw_rows(p), p->depth);
    int64_t reach = tw_min(tw_rows(p) / pixels - 1, TALLEST_TILE / pixels + 1) * p->window.image_stride +
                    p->window.channels;
    for (const tw_window_axis *at = p->window.axes; at < p->window.axes + TW_WINDOW_AXES; at++) {
        edge_taps += meets_padding(at) ? at->taps : 0;
        reach += (at->input - 1) * at->input_stride;
        farthest = tw_max(farthest, tw_max(at->input, at->output * at->stride + at->taps * at->dilation));
    }
    if (edge_taps > MOST_EDGE_TAPS)
        return tw_object(offers, "takes filters whose sizes along the padded axes add up to %d",
                         MOST_EDGE_TAPS);
    return (farthest <= MAX_POSITION && reach * element_bytes(p) <= INT32_MAX) ||
           tw_object(offers, "takes up to 2^30 pixels, and tiles whose images span under 2 GiB");
}

/* Without tensor cores, terms are copied one by one. */
bool tw_mma_prepare_windows(tw_candidate *candidate, const tw_mma_method *method, tw_offers *offers) {
    const int line_bytes = method->unit == TW_MMA_SIMT ? method->size : PIECE_BYTES;
    if (!tw_can_prepare_windows(candidate->problem, line_bytes, offers))
        return false;
    tw_prepare_windows(candidate, line_bytes, offers);
    return !offers->failed && can_gather(candidate->problem, offers);
}

void tw_mma_render_window(tw_text *source, const tw_problem *p) {
    tw_define_integer(source, "WINDOW_AXES", tw_is_windowed(p) ? p->window.rank : 0);
    if (!tw_is_windowed(p))
        return;
    tw_define_integer(source, "HAS_SHORT_TAPS", p->window.channels < tap_terms(p));
    tw_define_integer(source, "HAS_FEW_CHANNELS", p->window.channels * element_bytes(p) < FEW_CHANNEL_BYTES);
}

tw_gather_argument tw_mma_gather_argument(const tw_problem *p) {
    tw_gather_argument window = { .tap_terms = tw_divisor_of(tap_terms(p)),
                                  .image_pitch = p->window.image_stride * element_bytes(p),
                                  .channels = (int)p->window.channels };
    int64_t bit = 1;
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &p->window.axes[WIDTH - axis];
        window.axes[axis] = (tw_gathered_axis){ tw_divisor_of(at->output),
                                                tw_divisor_of(at->taps),
                                                (int)at->input,
                                                (int)at->stride,
                                                (int)at->dilation,
                                                (int)at->padding,
                                                (int)(at->input_stride * element_bytes(p)),
                                                meets_padding(at) ? 1U << bit : 0 };
        bit += meets_padding(at) ? at->taps : 0;
    }
    return window;
}
