#include "backends/cpu/rows.h"

bool tw_can_start_at_any_row(const tw_problem *p, tw_offers *offers) {
    return !tw_has_lines_in_blocks(&p->products[0].a) ||
           tw_object(offers, "cannot start inside a block of quantised rows");
}

tw_problem tw_some_rows(const tw_problem *p, int64_t rows, tw_tensor_info *tensors) {
    tw_problem part = *p;
    part.tensors = tensors;
    part.extents[p->rank - 2] = rows;
    for (int t = 0; t < p->tensor_count; t++) {
        tensors[t] = p->tensors[t];
        tensors[t].buffer = t;
        tensors[t].offset = 0;
        for (int axis = 0; axis < p->rank - 2; axis++)
            tensors[t].strides[axis] = 0;
    }
    for (int axis = 0; axis < p->rank - 2; axis++)
        part.extents[axis] = 1;
    return part;
}

void tw_find_starts(const tw_problem *p, const tw_value *buffers, int64_t batch, int64_t row,
                    tw_value *starts) {
    for (int t = 0; t < p->tensor_count; t++) {
        const tw_tensor_info *tensor = &p->tensors[t];
        const int64_t offset = tw_batch_offset(p, t, batch) + row * tw_row_stride(p, t);
        starts[t] = buffers[tensor->buffer];
        if (tensor->role != TW_BY_VALUE)
            starts[t].address = tw_address(tensor, buffers) + offset * tw_type_size(tensor->type);
    }
}
