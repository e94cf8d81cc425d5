#include "backends/cuda/arguments.h"

_Static_assert(sizeof(tw_fault_argument) == sizeof(tw_fault) &&
                   (int64_t)TW_KERNEL_BAD_INDEX == TW_FAULTY_INDEX &&
                   (int64_t)TW_KERNEL_BAD_OFFSET == TW_FAULTY_OFFSET &&
                   (int64_t)TW_KERNEL_FAULT_KINDS == TW_FAULT_KINDS,
               "kernels write what the planner reads");

tw_extents_argument tw_extents_of(const tw_problem *p) {
    tw_extents_argument extents = { tw_rows(p), tw_columns(p), p->depth, tw_batches(p),
                                    .batch_rank = p->rank - 2 };
    for (int axis = 0; axis < extents.batch_rank; axis++)
        extents.batch_extents[axis] = p->extents[p->rank - 3 - axis];
    return extents;
}

tw_blockwise_argument tw_blockwise_of(const tw_problem *p, const tw_blockwise *values) {
    return (tw_blockwise_argument){
        values->tensor,         values->tensor >= 0 && p->tensors[values->tensor].role == TW_BY_VALUE,
        (float)values->literal, values->lines,
        values->terms,          values->depth_stride
    };
}

tw_divisor_argument tw_divisor_of(int64_t value) {
    tw_divisor_argument by = { value };
    if (value > INT32_MAX)
        return by;
    while (INT64_C(1) << by.shift < value)
        by.shift++;
    by.multiplier = (unsigned)((((INT64_C(1) << by.shift) - value) << 32) / value + 1);
    return by;
}

void tw_fill_tensor_arguments(const tw_problem *p, const tw_value *buffers, tw_tensor_argument *arguments) {
    for (int t = 0; t < p->tensor_count; t++) {
        const tw_tensor_info *tensor = &p->tensors[t];
        tw_tensor_argument *argument = &arguments[t];
        *argument = (tw_tensor_argument){ .row_stride = tw_row_stride(p, t),
                                          .column_stride = tw_column_stride(p, t) };
        for (int axis = 0; axis < p->rank - 2; axis++)
            argument->batch_strides[axis] = tensor->strides[p->rank - 3 - axis];
        if (tensor->role != TW_BY_VALUE)
            argument->address = tw_address(tensor, buffers);
        else
            tw_store(&argument->i64, tensor->type, buffers[tensor->buffer]);
    }
}

bool tw_rows_are_aligned(const tw_problem *p, int tensor, int bytes) {
    const tw_tensor_info *info = &p->tensors[tensor];
    bool aligned = info->alignment >= bytes;
    for (int axis = 0; axis < p->rank - 1; axis++)
        aligned &= info->strides[axis] * tw_type_size(info->type) % bytes == 0;
    return aligned;
}
