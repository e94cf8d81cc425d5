/* cuda.split: a small result with a long sum. A child computes parts of the depth as the batches of one
 * product, and this kernel adds them in order and runs the epilogue. No block ever waits for another. */
#include <string.h>

#include "backends/cuda/elementwise.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"
#include "backends/cuda/tma.h"

enum { PARTS };
enum { LEAST_DEPTH = 256, WIDTH = 4, PADDING = 16, PARTS_AT_ONCE = 16 };

#define STORE_S 1.5e-6 /* until the child's sums can be read */
#define READ_S 0.6e-6  /* for the parts that a thread reads at once */

/* The areas of the tiles that the child is likely to take. */
static const struct {
    int rows, columns;
} tiles[] = { { 128, 128 }, { 64, 128 }, { 64, 64 } };

/* A part starts on a line of L2, if its operand's rows do. */
static int64_t granule(const tw_problem *p) {
    return TW_TMA_LINE_BYTES / tw_type_size(p->tensors[p->products[0].a.tensor].type);
}

static int64_t parts_to_fill(const tw_problem *p, const tw_target *target, int tile) {
    const int64_t count = tw_batches(p) * tw_ceil_div(tw_rows(p), tiles[tile].rows) *
                          tw_ceil_div(tw_columns(p) * p->product_count, tiles[tile].columns);
    const int64_t most = tw_min(target->cores / count, p->depth / LEAST_DEPTH);
    for (int64_t parts = most; parts > most * 3 / 4; parts--)
        if (p->depth % (parts * granule(p)) == 0) /* spares a launch for the terms left over */
            return parts;
    return most;
}

static int64_t part_depth(const tw_problem *p, int64_t parts) {
    return p->depth / parts / granule(p) * granule(p);
}
static int64_t stored_parts(const tw_problem *p, int64_t parts) {
    return parts + (parts * part_depth(p, parts) < p->depth);
}
static int64_t part_elements(const tw_problem *p) {
    return tw_batches(p) * tw_rows(p) * tw_round_up(tw_columns(p), PADDING);
}

/* One product's first part. */
static tw_tensor_info partial_sums(const tw_problem *p, int64_t parts, tw_offers *offers) {
    tw_tensor_info sums = { TW_VARIABLE, tw_sum_type(p), .alignment = 16 };
    sums.buffer = tw_offers_buffer(
        offers, (size_t)(stored_parts(p, parts) * part_elements(p) * tw_type_size(sums.type)));
    int64_t elements = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        sums.strides[axis] = p->extents[axis] > 1 ? elements : 0;
        elements = tw_round_up(elements * p->extents[axis], PADDING);
    }
    return sums;
}

/* `count` parts of `depth` terms, from part `first`, which is at `first_term`. */
typedef struct {
    int64_t first, count, first_term, depth;
} run_of_parts;

static int add_tensor(tw_problem *child, tw_tensor_info *tensors, tw_tensor_info tensor, int64_t part_stride,
                      int64_t start, bool has_part_axis) {
    tensor.offset += start;
    if (has_part_axis) {
        memmove(tensor.strides + 1, tensor.strides, (TW_MAX_RANK - 1) * sizeof *tensor.strides);
        tensor.strides[0] = part_stride;
    }
    tensors[child->tensor_count] = tensor;
    return child->tensor_count++;
}

static tw_child multiply_parts(const tw_problem *p, run_of_parts run, tw_offers *offers) {
    const bool has_axis = run.count > 1;
    tw_problem child = {
        p->rank + has_axis, { run.count }, run.depth, p->product_count, .node_count = 2 * p->product_count,
        .math = p->math
    };
    tw_tensor_info tensors[1 + 2 * TW_MAX_PRODUCTS];
    tw_node nodes[2 * TW_MAX_PRODUCTS];
    memcpy(child.extents + has_axis, p->extents, (size_t)p->rank * sizeof *p->extents);
    tw_operand a = p->products[0].a;
    a.tensor = add_tensor(&child, tensors, p->tensors[a.tensor], run.depth * a.depth_stride,
                          run.first_term * a.depth_stride, has_axis);
    for (int i = 0; i < p->product_count; i++) {
        tw_operand b = p->products[i].b;
        b.tensor = add_tensor(&child, tensors, p->tensors[b.tensor], run.depth * b.depth_stride,
                              run.first_term * b.depth_stride, has_axis);
        child.products[i] = (tw_product){ a, b };
        const int sums = add_tensor(&child, tensors, p->tensors[p->tensor_count - p->product_count + i],
                                    part_elements(p), run.first * part_elements(p), has_axis);
        nodes[i] = (tw_node){ TW_OP_PRODUCT, tw_sum_type(p), .index = i };
        nodes[p->product_count + i] = (tw_node){ TW_OP_STORE, tw_sum_type(p), { i }, sums };
    }
    child.tensors = tw_offers_keep(offers, tensors, sizeof tensors);
    child.nodes = tw_offers_keep(offers, nodes, sizeof nodes);
    return (tw_child){ tw_offers_keep(offers, &child, sizeof child) };
}

