/* for each box, taken by any thread:       copy what it reads to the stage, unless that can be read in place
 *     for each block of its pixels:
 *         for each line of the block:      list the addresses of its inputs, and run the kernel
 *         the rest of the epilogue
 *
 * A pixel of the padding is the address of some zeros, so the kernel knows no edges. */
#include "backends/cpu/stencil.h"

#include <string.h>

#include "backends/cpu/fold.h"
#include "backends/cpu/interpreter.h"
#include "backends/cpu/source.h"
#include "backends/cpu/taps.h"
#include "backends/cpu/team_kernel.h"
#include "base/machine.h"

enum { PIXELS_AHEAD = 4 }; /* of the output, for which the input is prefetched */
enum { DEPTH = TW_DEPTH_AXIS, HEIGHT = TW_HEIGHT_AXIS, WIDTH = TW_WIDTH_AXIS };

/* Where each part of a thread's scratch starts. The sums are first. */
typedef struct {
    int64_t zeros, addresses, stage, epilogue;
} scratch_layout;

typedef struct {
    tw_team_kernel base;
    tw_fold fold;
    const tw_isa *isa;
    tw_boxes boxes;
    scratch_layout scratch;
} stencil_kernel;

typedef struct {
    int64_t batch, image;
    tw_range channels, outputs[TW_WINDOW_AXES];
} box;

/* A box's channels of some pixels of the input. */
typedef struct {
    char *data; /* of the first of them */
    tw_range pixels[TW_WINDOW_AXES];
    int64_t strides[TW_WINDOW_AXES]; /* in bytes */
} volume;

/* One thread, and where it is in the loops above. */
typedef struct {
    const stencil_kernel *kernel;
    const tw_problem *problem;
    const tw_value *buffers;
    char *scratch;
    box box;
    volume input;
    tw_stencil stencil;
    tw_interpreter interpreter;
} walker;

/* The view */

/* Integers are summed as f32, so an epilogue that only casts them to f32 can have the sums as they are. */
static void keep_sums_as_floats(tw_stencil_view *view) {
    tw_node *end = view->nodes + view->problem.node_count;
    for (const tw_node *node = view->nodes; node < end; node++)
        for (int i = 0; i < tw_ops[node->op].arity; i++)
            if (view->nodes[node->args[i]].op == TW_OP_PRODUCT &&
                (node->op != TW_OP_CAST || node->type != TW_F32))
                return;
    for (tw_node *node = view->nodes; node < end; node++)
        if (node->op == TW_OP_PRODUCT)
            node->type = TW_F32;
    view->problem.products[0].a.decode = TW_DEQUANTISED;
    view->problem.products[0].a.type = TW_F32;
}

static void swap_groups_and_columns(const tw_problem *p, tw_stencil_view *view) {
    const int groups = p->rank - 3, columns = p->rank - 1;
    view->problem.extents[groups] = p->extents[columns];
    view->problem.extents[columns] = p->extents[groups];
    for (int t = 0; t < p->tensor_count; t++) {
        view->tensors[t].strides[groups] = p->tensors[t].strides[columns];
        view->tensors[t].strides[columns] = p->tensors[t].strides[groups];
    }
}

static void join_groups_and_columns(const tw_problem *p, tw_stencil_view *view) {
    const int groups = p->rank - 3, columns = p->rank - 1;
    view->problem.extents[groups] = 1;
    view->problem.extents[columns] *= p->extents[groups];
    for (int t = 0; t < p->tensor_count; t++)
        view->tensors[t].strides[groups] = 0;
    view->tensors[p->products[0].a.tensor].strides[columns] = p->products[0].a.depth_stride;
}

void tw_view_as_stencil(const tw_problem *p, tw_stencil_view *view) {
    view->problem = *p;
    view->problem.tensors = memcpy(view->tensors, p->tensors, (size_t)p->tensor_count * sizeof *p->tensors);
    view->problem.nodes = memcpy(view->nodes, p->nodes, (size_t)p->node_count * sizeof *p->nodes);
    if (p->window.channels == 1)
        swap_groups_and_columns(p, view);
    else
        join_groups_and_columns(p, view);
    if (tw_sum_type(p) == TW_I32)
        keep_sums_as_floats(view);
}

bool tw_is_staged(const tw_problem *p) {
    const int input = p->products[0].a.tensor;
    return p->tensors[input].type != TW_F32 || tw_column_stride(p, input) != 1;
}

