/* What cuda.cudnn takes, and a roofline for it. The library is not asked, so that planning needs none. */
#include <math.h>
#include <string.h>

#include "backends/cuda/cudnn.h"
#include "backends/cuda/elementwise.h"
#include "backends/cuda/solvers.h"

enum { LEAST_WORKSPACE_BYTES = 16 << 20, TILE = 64, FULL_ALIGNMENT = 16 };

/* Shares of the peak. They lean low, so that a tie goes to a kernel whose epilogue is free. */
#define TENSOR_CORE_EFFICIENCY 0.35
#define PLAIN_EFFICIENCY 0.4   /* of the ordinary cores, with channels first */
#define UNTILED_EFFICIENCY 0.2 /* of those with channels last, or where a tile would be mostly padding */
#define UNHIDDEN_SHARE 0.3     /* of the shorter of math and memory */
#define START_S 3e-6           /* a kernel's own, beyond the launch */
#define TERM_LATENCY_S 2e-9

static tw_type operand_type(const tw_problem *p) { return p->tensors[p->products[0].a.tensor].type; }

/* What it takes */

static bool takes_types(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    const tw_type type = operand_type(p);
    if (!tw_is_float(type) || tw_is_fp8(type))
        return tw_object(offers, "takes f64, f32, f16 and bf16, and not %s", tw_type_name(type));
    if (type == TW_BF16 && target->architecture < 80)
        return tw_object(offers, "needs sm_80 for bf16");
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE && type != tw_sum_type(p) && node->type != type &&
            tw_type_size(node->type) > 1)
            return tw_object(offers, "rounds its product to %s, which an output of %s does not allow",
                             tw_type_name(type), tw_type_name(node->type));
    return true;
}

static int64_t element_count(tw_operand_layout layout) {
    int64_t elements = 1;
    for (int axis = 0; axis < TW_OPERAND_RANK; axis++)
        elements *= layout.sizes[axis];
    return elements;
}

/* Some of its kernels index with 32 bits. */
static bool takes_sizes(const tw_layer *layer, tw_offers *offers) {
    const tw_problem *view = &layer->view;
    if (!tw_is_dense_in(tw_input_layout(layer), tw_order_of_format(true)) &&
        !tw_is_dense_in(tw_input_layout(layer), tw_order_of_format(false)))
        return tw_object(offers, "needs a dense input, with its channels first or last");
    const int64_t inputs = element_count(tw_input_layout(layer));
    int64_t most = tw_max(tw_max(inputs, tw_result_elements(view)), element_count(tw_filter_layout(layer)));
    for (const tw_window_axis *at = view->window.axes; at < view->window.axes + TW_WINDOW_AXES; at++)
        most = tw_max(tw_max(most, at->padding), tw_max(at->stride, at->dilation));
    if (inputs == 0 || most > INT32_MAX)
        return tw_object(offers, "takes tensors that are not empty, and under 2^31 elements");
    if (view->tensor_count == TW_MAX_TENSORS)
        return tw_object(offers, "has no tensor left for the product");
    return true;
}

/* An input with one channel or one pixel is in both formats, and then the output decides. */
static bool is_channels_last(const tw_layer *layer) {
    const int output = layer->view.nodes[layer->view.node_count - 1].index;
    return !tw_is_dense_in(tw_input_layout(layer), tw_order_of_format(false)) ||
           (tw_is_dense_in(tw_input_layout(layer), tw_order_of_format(true)) &&
            tw_is_dense_in(tw_output_layout(layer, output), tw_order_of_format(true)));
}

static bool can_write_output(const tw_layer *layer, const int *order) {
    const tw_problem *view = &layer->view;
    const tw_node *store = &view->nodes[view->node_count - 1];
    return view->node_count == 2 && store->type == operand_type(view) &&
           layer->tensors[store->index].alignment >= FULL_ALIGNMENT &&
           tw_is_dense_in(tw_output_layout(layer, store->index), order);
}

/* The problem gets one more tensor, for the library to write. */
static void add_product_tensor(tw_candidate *candidate, tw_offers *offers) {
    tw_problem p = *candidate->problem;
    tw_tensor_info tensors[TW_MAX_TENSORS];
    const size_t bytes = (size_t)(tw_result_elements(&p) * tw_type_size(operand_type(&p)));
    memcpy(tensors, p.tensors, (size_t)p.tensor_count * sizeof *tensors);
    tensors[p.tensor_count++] =
        (tw_tensor_info){ TW_VARIABLE, operand_type(&p), tw_offers_buffer(offers, bytes), FULL_ALIGNMENT };
    p.tensors = tw_offers_keep(offers, tensors, (size_t)p.tensor_count * sizeof *tensors);
    candidate->problem = tw_offers_keep(offers, &p, sizeof p);
}

/* The estimate */

