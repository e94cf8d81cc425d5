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
    tw_table_argument tables[TW_MAX_TENSORS];
} strided_kernel;

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const strided_kernel *self = (const strided_kernel *)kernel;
    tw_tensor_argument tensors[TW_MAX_TENSORS];
    tw_fill_tensor_arguments(self->problem, buffers, tensors);
    void *parameters[] = { (void *)&self->extents,  tensors,
                           (void *)self->parameter, (void *)&buffers[TW_FAULT_BUFFER],
                           (void *)self->tables,    (void *)&context->workspace };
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
    for (int t = 0; t < p->tensor_count; t++)
        self->tables[t] =
            (tw_table_argument){ p->tensors[t].table.entries, p->tensors[t].table.entry_stride };
    *kernel = &self->kernel;
    return TW_OK;
}

bool tw_has_packets(const tw_problem *p, int tensor, int axis, int width) {
    const tw_tensor_info *t = &p->tensors[tensor];
    const int size = tw_type_size(t->type), elements = (int)tw_min(width, 16 / size);
    bool packed = t->strides[axis] == 1 && t->alignment >= elements * size;
    for (int other = 0; other < p->rank; other++)
        packed &= other == axis || t->strides[other] % elements == 0;
    if (t->is_table)
        packed &= t->table.entry_stride % elements == 0 && p->tensors[t->table.indices].strides[axis] == 0;
    return packed;
}

bool tw_has_packed_strips(const tw_problem *p, int tensor, int width) {
    return width > 1 && tw_has_packets(p, tensor, p->rank - 1, width);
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

void tw_render_strip_lookups(tw_text *source, const tw_problem *p, int width) {
    tw_text_put(source, "#define EACH_LOOKUP(X)");
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (node->op != TW_OP_LOOKUP)
            continue;
        const int indices = p->tensors[node->index].table.indices;
        tw_text_printf(source, " X(%d, %s, ", node->index, tw_cuda_type(node->type));
        describe_way(source, &(strips){ p, width }, node->index);
        tw_text_printf(source, ", %d, %s, ", indices, tw_cuda_type(p->tensors[indices].type));
        describe_way(source, &(strips){ p, width }, indices);
        tw_text_put(source, ")");
    }
    tw_text_put(source, "\n");
}
