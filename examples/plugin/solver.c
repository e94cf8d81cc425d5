/* toy.loops: f32 products with any epilogue. Its one knob is how many columns it sums side by side. */
#include <stdlib.h>

#include "toy.h"

enum { WIDTH, MAX_WIDTH = 64 };

typedef struct {
    tw_kernel kernel; /* first, so that the two pointers are one */
    tw_problem *problem;
    int width;
} toy_kernel;

static bool is_plain_f32(const tw_problem *p, const tw_operand *operand) {
    return p->tensors[operand->tensor].type == TW_F32 && operand->fetch == TW_STRIDED &&
           operand->decode == TW_AS_STORED;
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (p->rank > 2 || p->product_count > 1) {
        host->object(offers, "takes no batches, and one product at a time");
    } else if (p->reduced_axes || p->has_lookups) {
        host->object(offers, "takes no reductions or lookups");
    } else if (p->product_count &&
               !(is_plain_f32(p, &p->products[0].a) && is_plain_f32(p, &p->products[0].b))) {
        host->object(offers, "takes only plain f32 operands");
    } else {
        const double terms =
            (double)p->extents[0] * (double)p->extents[1] * (double)(p->depth + p->node_count);
        for (int width = 1; width <= MAX_WIDTH; width *= 8)
            host->offer(
                offers,
                &(tw_candidate){ .problem = p, .knobs = { [WIDTH] = width }, .cost.math_s = terms * 1e-9 });
    }
}

static void *address_of(const tw_tensor_info *tensor, const tw_value *buffers, int64_t row, int64_t column) {
    const int64_t offset = tensor->offset + row * tensor->strides[0] + column * tensor->strides[1];
    return (char *)buffers[tensor->buffer].address + offset * host->size(tensor->type);
}

static void sum_strip(const tw_problem *p, const tw_value *buffers, int64_t row, int64_t column, int count,
                      float *sums) {
    const tw_product *product = &p->products[0];
    const tw_tensor_info *b_tensor = &p->tensors[product->b.tensor];
    const float *a = address_of(&p->tensors[product->a.tensor], buffers, row, 0),
                *b = address_of(b_tensor, buffers, 0, column);
    for (int64_t k = 0; k < p->depth; k++)
        for (int j = 0; j < count; j++)
            sums[j] +=
                a[k * product->a.depth_stride] * b[k * product->b.depth_stride + j * b_tensor->strides[1]];
}

static void finish_element(const tw_problem *p, const tw_value *buffers, int64_t row, int64_t column,
                           float sum) {
    tw_value values[TW_MAX_NODES];
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        tw_value args[TW_MAX_ARITY] = { 0 };
        tw_type from = node->type;
        for (int arg = 0; arg < host->arity(node->op); arg++) {
            args[arg] = values[node->args[arg]];
            from = p->nodes[node->args[arg]].type;
        }
        if (node->op == TW_OP_PRODUCT)
            values[i].real = sum;
        else if (node->op == TW_OP_LITERAL)
            values[i] = node->literal;
        else if (node->op == TW_OP_LOAD && p->tensors[node->index].role == TW_BY_VALUE)
            values[i] = buffers[p->tensors[node->index].buffer];
        else if (node->op == TW_OP_LOAD)
            values[i] = host->load(address_of(&p->tensors[node->index], buffers, row, column), node->type);
        else if (node->op == TW_OP_STORE)
            host->store(address_of(&p->tensors[node->index], buffers, row, column), node->type,
                        host->cast(args[0], from, node->type));
        else
            values[i] = host->evaluate(node->op, node->type, from, args);
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const toy_kernel *self = (const toy_kernel *)kernel;
    const tw_problem *p = self->problem;
    for (int64_t row = 0; row < p->extents[0]; row++)
        for (int64_t column = 0; column < p->extents[1]; column += self->width) {
            const int count =
                p->extents[1] - column < self->width ? (int)(p->extents[1] - column) : self->width;
            float sums[MAX_WIDTH] = { 0 };
            if (p->product_count)
                sum_strip(p, buffers, row, column, count, sums);
            for (int j = 0; j < count; j++)
                finish_element(p, buffers, row, column + j, sums[j]);
        }
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    free(((toy_kernel *)kernel)->problem);
    free(kernel);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    toy_kernel *self = malloc(sizeof *self);
    if (!self || !(self->problem = host->clone(candidate->problem))) {
        free(self);
        host->set_error("out of memory");
        return TW_NO_MEMORY;
    }
    self->kernel = (tw_kernel){ .run = run, .free = free_kernel };
    self->width = candidate->knobs[WIDTH];
    *kernel = &self->kernel;
    return TW_OK;
}

const tw_solver toy_solver = {
    .name = "toy.loops",
    .file = "solver.c",
    .kind = TW_VENDOR,
    .knob_names = { [WIDTH] = "width" },
    .propose = propose,
    .bind = bind,
};
