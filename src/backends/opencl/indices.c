#include "backends/opencl/indices.h"

#include "solver/indices.h"

static bool holds_indices(const tw_problem *p, int tensor) {
    for (int t = 0; p->has_lookups && t < p->tensor_count; t++)
        if (p->tensors[t].is_table && p->tensors[t].table.indices == tensor)
            return true;
    return tw_is_grouped(p) && p->offsets == tensor;
}

/* Runs the host's checks on this tensor alone, whose first element is at `first`. */
static tw_status check_on_host(const tw_problem *p, int tensor, void *first) {
    tw_problem alone = *p;
    tw_tensor_info tensors[TW_MAX_TENSORS];
    for (int t = 0; t < p->tensor_count; t++) {
        tensors[t] = p->tensors[t];
        tensors[t].is_table &= tensors[t].table.indices == tensor;
    }
    tensors[tensor].buffer = 0;
    tensors[tensor].offset = 0;
    alone.tensors = tensors;
    return (p->has_lookups ? tw_check_indices : tw_check_offsets)(&alone, &(tw_value){ .address = first });
}

static tw_status map_and_check(tw_cl_queue queue, const tw_problem *p, int tensor, tw_opencl_location first) {
    const int size = tw_type_size(p->tensors[tensor].type);
    size_t before = 0, after = (size_t)size; /* the bytes that it spans, on each side of its start */
    for (int axis = 0; axis < p->rank; axis++) {
        const int64_t reach = (p->extents[axis] - 1) * p->tensors[tensor].strides[axis] * size;
        *(reach < 0 ? &before : &after) += (size_t)tw_abs(reach);
    }
    int error;
    char *mapped = tw_cl.clEnqueueMapBuffer(queue, first.buffer, true, TW_CL_MAP_READ, first.offset - before,
                                            before + after, TW_CL_IN_ORDER, &error);
    TW_TRY(tw_opencl_status("clEnqueueMapBuffer", error));
    const tw_status status = check_on_host(p, tensor, mapped + before);
    TW_TRY(TW_CL_CALL(clEnqueueUnmapMemObject, queue, first.buffer, mapped, TW_CL_IN_ORDER));
    return status;
}

tw_status tw_check_opencl_indices(const tw_opencl_device *device, const tw_problem *p,
                                  const tw_opencl_location *locations) {
    for (int t = 0; t < p->tensor_count; t++)
        if (holds_indices(p, t))
            TW_TRY(map_and_check(device->queue, p, t, locations[t]));
    return TW_OK;
}
