/* One kernel's work. For every batch index, row i and column j:
 *
 *     product[p] = sum over k < depth of a[..., i, k] * b[..., k, j]     for each of 0 to 2 products
 *     then the epilogue's nodes, in order: loads, arithmetic, and last the stores
 *
 * Every tensor has a stride for every axis of the problem, so transposes and broadcasts need no flags. */
#pragma once
#include "base/digest.h"
#include "base/text.h"
#include "ir/layout.h"
#include "ir/op.h"

enum { TW_MAX_PRODUCTS = 2, TW_MAX_TENSORS = 48, TW_MAX_NODES = 512 };

/* Memory, without an address: at run time it starts `offset` elements into buffers[buffer].address. */
typedef struct {
    enum {
        TW_VARIABLE,
        TW_CONSTANT, /* the same on every call, so work on it alone can be a child that runs once */
        TW_BY_VALUE  /* a number of a wide type: buffers[buffer] is its value */
    } role;
    tw_type type;
    int buffer;
    int alignment;                        /* of the first element, in bytes, up to the target's */
    int64_t offset, strides[TW_MAX_RANK]; /* an axis of extent one has stride zero */
} tw_tensor_info;

/* Where an element is and how it is decoded are independent: a window of int8 may have a scale.
 * Solvers take only plain operands, and the notation makes no others yet. */
typedef struct {
    int tensor;
    int64_t depth_stride;
    enum { TW_STRIDED, TW_WINDOWED, TW_GATHERED, TW_GROUPED } fetch;
    enum { TW_AS_STORED, TW_DEQUANTISED } decode;
} tw_operand;

/* `a` does not vary along columns, nor `b` along rows. */
typedef struct {
    tw_operand a, b;
} tw_product;

/* One value, held in the wide form of `type`. An operation's arguments share one wide type, a `where`'s
 * condition aside. A store rounds its argument to its tensor's type, as a cast does. */
typedef struct {
    tw_op op;
    tw_type type;
    int args[TW_MAX_ARITY]; /* earlier nodes: tw_ops[op].arity of them */
    int index;              /* the tensor of a load or store, or which product */
    tw_value literal;
} tw_node;

/* The last two axes are rows and columns; any before them are batch. No extent or depth is zero.
 * A load may be at the very address of a store: read each element before writing it, and write it once. */
typedef struct {
    int rank;
    int64_t extents[TW_MAX_RANK], depth;
    int product_count, tensor_count, node_count;
    tw_product products[TW_MAX_PRODUCTS]; /* two products have the same `a`, and `b`s of one type */
    const tw_tensor_info *tensors;
    const tw_node *nodes;
    uint32_t reduced_axes; /* a bit for each axis that the epilogue reduces: none yet */
    tw_math math;
    bool invariant;
} tw_problem;

static inline int64_t tw_rows(const tw_problem *p) { return p->extents[p->rank - 2]; }
static inline int64_t tw_columns(const tw_problem *p) { return p->extents[p->rank - 1]; }
int64_t tw_batches(const tw_problem *p);

static inline int64_t tw_row_stride(const tw_problem *p, int tensor) {
    return p->tensors[tensor].strides[p->rank - 2];
}
static inline int64_t tw_column_stride(const tw_problem *p, int tensor) {
    return p->tensors[tensor].strides[p->rank - 1];
}

/* In elements, for the batch with this row-major index. */
int64_t tw_batch_offset(const tw_problem *p, int tensor, int64_t batch);

static inline char *tw_address(const tw_tensor_info *tensor, const tw_value *buffers) {
    return (char *)buffers[tensor->buffer].address + tensor->offset * tw_type_size(tensor->type);
}

/* The type that the products are summed in. */
tw_type tw_sum_type(const tw_problem *p);
double tw_problem_flops(const tw_problem *p);
/* The least traffic: each tensor's distinct elements, once. */
double tw_problem_bytes(const tw_problem *p);
/* Machine instructions for one element, by the table of operations. */
int tw_epilogue_cost(const tw_problem *p);

/* Adds what generated code may depend on: the nodes and the tensors' types, but no size or stride. */
void tw_digest_add_epilogue(tw_digest *digest, const tw_problem *p);

/* A copy that shares nothing with the original, in one block for free(). NULL if there is no memory. */
tw_problem *tw_problem_clone(const tw_problem *p);
