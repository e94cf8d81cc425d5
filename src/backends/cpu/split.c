/* cpu.split: a deep product with too few sums to share among threads. Its child multiplies slices of the
 * depth as a batch. Its own kernel is elementwise: it adds the slices' sums in order, and does the epilogue.
 */
#include "backends/cpu/split.h"

#include "backends/cpu/elementwise.h"
#include "backends/cpu/form.h"

enum { SLICES = 3 }; /* after cpu.elementwise's knobs */
enum { SLICES_PER_THREAD = 4, MOST_SLICES = 32, SHORTEST_SLICE = 256, ROWS_WORTH_A_TASK = 24 };
enum { A, B, SUMS };

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count != 1)
        return tw_object(offers, "takes one product, and this kernel has %d", p->product_count);
    if (!tw_require_plain(p, offers))
        return false;
    if (p->invariant)
        return tw_object(offers, "sums in another order than cpu.packed, which invariant=True forbids");
    const tw_product *product = p->products;
    if (p->tensors[product->a.tensor].role == TW_CONSTANT &&
        p->tensors[product->b.tensor].role == TW_CONSTANT)
        return tw_object(offers, "needs workspace, and a product of constants is computed with none");
    const int64_t tasks = tw_batches(p) * tw_ceil_div(tw_rows(p), ROWS_WORTH_A_TASK) *
                          tw_ceil_div(tw_columns(p), TW_GROUP_COLUMNS);
    if (target->cores == 1 || tasks >= 2 * (int64_t)target->cores)
        return tw_object(offers, "is for products with too few sums to keep every thread busy");
    if (p->depth < 4 * (int64_t)SHORTEST_SLICE)
        return tw_object(offers, "needs at least %d terms", 4 * SHORTEST_SLICE);
    if (p->rank == TW_MAX_RANK || p->tensor_count + MOST_SLICES >= TW_MAX_TENSORS ||
        p->node_count + 2 * MOST_SLICES > TW_MAX_NODES)
        return tw_object(offers,
                         "has no room for the slices among this kernel's axes, tensors and operations");
    return true;
}

/* One slice's, dense. */
static tw_tensor_info lay_out_sums(const tw_problem *p, int64_t *elements) {
    tw_tensor_info sums = { TW_VARIABLE, tw_sum_type(p), .alignment = 1 };
    *elements = 1;
    for (int axis = p->rank - 1; axis >= 0; *elements *= p->extents[axis--])
        sums.strides[axis] = p->extents[axis] > 1 ? *elements : 0;
    return sums;
}

/* Gives it a first axis, and starts it that many steps along. A constant is read in place like any other. */
static tw_tensor_info sliced(tw_tensor_info tensor, int rank, int64_t step, int64_t first, int64_t count) {
    for (int axis = rank; axis > 0; axis--)
        tensor.strides[axis] = tensor.strides[axis - 1];
    tensor.strides[0] = count > 1 ? step : 0;
    tensor.offset += first * step;
    tensor.role = TW_VARIABLE;
    return tensor;
}

/* Slices are `spacing` terms apart. */
typedef struct {
    int64_t first, count, spacing, depth;
} slicing;

static tw_child multiply_slices(const tw_problem *p, const tw_tensor_info *sums, int64_t elements, slicing s,
                                tw_offers *offers) {
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    const tw_tensor_info tensors[] = {
        [A] = sliced(p->tensors[a->tensor], p->rank, s.spacing * a->depth_stride, s.first, s.count),
        [B] = sliced(p->tensors[b->tensor], p->rank, s.spacing * b->depth_stride, s.first, s.count),
        [SUMS] = sliced(*sums, p->rank, elements, s.first, s.count),
    };
    const tw_node nodes[] = { { TW_OP_PRODUCT, sums->type }, { TW_OP_STORE, sums->type, .index = SUMS } };
    tw_problem child = { p->rank + 1,
                         { s.count },
                         s.depth,
                         1,
                         TW_COUNT(tensors),
                         TW_COUNT(nodes),
                         .products = { { { A, a->depth_stride }, { B, b->depth_stride } } },
                         .tensors = tw_offers_keep(offers, tensors, sizeof tensors),
                         .nodes = tw_offers_keep(offers, nodes, sizeof nodes),
                         .math = p->math };
    for (int axis = 0; axis < p->rank; axis++)
        child.extents[axis + 1] = p->extents[axis];
    return (tw_child){ tw_offers_keep(offers, &child, sizeof child) };
}

/* The epilogue, after nodes that add up the slices. The product's node becomes a cast that does nothing. */
static const tw_problem *add_slices(const tw_problem *p, tw_tensor_info sums, int64_t elements, int count,
                                    tw_offers *offers) {
    tw_tensor_info tensors[TW_MAX_TENSORS];
    tw_node nodes[TW_MAX_NODES];
    tw_problem total = *p;
    total.product_count = total.node_count = 0;
    for (int t = 0; t < p->tensor_count; t++)
        tensors[t] = p->tensors[t];
    for (int slice = 0; slice < count; slice++, sums.offset += elements) {
        const int load = total.node_count++;
        nodes[load] = (tw_node){ TW_OP_LOAD, sums.type, .index = total.tensor_count };
        tensors[total.tensor_count++] = sums;
        if (slice > 0)
            nodes[total.node_count++] = (tw_node){ TW_OP_ADD, sums.type, { load - 1, load } };
    }
    const int added = total.node_count;
    for (int n = 0; n < p->node_count; n++) {
        tw_node node = p->nodes[n];
        for (int i = 0; i < tw_ops[node.op].arity; i++)
            node.args[i] += added;
        nodes[total.node_count++] =
            node.op == TW_OP_PRODUCT ? (tw_node){ TW_OP_CAST, sums.type, { added - 1 } } : node;
    }
    total.tensors = tw_offers_keep(offers, tensors, (size_t)total.tensor_count * sizeof *tensors);
    total.nodes = tw_offers_keep(offers, nodes, (size_t)total.node_count * sizeof *nodes);
    return tw_offers_keep(offers, &total, sizeof total);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, target, offers))
        return;
    const int64_t slices =
        tw_min(tw_min(MOST_SLICES, SLICES_PER_THREAD * (int64_t)target->cores), p->depth / SHORTEST_SLICE);
    const int64_t depth = p->depth / slices, rest = p->depth % slices;
    const int count = (int)slices + (rest > 0);
    int64_t elements;
    tw_tensor_info sums = lay_out_sums(p, &elements);
    sums.buffer = tw_offers_buffer(offers, (size_t)(count * elements * tw_type_size(sums.type)));
    const tw_problem *total = add_slices(p, sums, elements, count, offers);
    if (offers->failed)
        return;
    tw_candidate candidate = tw_elementwise_candidate(total, target, 1);
    candidate.knobs[SLICES] = (int32_t)slices;
    candidate.cost.memory_s = 0; /* it counts the operands, which the children read */
    candidate.children[candidate.child_count++] =
        multiply_slices(p, &sums, elements, (slicing){ 0, slices, depth, depth }, offers);
    if (rest)
        candidate.children[candidate.child_count++] =
            multiply_slices(p, &sums, elements, (slicing){ slices, 1, depth, rest }, offers);
    tw_offer(offers, &candidate);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    return tw_cpu_elementwise_solver.bind(candidate, target, binary, device, kernel);
}

const tw_solver tw_cpu_split_solver = {
    .name = "cpu.split",
    .file = "src/backends/cpu/split.c",
    .device = TW_CPU,
    .knob_names = { "threads", "block_m", "block_n", [SLICES] = "slices" },
    .propose = propose,
    .bind = bind,
};
