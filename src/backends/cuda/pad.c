#include "backends/cuda/pad.h"

#include "backends/cuda/kernels/arguments.cuh"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

enum { THREADS = 256, TRANSPOSING_ROWS = 16 };
enum { PADDED, SOURCE };                                               /* the child's tensors */
enum { LOAD, GEOMETRY, PADDED_CHANNELS, IMAGES, OUTER_STRIDE, STORE }; /* and its nodes */

int64_t tw_padded_pixels(const tw_padding *padding) {
    return padding->outer_count * padding->images * tw_window_pixels(&padding->window);
}

bool tw_can_pad(const tw_padding *padding) {
    return tw_padded_pixels(padding) + TRANSPOSING_ROWS <
           INT32_MAX / (padding->window.groups * padding->padded_channels);
}

static int64_t literal(const tw_problem *p, int node) { return p->nodes[node].literal.integer; }
static int element_bytes(const tw_problem *p) { return tw_type_size(p->tensors[SOURCE].type); }
static int64_t unit_of(const tw_problem *p) {
    const int64_t channels = literal(p, PADDED_CHANNELS);
    return tw_min(channels & -channels, 16 / element_bytes(p));
}
static int64_t rows_of(const tw_problem *p) {
    return tw_abs(tw_column_stride(p, SOURCE)) > 1 ? TRANSPOSING_ROWS : 1;
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double bytes = 2.0 * (double)tw_result_elements(p) * element_bytes(p);
    const tw_cost cost = { TW_CUDA_LAUNCH_S,
                           .memory_s = bytes / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s) };
    tw_offer(offers, &(tw_candidate){ p, .cost = cost });
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    tw_render_head(source, "tw_pad", p, target);
    tw_text_printf(source, "#define ELEMENT u%d\n", 8 * element_bytes(p));
    tw_define_integer(source, "THREADS", THREADS);
    tw_define_integer(source, "UNIT", unit_of(p));
    tw_define_integer(source, "ROWS", rows_of(p));
    tw_text_put(source, "#include \"pad.cuh\"\n");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_window *window = &p->window;
    tw_pad_argument from = { .image_stride = window->image_stride,
                             .outer_stride = literal(p, OUTER_STRIDE),
                             .padding = (unsigned)window->axes[TW_WINDOW_AXES - 1].padding,
                             .images = (unsigned)literal(p, IMAGES),
                             .channels = (unsigned)window->channels,
                             .padded_channels = (unsigned)literal(p, PADDED_CHANNELS) };
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &window->axes[TW_WINDOW_AXES - 1 - axis];
        from.strides[axis] = at->input_stride;
        from.inputs[axis] = (unsigned)at->input;
        from.outputs[axis] = (unsigned)at->output;
    }
    const int64_t threads = tw_round_up(tw_rows(p), rows_of(p)) * tw_columns(p) / unit_of(p);
    const tw_strided_launch launch = { "tw_pad",
                                       { .blocks = (unsigned)tw_ceil_div(threads, THREADS),
                                         .threads = THREADS },
                                       &from,
                                       sizeof from };
    return tw_bind_strided(p, launch, binary, device, kernel);
}

static const tw_solver pad_solver = {
    .name = "cuda.pad",
    .file = "src/backends/cuda/pad.c",
    .device = TW_CUDA,
    .propose = propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};

static tw_node literal_node(int64_t value) {
    return (tw_node){ TW_OP_LITERAL, TW_I64, .literal.integer = value };
}

/* Children are told apart by their nodes and tensors, so one literal stands for the window. */
tw_tensor_info tw_pad(tw_candidate *candidate, const tw_padding *padding, tw_offers *offers) {
    const tw_tensor_info *source = &padding->tensor;
    const int64_t pixels = tw_padded_pixels(padding),
                  width = padding->window.groups * padding->padded_channels;
    const int buffer = tw_offers_buffer(offers, (size_t)(pixels * width * tw_type_size(source->type)));
    const tw_tensor_info tensors[] = {
        [PADDED] = { source->role, source->type, buffer, 16, .strides = { width, 1 } },
        [SOURCE] = { source->role,
                     source->type,
                     source->buffer,
                     source->alignment,
                     source->offset,
                     { 0, padding->channel_stride } },
    };
    tw_digest geometry = { 0 };
    tw_digest_add(&geometry, &padding->window, sizeof padding->window);
    const tw_node nodes[] = { [LOAD] = { TW_OP_LOAD, source->type, .index = SOURCE },
                              [GEOMETRY] = literal_node((int64_t)geometry.low),
                              [PADDED_CHANNELS] = literal_node(padding->padded_channels),
                              [IMAGES] = literal_node(padding->images),
                              [OUTER_STRIDE] = literal_node(padding->outer_stride),
                              [STORE] = { TW_OP_STORE, source->type, .index = PADDED } };
    const tw_problem copy = { 2,
                              { pixels, width },
                              .tensor_count = TW_COUNT(tensors),
                              .node_count = TW_COUNT(nodes),
                              .window = padding->window,
                              .tensors = tw_offers_keep(offers, tensors, sizeof tensors),
                              .nodes = tw_offers_keep(offers, nodes, sizeof nodes) };
    candidate->children[candidate->child_count++] =
        (tw_child){ tw_offers_keep(offers, &copy, sizeof copy), &pad_solver };
    return (tw_tensor_info){ source->role, source->type, buffer, 16 };
}