static bool uses_tensor_cores(const tw_problem *p, const tw_target *target) {
    const tw_type type = operand_type(p);
    return tw_type_size(type) == 2 ||
           (type == TW_F32 && p->math != TW_MATH_EXACT && target->architecture >= 80);
}

/* Tensor cores want channels last, in whole packets. For any other input the library makes copies. */
static bool makes_copies(const tw_problem *p, const tw_target *target, bool channels_last) {
    const int64_t channels = p->window.groups * (p->window.channels | tw_columns(p));
    return uses_tensor_cores(p, target) &&
           (!channels_last || channels * tw_type_size(operand_type(p)) % FULL_ALIGNMENT != 0);
}

static double peak_flops(const tw_problem *p, const tw_target *target) {
    return uses_tensor_cores(p, target) ? target->peak_flops[TW_F16] * 2 / tw_type_size(operand_type(p))
                                        : target->peak_flops[tw_wide(operand_type(p))];
}

static double math_seconds(const tw_problem *p, const tw_target *target, bool channels_last) {
    const tw_type type = operand_type(p);
    const bool on_tensor_cores = uses_tensor_cores(p, target);
    const double plain_rate = target->peak_flops[tw_wide(type)];
    const double rate = (on_tensor_cores ? TENSOR_CORE_EFFICIENCY : PLAIN_EFFICIENCY) * peak_flops(p, target);
    const int64_t tiles = tw_batches(p) * tw_ceil_div(tw_rows(p), TILE) * tw_ceil_div(tw_columns(p), TILE);
    const int64_t terms =
        p->depth / p->window.channels * tw_round_up(p->window.channels, on_tensor_cores ? 16 : 4);
    const double tiled_s = 2.0 * TILE * TILE * (double)tw_max(tiles, target->cores) * (double)terms / rate;
    const double untiled_s = tw_problem_flops(p) / (UNTILED_EFFICIENCY * plain_rate);
    return channels_last && !on_tensor_cores ? untiled_s : fmin(tiled_s, untiled_s);
}

static tw_cost estimate(const tw_problem *p, const tw_target *target, bool channels_last, bool has_epilogue) {
    const tw_cost pass = tw_elementwise_cost(p, target);
    const double math_s = math_seconds(p, target, channels_last),
                 unhidden_s = UNHIDDEN_SHARE * fmin(math_s, pass.memory_s);
    const double copies_s = makes_copies(p, target, channels_last) ? 2 * tw_cost_seconds(&pass) : 0;
    return (tw_cost){ .launch_s = TW_CUDA_LAUNCH_S + START_S + TERM_LATENCY_S * (double)p->depth,
                      .math_s = math_s + unhidden_s + copies_s,
                      .memory_s = pass.memory_s + unhidden_s + copies_s,
                      .epilogue_s = has_epilogue ? tw_cost_seconds(&pass) : 0 };
}

/* What an engine needs is not known while planning. Those that need more than this are passed over. */
static size_t workspace_bytes(const tw_layer *layer, const tw_target *target, bool channels_last) {
    const tw_problem *view = &layer->view;
    const int64_t channels = view->window.groups * view->window.channels;
    const int64_t padded = element_count(tw_input_layout(layer)) / channels * tw_round_up(channels, 8);
    const int64_t copied = padded + tw_result_elements(view) + element_count(tw_filter_layout(layer));
    return LEAST_WORKSPACE_BYTES + (makes_copies(view, target, channels_last)
                                        ? (size_t)(copied * tw_type_size(operand_type(view)))
                                        : 0);
}

/* The choices share one estimate, so the first wins until tuning has measured the others. */
void tw_cudnn_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                      tw_offers *offers) {
    if (!tw_require_convolution(p, offers) || !takes_types(p, target, offers))
        return;
    tw_layer layer;
    tw_view_as_layer(p, &layer);
    if (!takes_sizes(&layer, offers))
        return;
    const bool channels_last = is_channels_last(&layer);
    const int *order = tw_order_of_format(channels_last);
    const bool has_epilogue = !can_write_output(&layer, order);
    tw_candidate candidate = { p,
                               { [TW_CUDNN_CHANNELS_LAST] = channels_last },
                               .workspace_bytes = workspace_bytes(&layer, target, channels_last),
                               .cost = estimate(p, target, channels_last, has_epilogue) };
    if (!tw_is_measured(target) && p->window.groups == 1 && !makes_copies(p, target, channels_last))
        tw_give_benefit_of_doubt(&candidate, target, peak_flops(p, target));
    if (!tw_is_dense_in(tw_filter_layout(&layer), order) || layer.filter->alignment < FULL_ALIGNMENT)
        tw_copy_filter(&candidate, operand_type(p), order, offers);
    if (has_epilogue)
        add_product_tensor(&candidate, offers);
    for (; candidate.knobs[TW_CUDNN_CHOICE] < TW_CUDNN_CHOICES; candidate.knobs[TW_CUDNN_CHOICE]++)
        tw_offer(offers, &candidate);
}
