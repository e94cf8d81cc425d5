/* A kernel's parameters, and how it reaches its tensors. The generated head lists them: EACH_TENSOR(X) and
 * EACH_NUMBER(X) as X(index, type), and EACH_TABLE(X) as X(index, type, the index of its indices). */
#pragma once
#include "functions.cl"
#include "layout.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void

/* A constant where it can be, so that the loops of a lone work-item are plain ones. */
INLINE int this_item(void) { return ITEMS > 1 ? get_local_id(0) : 0; }

INLINE void wait_for_group(cl_mem_fence_flags memory) {
    if (ITEMS > 1)
        barrier(memory);
}

// clang-format off
#define TENSOR_PARAMETERS(i, T) , global T *buffer##i, i64 offset##i
#define NUMBER_PARAMETER(i, T) , T number##i
#define PARAMETERS constant tw_problem_layout *layout EACH_TENSOR(TENSOR_PARAMETERS) EACH_NUMBER(NUMBER_PARAMETER)

/* One element of the problem: where its batch starts in each tensor, and its row and column. */
#define TENSOR_FIELD(i, T) global T *tensor##i;
#define NUMBER_FIELD(i, T) T number##i;
typedef struct {
    constant tw_problem_layout *layout;
    EACH_TENSOR(TENSOR_FIELD)
    EACH_NUMBER(NUMBER_FIELD)
    i64 row, column;
} place;

/* Initialises a place from the kernel's parameters. */
#define TENSOR_START(i, T) , buffer##i + offset##i
#define NUMBER_VALUE(i, T) , number##i
#define FIRST_PLACE { layout EACH_TENSOR(TENSOR_START) EACH_NUMBER(NUMBER_VALUE), 0, 0 }
// clang-format on

INLINE place in_batch(const place *first, i64 batch) {
    place at = *first;
#pragma unroll 1
    for (int axis = 0; axis < at.layout->batch_rank; axis++) {
        const i64 extent = at.layout->batch_extents[axis], index = batch % extent;
#define ADVANCE(i, T) at.tensor##i += index * at.layout->tensors[i].batch_strides[axis];
        EACH_TENSOR(ADVANCE)
        batch /= extent;
    }
    return at;
}

#define DEFINE_TENSOR(i, T)                                                                       \
    INLINE global T *address##i(const place *at) {                                                \
        constant tw_tensor_layout *tensor = &at->layout->tensors[i];                              \
        return at->tensor##i + at->row * tensor->row_stride + at->column * tensor->column_stride; \
    }                                                                                             \
    INLINE T read##i(const place *at) { return *address##i(at); }

#define DEFINE_NUMBER(i, T) \
    INLINE T read##i(const place *at) { return at->number##i; }

/* The host has checked the indices. */
#define DEFINE_TABLE(i, T, indices)                                                                \
    INLINE T look_up##i(const place *at) {                                                         \
        constant tw_tensor_layout *table = &at->layout->tensors[i];                                \
        const i64 index = read##indices(at);                                                       \
        return address##i(at)[(index < 0 ? index + table->entries : index) * table->entry_stride]; \
    }

EACH_TENSOR(DEFINE_TENSOR)
EACH_NUMBER(DEFINE_NUMBER)
EACH_TABLE(DEFINE_TABLE)
