#include "backends/cpu/window.h"

#include <string.h>

enum { DEPTH, HEIGHT, WIDTH };

tw_run_shape tw_input_run(const tw_problem *p) {
    const tw_window_axis *along = &p->window.axes[WIDTH];
    const int64_t channels = p->window.channels;
    const int64_t stride = channels > 1 ? p->products[0].a.depth_stride : along->input_stride;
    const bool taps_join =
        along->dilation == 1 && (along->input == 1 || along->input_stride == channels * stride);
    const bool has_one_value = channels == 1 && along->input == 1; /* and so no stride of its own */
    return (tw_run_shape){ channels * (taps_join ? along->taps : 1), has_one_value ? 1 : stride };
}

/* One run, of the pixels of one line of outputs. */
typedef struct {
    const tw_loops *loops;
    const tw_window_axis *along;
    int64_t channels, terms;
    int64_t x, channel; /* where the first pixel's first term is */
    tw_elements input;  /* the input's line, as positions by channels; no data if it is in the padding */
    tw_elements to;     /* pixels by terms */
    const char **list;
} line_run;

static char *first_term(const line_run *r, int64_t pixel, int64_t term) {
    return tw_element(r->input.block, r->x + pixel * r->along->stride, r->channel + term);
}

/* The pixels whose terms are all in the input. */
static tw_range pixels_inside(const line_run *r, int64_t pixels) {
    const int64_t stride = r->along->stride, last_x = r->x + (r->channel + r->terms - 1) / r->channels;
    if (!r->input.block.data || last_x >= r->along->input)
        return (tw_range){ 0, 0 };
    const int64_t first = r->x < 0 ? tw_min(pixels, tw_ceil_div(-r->x, stride)) : 0;
    const int64_t end = tw_min(pixels, (r->along->input - 1 - last_x) / stride + 1);
    return (tw_range){ first, tw_max(0, end - first) };
}

static void copy_terms(const line_run *r, tw_range pixels, tw_range terms) {
    const int64_t size = r->to.block.column_stride;
    if (pixels.count == 1 && r->input.type == r->to.type && r->input.block.column_stride == size) {
        memcpy(tw_element(r->to.block, pixels.first, terms.first), first_term(r, pixels.first, terms.first),
               (size_t)(terms.count * size)); /* an edge is often too short to pay for the general way */
        return;
    }
    const tw_block from = { first_term(r, pixels.first, terms.first),
                            pixels.count > 1 ? r->along->stride * r->input.block.row_stride : 0,
                            r->input.block.column_stride };
    tw_convert(r->loops, (tw_elements){ from, r->input.type },
               tw_elements_from(r->to, pixels.first, terms.first), pixels.count, terms.count);
}

static void read_edge(const line_run *r, int64_t pixel) {
    const int64_t x = r->x + pixel * r->along->stride, size = r->to.block.column_stride;
    const bool has_input = r->input.block.data && x < r->along->input && x > -r->along->taps;
    const int64_t first = has_input && x < 0 ? tw_max(0, -x * r->channels - r->channel) : 0;
    const int64_t end = has_input ? tw_min(r->terms, (r->along->input - x) * r->channels - r->channel) : 0;
    char *row = tw_element(r->to.block, pixel, 0);
    if (first < end) {
        memset(row, 0, (size_t)(first * size));
        copy_terms(r, (tw_range){ pixel, 1 }, (tw_range){ first, end - first });
        memset(row + end * size, 0, (size_t)((r->terms - end) * size));
    } else {
        memset(row, 0, (size_t)(r->terms * size));
    }
    if (r->list)
        r->list[pixel] = row;
}

static void read_line_run(const line_run *r, int64_t pixels) {
    const tw_range inside = pixels_inside(r, pixels);
    for (int64_t pixel = 0; pixel < inside.first; pixel++)
        read_edge(r, pixel);
    if (inside.count > 0 && !r->list)
        copy_terms(r, inside, (tw_range){ 0, r->terms });
    for (int64_t pixel = inside.first; r->list && pixel < tw_end_of(inside); pixel++)
        r->list[pixel] = first_term(r, pixel, 0);
    for (int64_t pixel = tw_end_of(inside); pixel < pixels; pixel++)
        read_edge(r, pixel);
}