/* The input */

static int64_t reach_of(const tw_window_axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

int64_t tw_pixels_read(const tw_problem *p, const tw_boxes *boxes) {
    const int64_t outputs[] = { 1, boxes->lines, boxes->width };
    int64_t pixels = 1;
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++)
        pixels *= tw_min(p->window.axes[axis].input, reach_of(&p->window.axes[axis], outputs[axis]));
    return pixels;
}

static char *start_of(const walker *w, int tensor) {
    const tw_problem *p = w->problem;
    const int64_t offset =
        tw_batch_offset(p, tensor, w->box.batch) + w->box.channels.first * tw_column_stride(p, tensor);
    return tw_address(&p->tensors[tensor], w->buffers) + offset * tw_type_size(p->tensors[tensor].type);
}

/* What the box reads, where it is. */
static volume find_input(const walker *w) {
    const tw_window *window = &w->problem->window;
    const int input = w->problem->products[0].a.tensor;
    const int64_t size = tw_type_size(w->problem->tensors[input].type);
    volume v = { start_of(w, input) + w->box.image * window->image_stride * size };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &window->axes[axis];
        const int64_t start = w->box.outputs[axis].first * at->stride - at->padding, first = tw_max(start, 0);
        const int64_t end = tw_min(start + reach_of(at, w->box.outputs[axis].count), at->input);
        v.pixels[axis] = (tw_range){ first, tw_max(end - first, 0) };
        v.strides[axis] = at->input_stride * size;
        v.data += end > first ? first * v.strides[axis] : 0;
    }
    return v;
}

/* Lines that run on evenly are copied together, since a short one is too little to transpose. */
static volume stage(const walker *w, volume from) {
    const int input = w->problem->products[0].a.tensor;
    const tw_type type = w->problem->tensors[input].type;
    const int64_t channel_stride = tw_column_stride(w->problem, input) * tw_type_size(type);
    const int64_t height = from.pixels[HEIGHT].count, width = from.pixels[WIDTH].count;
    const int64_t together = from.strides[HEIGHT] == width * from.strides[WIDTH] ? height : 1;
    volume to = from;
    to.data = w->scratch + w->kernel->scratch.stage;
    to.strides[WIDTH] = w->kernel->boxes.channels * (int64_t)sizeof(float);
    to.strides[HEIGHT] = width * to.strides[WIDTH];
    to.strides[DEPTH] = height * to.strides[HEIGHT];
    for (int64_t z = 0; z < from.pixels[DEPTH].count && width > 0; z++)
        for (int64_t y = 0; y < height; y += together) {
            const tw_block stored = { from.data + z * from.strides[DEPTH] + y * from.strides[HEIGHT],
                                      from.strides[WIDTH], channel_stride };
            const tw_block staged = { to.data + z * to.strides[DEPTH] + y * to.strides[HEIGHT],
                                      to.strides[WIDTH], sizeof(float) };
            tw_convert(w->kernel->isa->loops, (tw_elements){ stored, type }, (tw_elements){ staged, TW_F32 },
                       together * width, w->box.channels.count);
        }
    return to;
}

/* The addresses */

/* Whether the taps of a row share one list. If not, the kernel takes each tap for a row of its own. */
static bool taps_overlap(const tw_window_axis *axis) {
    return axis->dilation == 1 && axis->stride < axis->taps;
}

/* The filter's shape, as the kernel sees it. */
static tw_stencil stencil_for(const tw_problem *p, const tw_boxes *boxes) {
    const tw_window_axis *along = &p->window.axes[WIDTH];
    const int64_t taps = taps_overlap(along) ? along->taps : 1,
                  stride = taps_overlap(along) ? along->stride : 1;
    return (tw_stencil){ .rows = p->depth / p->window.channels / taps,
                         .span = (tw_min(boxes->pixels, boxes->width) - 1) * stride + taps,
                         .taps = taps,
                         .stride = stride,
                         .group = p->window.channels,
                         .tap_stride = tw_tap_stride(p) * (int64_t)sizeof(float),
                         .gives_integers = tw_sum_type(p) == TW_I32 };
}

/* Where a tap of an output is, from the volume's first pixel. */
static int64_t place_of(const walker *w, int axis, int64_t output, int64_t tap) {
    const tw_window_axis *at = &w->problem->window.axes[axis];
    return output * at->stride - at->padding + tap * at->dilation - w->input.pixels[axis].first;
}

