/* The child's problem is a copy of B, with the depth as its rows. It keeps B's operand, to read it by, and
 * its literals give the layout. */
#include "backends/cpu/prepack.h"

#include <stdlib.h>

#include "backends/cpu/share.h"
#include "backends/cpu/target.h"

enum { THREADS };
enum { PACKED, STORED, MOST_TENSORS = STORED + 3 };
enum { LOAD, FORM, WIDTH, GROUP_TERMS, HAS_ZEROS, DECODING, STORE }; /* the nodes */

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_problem *problem;
    const tw_loops *loops;
} pack_kernel;

static int64_t literal(const tw_problem *p, int node) { return p->nodes[node].literal.integer; }

/* A task is one group of columns of one batch. */
static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const pack_kernel *self = (const pack_kernel *)kernel;
    const tw_problem *p = self->problem;
    const tw_panels panels = { (tw_form)literal(p, FORM), literal(p, WIDTH), literal(p, GROUP_TERMS),
                               literal(p, HAS_ZEROS) };
    const int64_t groups = tw_ceil_div(tw_columns(p), TW_GROUP_COLUMNS);
    for (int64_t task; tw_take_task(share, &task);) {
        const tw_range lines =
            tw_range_from(task % groups * TW_GROUP_COLUMNS, TW_GROUP_COLUMNS, tw_columns(p));
        tw_source source;
        tw_open_source(&source, p, &p->products[0].b, p->rank - 1, buffers, task / groups);
        char *matrix = tw_address(&p->tensors[PACKED], buffers) + tw_batch_offset(p, PACKED, task / groups);
        tw_pack_panels(self->loops, &source, (tw_region){ lines, { 0, tw_rows(p) } }, &panels,
                       matrix + lines.first / panels.width * tw_panel_bytes(&panels, tw_rows(p)));
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    tw_team_run(&((const pack_kernel *)kernel)->team, kernel, buffers, context);
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((pack_kernel *)kernel)->problem);
    free(kernel);
}

static tw_team team_for(const tw_problem *p, int threads) {
    return (tw_team){ work, threads, tw_batches(p) * tw_ceil_div(tw_columns(p), TW_GROUP_COLUMNS) };
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    const double bytes = tw_problem_bytes(p);
    const int threads = tw_worthwhile_threads(bytes / tw_bytes_per_second(target, 1, bytes), target);
    const tw_team team = team_for(p, threads);
    const tw_cost cost = { tw_launch_seconds(threads),
                           .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) };
    tw_offer(offers, &(tw_candidate){ p,
                                      { [THREADS] = threads },
                                      .workspace_bytes = tw_team_workspace_bytes(&team),
                                      .cost = cost });
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    pack_kernel *self = malloc(sizeof *self);
    tw_problem *problem = tw_problem_clone(candidate->problem);
    if (!self || !problem) {
        free(self);
        free(problem);
        return TW_OUT_OF_MEMORY();
    }
    const tw_team team = team_for(problem, candidate->knobs[THREADS]);
    *self = (pack_kernel){ { run, free_kernel }, team, problem, tw_isa_of(target)->loops };
    *kernel = &self->kernel;
    return TW_OK;
}

static const tw_solver pack_solver = {
    .name = "cpu.pack",
    .file = "src/backends/cpu/prepack.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads" },
    .propose = propose,
    .bind = bind,
};

/* The child */

static bool is_constant(const tw_problem *p, int tensor) {
    return tensor < 0 || p->tensors[tensor].role == TW_CONSTANT;
}

bool tw_is_prepacked(const tw_problem *p, const tw_operand *b, tw_form form) {
    const tw_lanes lanes = tw_forms[form].lanes;
    const bool is_broadcast = !tw_filter_run(p, b).stride || !tw_column_stride(p, b->tensor);
    if (!is_constant(p, b->tensor) || is_broadcast || lanes == TW_DOTS)
        return false;
    return b->decode != TW_DEQUANTISED ||
           (lanes == TW_QUANTISED && is_constant(p, b->scale.tensor) && is_constant(p, b->zero.tensor));
}

static int copy_tensor(const tw_problem *p, int tensor, tw_problem *copy, tw_tensor_info *tensors) {
    if (tensor < 0)
        return tensor;
    tensors[copy->tensor_count] = p->tensors[tensor];
    return copy->tensor_count++;
}