/* An output, or a tap, along each axis, and what is left of its number: an image, for an output. */
typedef struct {
    int64_t along[TW_WINDOW_AXES], rest;
} place;

static place split_number(const tw_window *window, int64_t number, bool is_tap) {
    place at = { .rest = number };
    for (int axis = WIDTH; axis >= DEPTH; axis--) {
        const int64_t size = is_tap ? window->axes[axis].taps : window->axes[axis].output;
        at.along[axis] = at.rest % size;
        at.rest /= size;
    }
    return at;
}

static int64_t position_of(const tw_window *window, int axis, const place *output, const place *tap) {
    const tw_window_axis *at = &window->axes[axis];
    return output->along[axis] * at->stride - at->padding + tap->along[axis] * at->dilation;
}

/* NULL if it is in the padding. */
static char *find_line(const tw_window *window, tw_elements input, const place *output, const place *tap) {
    int64_t offset = output->rest * window->image_stride;
    for (int axis = DEPTH; axis < WIDTH; axis++) {
        const int64_t position = position_of(window, axis, output, tap);
        if (position < 0 || position >= window->axes[axis].input)
            return NULL;
        offset += position * window->axes[axis].input_stride;
    }
    return input.block.data + offset * tw_type_size(input.type);
}

void tw_read_window(const tw_loops *loops, const tw_problem *p, tw_elements input, tw_region region,
                    tw_elements to, const char **list, int64_t list_stride) {
    const tw_window *window = &p->window;
    const tw_run_shape shape = tw_input_run(p);
    const int64_t size = tw_type_size(input.type);
    line_run r = { loops, &window->axes[WIDTH], window->channels };
    r.input = (tw_elements){ { NULL, r.along->input_stride * size, shape.stride * size }, input.type };
    if (r.along->input == 1) /* it has no stride of its own, and its one position may be a run's later tap */
        r.input.block.row_stride = r.channels * r.input.block.column_stride;
    TW_FOR_EACH_RUN(terms, region.terms, shape.terms) {
        const place tap = split_number(window, terms.first / r.channels, true);
        r.terms = terms.count;
        r.channel = terms.first % r.channels;
        TW_FOR_EACH_RUN(pixels, region.lines, r.along->output) {
            const place output = split_number(window, pixels.first, false);
            const int64_t row = pixels.first - region.lines.first;
            r.x = position_of(window, WIDTH, &output, &tap);
            r.input.block.data = find_line(window, input, &output, &tap);
            r.to = tw_elements_from(to, row, terms.first - region.terms.first);
            r.list = list ? list + row : NULL;
            read_line_run(&r, pixels.count);
        }
        list = list ? list + list_stride : NULL;
    }
}

tw_range tw_terms_inside(const tw_problem *p, tw_range rows) {
    const tw_window_axis *axes = p->window.axes, *outer = &axes[TW_WINDOW_AXES - p->window.rank];
    const int64_t slice = axes[WIDTH].output * (outer == &axes[DEPTH] ? axes[HEIGHT].output : 1);
    const int64_t first = rows.first / slice, top = first % outer->output;
    const int64_t bottom = top + (tw_end_of(rows) - 1) / slice - first;
    const int64_t above = outer->padding - bottom * outer->stride,
                  until_end = outer->input + outer->padding - top * outer->stride;
    if (bottom >= outer->output || (above <= 0 && until_end > (outer->taps - 1) * outer->dilation))
        return (tw_range){ 0, p->depth };
    const int64_t first_tap = tw_ceil_div(tw_max(0, above), outer->dilation),
                  end_tap = tw_min(outer->taps, tw_ceil_div(tw_max(0, until_end), outer->dilation));
    const int64_t tap_terms = p->depth / outer->taps;
    return (tw_range){ first_tap * tap_terms, tw_max(0, end_tap - first_tap) * tap_terms };
}