/* The products' partial sums become the problem's last tensors. */
static void offer_parts(tw_candidate candidate, int64_t parts, const tw_target *target, tw_offers *offers) {
    tw_problem p = *candidate.problem;
    tw_tensor_info tensors[TW_MAX_TENSORS];
    memcpy(tensors, p.tensors, (size_t)p.tensor_count * sizeof *tensors);
    for (int i = 0; i < p.product_count; i++)
        tensors[p.tensor_count++] = partial_sums(&p, parts, offers);
    p.tensors = tw_offers_keep(offers, tensors, (size_t)p.tensor_count * sizeof *tensors);
    if (!p.tensors)
        return;
    const int64_t depth = part_depth(&p, parts), left_over = p.depth - parts * depth;
    candidate.children[candidate.child_count++] =
        multiply_parts(&p, (run_of_parts){ 0, parts, 0, depth }, offers);
    if (left_over)
        candidate.children[candidate.child_count++] =
            multiply_parts(&p, (run_of_parts){ parts, 1, parts * depth, left_over }, offers);
    const double bytes =
        (double)(parts * part_elements(&p) * p.product_count * tw_type_size(tw_sum_type(&p)));
    candidate.problem = tw_offers_keep(offers, &p, sizeof p);
    candidate.knobs[PARTS] = (int32_t)parts;
    candidate.cost = tw_elementwise_cost(&p, target);
    candidate.cost.memory_s = bytes / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s);
    candidate.cost.epilogue_s = STORE_S + READ_S * (double)tw_ceil_div(parts, PARTS_AT_ONCE);
    tw_offer(offers, &candidate);
}

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "there is no product");
    if (p->invariant)
        return tw_object(offers, "invariant=True allows no split of the sums");
    if (p->rank == TW_MAX_RANK || p->tensor_count + p->product_count > TW_MAX_TENSORS)
        return tw_object(offers, "has no axis or tensor left for the parts");
    if (parts_to_fill(p, target, 0) < 2)
        return tw_object(offers, "the sums are too short to split, or the result has tiles for most cores");
    return tw_require_plain(p, offers);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, target, offers))
        return;
    tw_candidate candidate = { p };
    tw_realign_operands(&candidate, offers); /* a child can have no children */
    int64_t previous = 0;
    for (int tile = 0; tile < TW_COUNT(tiles); tile++) {
        const int64_t parts = parts_to_fill(p, target, tile);
        if (parts >= 2 && parts != previous)
            offer_parts(candidate, parts, target, offers);
        previous = parts;
    }
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    tw_render_epilogue(source, "tw_add_parts", p, NULL, target);
    tw_text_printf(source, "#define SUM_TYPE %s\n", tw_cuda_type(tw_sum_type(p)));
    tw_render_strips(source, p, tw_strip_width(p, WIDTH), 1);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_parts_argument parts = { part_elements(p), (int)stored_parts(p, candidate->knobs[PARTS]) };
    const tw_strided_launch launch = { "tw_add_parts", tw_strips_launcher(p, tw_strip_width(p, WIDTH), 1),
                                       &parts, sizeof parts };
    return tw_bind_strided(p, launch, binary, device, kernel);
}

const tw_solver tw_cuda_split_solver = {
    .name = "cuda.split",
    .file = "src/backends/cuda/split.c",
    .device = TW_CUDA,
    .knob_names = { [PARTS] = "parts" },
    .propose = propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
