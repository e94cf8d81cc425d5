#include "backends/opencl/launch.h"

#include <stdlib.h>

#include "backends/opencl/binary.h"
#include "backends/opencl/indices.h"
#include "backends/opencl/kernels/layout.cl"
#include "backends/opencl/memory.h"
#include "base/lock.h"

_Static_assert(TW_LAYOUT_TENSORS - TW_MAX_TENSORS >= 0, "a layout holds every tensor");
_Static_assert(TW_LAYOUT_BATCH_AXES + 2 - TW_MAX_RANK >= 0, "and every batch axis");

typedef struct {
    tw_kernel kernel;
    const tw_opencl_device *device;
    tw_problem *problem;
    tw_opencl_grid grid;
    tw_cl_kernel function;
    tw_cl_buffer layout;
} bound_kernel;

static tw_status locate_tensors(const bound_kernel *self, const tw_value *buffers,
                                tw_opencl_location *locations) {
    for (int t = 0; t < self->problem->tensor_count; t++) {
        const tw_tensor_info *tensor = &self->problem->tensors[t];
        if (tensor->role == TW_BY_VALUE)
            continue;
        locations[t] = tw_opencl_locate(&self->device->device, tw_address(tensor, buffers));
        const bool is_empty = tensor->is_table && tensor->table.entries == 0;
        if (!locations[t].buffer && !is_empty)
            return TW_FAIL(TW_BAD_VALUE,
                           "a tensor or workspace is not in the memory of opencl:%d. Give host "
                           "tensors to a program whose device is \"opencl\"",
                           self->device->device.id.index);
    }
    return TW_OK;
}

static tw_status set_arguments(const bound_kernel *self, const tw_value *buffers,
                               const tw_opencl_location *locations) {
    const tw_problem *p = self->problem;
    unsigned next = 0;
    TW_TRY(TW_CL_CALL(clSetKernelArg, self->function, next++, sizeof(tw_cl_buffer), &self->layout));
    for (int t = 0; t < p->tensor_count; t++)
        if (p->tensors[t].role != TW_BY_VALUE) {
            const int64_t offset = (int64_t)locations[t].offset / tw_type_size(p->tensors[t].type);
            TW_TRY(TW_CL_CALL(clSetKernelArg, self->function, next++, sizeof(tw_cl_buffer),
                              &locations[t].buffer));
            TW_TRY(TW_CL_CALL(clSetKernelArg, self->function, next++, sizeof offset, &offset));
        }
    for (const tw_tensor_info *number = p->tensors; number < p->tensors + p->tensor_count; number++)
        if (number->role == TW_BY_VALUE) {
            tw_value stored;
            tw_store(&stored, number->type, buffers[number->buffer]);
            TW_TRY(TW_CL_CALL(clSetKernelArg, self->function, next++, tw_type_size(number->type), &stored));
        }
    return TW_OK;
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const bound_kernel *self = (const bound_kernel *)kernel;
    const size_t items = (size_t)self->grid.items, all_items = items * (size_t)self->grid.groups;
    tw_opencl_location locations[TW_MAX_TENSORS] = { 0 };
    TW_TRY(locate_tensors(self, buffers, locations));
    TW_TRY(tw_check_opencl_indices(self->device, self->problem, locations));
    tw_lock(TW_LOCK_LAUNCHES);
    tw_status status = set_arguments(self, buffers, locations);
    if (status == TW_OK)
        status = TW_CL_CALL(clEnqueueNDRangeKernel, self->device->queue, self->function, 1, NULL, &all_items,
                            &items, TW_CL_IN_ORDER);
    tw_unlock(TW_LOCK_LAUNCHES);
    return status;
}

static void free_kernel(tw_kernel *kernel) {
    bound_kernel *self = (bound_kernel *)kernel;
    if (self->layout)
        tw_cl.clReleaseMemObject(self->layout);
    free(self->problem);
    free(self);
}

static void lay_out_products(const tw_problem *p, tw_problem_layout *layout) {
    layout->depth = p->depth;
    layout->a_depth_stride = p->products[0].a.depth_stride;
    for (int i = 0; i < p->product_count; i++)
        layout->b_depth_strides[i] = p->products[i].b.depth_stride;
    layout->channels = p->window.channels;
    layout->image_stride = p->window.image_stride;
    for (int axis = 0; axis < TW_WINDOW_AXES; axis++) {
        const tw_window_axis *at = &p->window.axes[axis];
        layout->window[axis] =
            (tw_window_layout){ at->input,    at->output,  at->taps,         at->stride,
                                at->dilation, at->padding, at->input_stride, at->filter_stride };
    }
}

static tw_status upload_layout(bound_kernel *self) {
    const tw_problem *p = self->problem;
    tw_problem_layout layout = { .rows = tw_rows(p),
                                 .columns = tw_columns(p),
                                 .batches = tw_batches(p),
                                 .batch_rank = p->rank - 2,
                                 .reduced_batches = tw_reduced_batches(p),
                                 .reduced_length = tw_reduced_length(p),
                                 .share = self->grid.share };
    lay_out_products(p, &layout);
    for (int t = 0; t < p->tensor_count; t++)
        layout.tensors[t] =
            (tw_tensor_layout){ tw_row_stride(p, t), tw_column_stride(p, t), p->tensors[t].table.entries,
                                p->tensors[t].table.entry_stride };
    for (int axis = 0; axis < p->rank - 2; axis++) {
        layout.batch_extents[axis] = p->extents[p->rank - 3 - axis];
        for (int t = 0; t < p->tensor_count; t++)
            layout.tensors[t].batch_strides[axis] = p->tensors[t].strides[p->rank - 3 - axis];
    }
    int error;
    self->layout = tw_cl.clCreateBuffer(self->device->context, TW_CL_MEM_READ_ONLY | TW_CL_MEM_COPY_HOST_PTR,
                                        sizeof layout, &layout, &error);
    return tw_opencl_status("clCreateBuffer", error);
}

tw_status tw_opencl_bind(const tw_problem *p, tw_opencl_grid grid, const tw_binary *binary, tw_device *device,
                         tw_kernel **kernel) {
    tw_cl_kernel function;
    TW_TRY(tw_opencl_kernel_of(binary, (size_t)grid.items, &function));
    bound_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (bound_kernel){
        { run, free_kernel }, (const tw_opencl_device *)device, tw_problem_clone(p), grid, function
    };
    const tw_status status = self->problem ? upload_layout(self) : TW_OUT_OF_MEMORY();
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}