static bool is_inside(const volume *v, int axis, int64_t place) {
    return place >= 0 && place < v->pixels[axis].count;
}

/* Lists `count` pixels of line (z, y), from x on and `step` apart. */
static void list_line(const walker *w, int64_t z, int64_t y, int64_t x, int64_t step, int64_t count,
                      const char **list) {
    const volume *v = &w->input;
    const char *zeros = w->scratch + w->kernel->scratch.zeros;
    const int64_t width = is_inside(v, DEPTH, z) && is_inside(v, HEIGHT, y) ? v->pixels[WIDTH].count : 0;
    int64_t first = 0;
    while (count > 0 && x + (count - 1) * step >= width)
        list[--count] = zeros;
    while (first < count && x + first * step < 0)
        list[first++] = zeros;
    if (first == count)
        return;
    const char *start =
        v->data + z * v->strides[DEPTH] + y * v->strides[HEIGHT] + (x + first * step) * v->strides[WIDTH];
    const int64_t distance = step * v->strides[WIDTH];
    for (int64_t i = 0; i < count - first; i++)
        list[first + i] = start + i * distance;
}

static void list_inputs(const walker *w, int64_t line, tw_range run) {
    const tw_window_axis *axes = w->problem->window.axes;
    const tw_stencil *s = &w->stencil;
    const int64_t step = s->taps > 1 ? 1 : axes[WIDTH].stride, count = (run.count - 1) * s->stride + s->taps;
    const char **list = s->inputs;
    for (int64_t i = 0; i < axes[DEPTH].taps; i++)
        for (int64_t j = 0; j < axes[HEIGHT].taps; j++)
            for (int64_t k = 0; k < axes[WIDTH].taps; k += s->taps, list += s->span)
                list_line(w, place_of(w, DEPTH, w->box.outputs[DEPTH].first, i), place_of(w, HEIGHT, line, j),
                          place_of(w, WIDTH, run.first, k), step, count, list);
}

/* The loops */

/* Gives the number of the epilogue's instructions that the kernel will do. It works in whole vectors, so it
 * may touch tensors only if the box is made of those. */
static int aim_finish(walker *w) {
    const tw_fold *fold = &w->kernel->fold;
    tw_finish *finish = &w->stencil.finish;
    const int folded = w->box.channels.count % w->kernel->isa->lanes == 0 ? fold->instruction_count : 0;
    if (folded)
        tw_aim_finish(finish, fold, &w->interpreter);
    else
        *finish = (tw_finish){ .out = { w->scratch, w->kernel->boxes.channels * (int64_t)sizeof(float) } };
    return folded;
}

static void compute_block(walker *w, tw_range lines, tw_range run) {
    const tw_window_axis *axes = w->problem->window.axes;
    const int64_t plane = w->box.image * axes[DEPTH].output + w->box.outputs[DEPTH].first;
    const int64_t row = (plane * axes[HEIGHT].output + lines.first) * axes[WIDTH].output + run.first;
    tw_interpreter_enter_block(&w->interpreter, row, w->box.channels.first);
    const int folded = aim_finish(w);
    w->stencil.pixels = run.count;
    for (int64_t line = lines.first; line < tw_end_of(lines); line++) {
        if (line > lines.first)
            tw_move_finish_down(&w->stencil.finish, run.count);
        list_inputs(w, line, run);
        w->kernel->isa->loops->depthwise(&w->stencil);
    }
    tw_interpret(&w->interpreter, folded, (tw_block_size){ lines.count * run.count, w->box.channels.count });
}

static void compute_box(walker *w) {
    const tw_problem *p = w->problem;
    const int64_t pixels = w->kernel->boxes.pixels;
    tw_interpreter_enter_batch(&w->interpreter, w->box.batch);
    w->input = tw_is_staged(p) ? stage(w, find_input(w)) : find_input(w);
    w->stencil.filter = start_of(w, p->products[0].b.tensor);
    w->stencil.ahead = PIXELS_AHEAD * w->stencil.stride * w->input.strides[WIDTH];
    w->stencil.first_new_row =
        tw_is_staged(p) ? w->stencil.rows : tw_max(0, w->stencil.rows - p->window.axes[HEIGHT].stride);
    w->stencil.channels = w->box.channels.count;
    TW_FOR_EACH_PART(lines, w->box.outputs[HEIGHT], tw_max(1, pixels / p->window.axes[WIDTH].output)) {
        TW_FOR_EACH_PART(run, w->box.outputs[WIDTH], pixels) { compute_block(w, lines, run); }
    }
}

