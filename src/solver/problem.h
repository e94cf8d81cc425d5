/* Questions that solvers ask of a problem. */
#pragma once
#include "base/digest.h"
#include "base/text.h"
#include "ir/layout.h"
#include "ir/op.h"

static inline int64_t tw_rows(const tw_problem *p) { return p->extents[p->rank - 2]; }
static inline int64_t tw_columns(const tw_problem *p) { return p->extents[p->rank - 1]; }
int64_t tw_batches(const tw_problem *p);

static inline int64_t tw_row_stride(const tw_problem *p, int tensor) {
    return p->tensors[tensor].strides[p->rank - 2];
}
static inline int64_t tw_column_stride(const tw_problem *p, int tensor) {
    return p->tensors[tensor].strides[p->rank - 1];
}

/* A table varies along the axes of its indices too. */
static inline bool tw_tensor_varies(const tw_problem *p, int tensor, int axis) {
    const tw_tensor_info *t = &p->tensors[tensor];
    return t->strides[axis] || (t->is_table && p->tensors[t->table.indices].strides[axis]);
}

/* In elements, for the batch with this row-major index. */
int64_t tw_batch_offset(const tw_problem *p, int tensor, int64_t batch);

/* Of a problem with reductions: how many batches each of them spans, which are neighbours in that order. */
int64_t tw_reduced_batches(const tw_problem *p);
/* How many values each reduction combines into one. */
static inline int64_t tw_reduced_length(const tw_problem *p) { return tw_reduced_batches(p) * tw_columns(p); }
/* How many results each has. */
static inline int64_t tw_reduced_rows(const tw_problem *p) {
    return tw_batches(p) / tw_reduced_batches(p) * tw_rows(p);
}
int tw_reduction_count(const tw_problem *p);
bool tw_varies_along_reduced(const tw_problem *p, int tensor);

static inline char *tw_address(const tw_tensor_info *tensor, const tw_value *buffers) {
    return (char *)buffers[tensor->buffer].address + tensor->offset * tw_type_size(tensor->type);
}

static inline bool tw_is_plain(const tw_operand *operand) {
    return operand->fetch == TW_STRIDED && operand->decode == TW_AS_STORED;
}

/* The same, or one such matrix for each group. */
static inline bool tw_is_stored_matrix(const tw_operand *operand) {
    return (operand->fetch == TW_STRIDED || operand->fetch == TW_GROUPED) && operand->decode == TW_AS_STORED;
}

static inline bool tw_is_windowed(const tw_problem *p) { return p->products[0].a.fetch == TW_WINDOWED; }
static inline bool tw_is_grouped(const tw_problem *p) { return p->products[0].b.fetch == TW_GROUPED; }
static inline int64_t tw_result_elements(const tw_problem *p) {
    return (tw_is_grouped(p) ? 1 : tw_batches(p)) * tw_rows(p) * tw_columns(p);
}
/* The rows of one batch; of groups, as if they shared them evenly. */
int64_t tw_rows_of_batch(const tw_problem *p);
/* How many tiles of this height all the batches' rows take: as expected, and whatever the offsets are. */
int64_t tw_row_tiles(const tw_problem *p, int64_t height);
int64_t tw_most_row_tiles(const tw_problem *p, int64_t height);

/* The rows that one image has. */
static inline int64_t tw_window_pixels(const tw_window *window) {
    return window->axes[0].output * window->axes[1].output * window->axes[2].output;
}

/* The type in which it enters its product. */
static inline tw_type tw_operand_type(const tw_problem *p, const tw_operand *operand) {
    return operand->decode == TW_AS_STORED ? p->tensors[operand->tensor].type : operand->type;
}

/* The type that the products are summed in. */
tw_type tw_sum_type(const tw_problem *p);
double tw_problem_flops(const tw_problem *p);
/* The target's peak for the problem's products; 0 if there are none, or it is not known. */
double tw_peak_flops(const tw_problem *p, const tw_target *target);
/* The least traffic: each tensor's distinct elements, once. */
double tw_problem_bytes(const tw_problem *p);
/* Machine instructions for one element, by the table of operations. */
int tw_epilogue_cost(const tw_problem *p);

/* Adds what generated code may depend on: the nodes and the tensors' types, but no size or stride. */
void tw_digest_add_epilogue(tw_digest *digest, const tw_problem *p);

/* A copy that shares nothing with the original, in one block for free(). NULL if there is no memory. */
tw_problem *tw_problem_clone(const tw_problem *p);

/* Then its row strides do not lead from one row to the next. */
static inline bool tw_has_lines_in_blocks(const tw_operand *operand) {
    return operand->nibbles.axis == TW_ALONG_LINES || operand->scale.lines > 1 || operand->zero.lines > 1;
}