/* Drops the batch axes along which nothing varies, and gives the packed tensor its strides in the others. */
static int64_t lay_out_batches(const tw_problem *p, tw_problem *copy, tw_tensor_info *tensors, int64_t bytes,
                               tw_tensor_info *packed) {
    int axes[TW_MAX_RANK];
    for (int axis = 0; axis < p->rank; axis++) {
        bool varies = axis >= p->rank - 2;
        for (int t = STORED; t < copy->tensor_count; t++)
            varies |= tensors[t].strides[axis] != 0;
        for (int t = STORED; varies && t < copy->tensor_count; t++)
            tensors[t].strides[copy->rank] = tensors[t].strides[axis];
        axes[copy->rank] = axis;
        copy->extents[copy->rank] = p->extents[axis];
        copy->rank += varies;
    }
    for (int axis = copy->rank - 3; axis >= 0; bytes *= copy->extents[axis--]) {
        tensors[PACKED].strides[axis] = bytes;
        packed->strides[axes[axis]] = bytes / tw_type_size(packed->type);
    }
    return bytes;
}

/* Children are told apart by their nodes and tensors, so one literal stands for all that the operand adds. */
static int64_t name_decoding(const tw_operand *b, const tw_window *window) {
    const tw_blockwise *scale = &b->scale, *zero = &b->zero;
    const int64_t fields[] = { b->depth_stride, b->decode,    b->nibbles.axis, b->nibbles.are_signed,
                               scale->tensor,   scale->lines, scale->terms,    scale->depth_stride,
                               zero->tensor,    zero->lines,  zero->terms,     zero->depth_stride };
    tw_digest digest = { 0 };
    tw_digest_add(&digest, fields, sizeof fields);
    tw_digest_add(&digest, (double[]){ scale->literal, zero->literal }, 2 * sizeof(double));
    for (const tw_window_axis *at = window->axes; at < window->axes + TW_WINDOW_AXES; at++)
        tw_digest_add(&digest, (int64_t[]){ at->taps, at->filter_stride }, 2 * sizeof(int64_t));
    return (int64_t)digest.low;
}

static tw_node literal_node(int64_t value) {
    return (tw_node){ TW_OP_LITERAL, TW_I64, .literal.integer = value };
}

tw_child tw_prepack(const tw_problem *p, const tw_operand *b, const tw_panels *panels, tw_offers *offers,
                    tw_tensor_info *packed) {
    const tw_tensor_info *stored = &p->tensors[b->tensor];
    tw_tensor_info tensors[MOST_TENSORS] = { [PACKED] = { TW_VARIABLE, TW_U8,
                                                          .alignment = stored->alignment } };
    tw_problem copy = { .depth = p->depth,
                        .tensor_count = STORED,
                        .node_count = STORE + 1,
                        .products[0].b = *b,
                        .window = p->window };
    tw_operand *operand = &copy.products[0].b;
    operand->tensor = copy_tensor(p, b->tensor, &copy, tensors);
    if (b->decode == TW_DEQUANTISED) {
        operand->scale.tensor = copy_tensor(p, b->scale.tensor, &copy, tensors);
        operand->zero.tensor = copy_tensor(p, b->zero.tensor, &copy, tensors);
    }
    *packed = (tw_tensor_info){ TW_CONSTANT, stored->type, .alignment = stored->alignment };
    packed->strides[p->rank - 1] = 1;
    const int64_t matrix_bytes = tw_ceil_div(tw_columns(p), panels->width) * tw_panel_bytes(panels, p->depth);
    const int64_t bytes = lay_out_batches(p, &copy, tensors, matrix_bytes, packed);
    packed->buffer = tensors[PACKED].buffer = tw_offers_buffer(offers, (size_t)bytes);
    copy.extents[copy.rank - 2] = p->depth;
    tensors[STORED].strides[copy.rank - 2] = b->depth_stride;

    const tw_node nodes[] = { [LOAD] = { TW_OP_LOAD, stored->type, .index = STORED },
                              [FORM] = literal_node(panels->form),
                              [WIDTH] = literal_node(panels->width),
                              [GROUP_TERMS] = literal_node(panels->group_terms),
                              [HAS_ZEROS] = literal_node(panels->has_zeros),
                              [DECODING] = literal_node(name_decoding(operand, &p->window)),
                              [STORE] = { TW_OP_STORE, TW_U8, .index = PACKED } };
    copy.tensors = tw_offers_keep(offers, tensors, sizeof tensors);
    copy.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    return (tw_child){ tw_offers_keep(offers, &copy, sizeof copy), &pack_solver };
}
