#include "backends/cuda/strided.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/source.h"

typedef struct {
    tw_kernel kernel;
    tw_launcher launcher;
    tw_problem *problem;
    tw_extents_argument extents;
    char parameter[TW_MAX_OWN_PARAMETER_BYTES];
} strided_kernel;

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const strided_kernel *self = (const strided_kernel *)kernel;
    tw_tensor_argument tensors[TW_MAX_TENSORS];
    tw_fill_tensor_arguments(self->problem, buffers, tensors);
    void *parameters[] = { (void *)&self->extents, tensors, (void *)self->parameter,
                           (void *)&buffers[TW_FAULT_BUFFER] };
    return tw_cuda_launch(&self->launcher, parameters, context->stream);
}

static void free_kernel(tw_kernel *kernel) {
    free(((strided_kernel *)kernel)->problem);
    free(kernel);
}

tw_status tw_bind_strided(const tw_problem *p, tw_strided_launch launch, const tw_binary *binary,
                          tw_device *device, tw_kernel **kernel) {
    TW_TRY(tw_cuda_load(binary, launch.name, device, &launch.launcher));
    strided_kernel *self = malloc(sizeof *self);
    tw_problem *problem = tw_problem_clone(p);
    if (!self || !problem) {
        free(self);
        free(problem);
        return TW_OUT_OF_MEMORY();
    }
    *self = (strided_kernel){ { run, free_kernel }, launch.launcher, problem, tw_extents_of(p) };
    if (launch.parameter)
        memcpy(self->parameter, launch.parameter, launch.parameter_bytes);
    *kernel = &self->kernel;
    return TW_OK;
}

bool tw_has_packed_strips(const tw_problem *p, int tensor, int width) {
    return width > 1 && tw_column_stride(p, tensor) == 1 &&
           tw_rows_are_aligned(p, tensor,
                               (int)tw_min((int64_t)width * tw_type_size(p->tensors[tensor].type), 16));
}

typedef struct {
    const tw_problem *problem;
    int width;
} strips;

static void describe_way(tw_text *source, const void *context, int tensor) {
    const strips *of = context;
    if (of->problem->tensors[tensor].role == TW_BY_VALUE)
        tw_text_put(source, "AS_NUMBER");
    else
        tw_text_put(source, tw_has_packed_strips(of->problem, tensor, of->width) ? "PACKED" : "SCATTERED");
}

void tw_render_strip_ways(tw_text *source, const tw_problem *p, int width) {
    tw_render_tensor_lists(source, p, describe_way, &(strips){ p, width });
    tw_define_integer(source, "WIDTH", width);
}