/* Takes the last digit off a task's number. */
static tw_range take_part(int64_t *task, int64_t whole, int64_t size) {
    const int64_t parts = tw_ceil_div(whole, size), part = *task % parts;
    *task /= parts;
    return tw_range_from(part * size, size, whole);
}

static box find_box(const tw_problem *p, const tw_boxes *boxes, int64_t task) {
    box b;
    b.outputs[WIDTH] = take_part(&task, p->window.axes[WIDTH].output, boxes->width);
    b.outputs[HEIGHT] = take_part(&task, p->window.axes[HEIGHT].output, boxes->lines);
    b.outputs[DEPTH] = take_part(&task, p->window.axes[DEPTH].output, 1);
    b.channels = take_part(&task, tw_columns(p), boxes->channels);
    b.image = take_part(&task, tw_rows(p) / tw_window_pixels(&p->window), 1).first;
    b.batch = task;
    return b;
}

static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const stencil_kernel *self = (const stencil_kernel *)kernel;
    walker w; /* not zeroed: its interpreter is large */
    w.kernel = self;
    w.problem = self->base.epilogue.problem;
    w.buffers = buffers;
    w.scratch = scratch;
    w.stencil = stencil_for(w.problem, &self->boxes);
    w.stencil.inputs = (const char **)(w.scratch + self->scratch.addresses);
    memset(w.scratch + self->scratch.zeros, 0, (size_t)self->boxes.channels * sizeof(float));
    tw_interpreter_start(&w.interpreter, &self->base.epilogue, buffers, w.scratch + self->scratch.epilogue);
    w.interpreter.origins[TW_AT_SUMS] = scratch;
    for (int64_t task; tw_take_task(share, &task);) {
        w.box = find_box(w.problem, &self->boxes, task);
        compute_box(&w);
    }
}

/* The kernel */

static scratch_layout lay_out_scratch(const tw_problem *p, const tw_boxes *boxes) {
    const tw_stencil s = stencil_for(p, boxes);
    const int64_t pixel_bytes = boxes->channels * (int64_t)sizeof(float);
    scratch_layout at = { .zeros = boxes->pixels * pixel_bytes };
    at.addresses = at.zeros + pixel_bytes;
    at.stage = at.addresses + tw_round_up(s.rows * s.span * (int64_t)sizeof *s.inputs, TW_CACHE_LINE);
    at.epilogue = at.stage + (tw_is_staged(p) ? tw_pixels_read(p, boxes) * pixel_bytes : 0);
    return at;
}

static tw_block_size block_of(const tw_boxes *boxes) {
    return (tw_block_size){ boxes->pixels, boxes->channels };
}

tw_team tw_stencil_team(const tw_problem *p, const tw_boxes *boxes) {
    const int64_t height = p->window.axes[HEIGHT].output, width = p->window.axes[WIDTH].output;
    const int64_t planes = tw_batches(p) * tw_rows(p) / (height * width);
    const int64_t tasks = planes * tw_ceil_div(tw_columns(p), boxes->channels) *
                          tw_ceil_div(height, boxes->lines) * tw_ceil_div(width, boxes->width);
    return (tw_team){ work, boxes->threads, tasks,
                      (size_t)lay_out_scratch(p, boxes).epilogue +
                          tw_epilogue_scratch_bytes(p, block_of(boxes)) };
}

tw_status tw_stencil_bind(const tw_problem *p, const tw_isa *isa, const tw_boxes *boxes, tw_kernel **kernel) {
    const stencil_kernel draft = { .base.team = tw_stencil_team(p, boxes),
                                   .isa = isa,
                                   .boxes = *boxes,
                                   .scratch = lay_out_scratch(p, boxes) };
    TW_TRY(tw_make_team_kernel(&draft.base, sizeof draft, p, isa->loops, block_of(boxes), kernel));
    stencil_kernel *self = (stencil_kernel *)*kernel;
    self->fold = tw_find_fold(&self->base.epilogue, isa->loops);
    return TW_OK;
}
