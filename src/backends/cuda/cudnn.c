/* Nothing is fused into the library's kernels: its relu does not promise to keep a NaN. */
#include "backends/cuda/cudnn.h"

#include <stdlib.h>

#include "backends/cuda/solvers.h"
#include "solver/gemm.h"

typedef struct {
    tw_kernel kernel;
    tw_cudnn_plan *plan;
    tw_tensor_info tensors[TW_CUDNN_TENSORS];
    tw_kernel *epilogue;
} cudnn_kernel;

/* A bare convolution's tensors are the library's own. */
static bool has_epilogue(const tw_problem *p) { return p->tensor_count > TW_CUDNN_TENSORS; }

int tw_cudnn_result(const tw_problem *p) {
    return has_epilogue(p) ? p->tensor_count - 1 : p->nodes[p->node_count - 1].index;
}

/* The epilogue */

typedef struct {
    tw_layer layer;
    tw_node nodes[TW_MAX_NODES];
    tw_candidate candidate; /* cuda.elementwise's; without a problem if there is no memory */
} epilogue;

static void swap_last_axes(int64_t *values) {
    const int64_t pixels = values[TW_PIXELS];
    values[TW_PIXELS] = values[TW_CHANNELS];
    values[TW_CHANNELS] = pixels;
}

/* The product becomes a load of the library's result, along whose adjacent elements the columns run. */
static void plan_epilogue(const tw_candidate *candidate, const tw_target *target, epilogue *self) {
    tw_view_as_layer(candidate->problem, &self->layer);
    tw_problem *p = &self->layer.view;
    tw_tensor_info *tensors = self->layer.tensors;
    const int result = tw_cudnn_result(p);
    for (int i = 0; i < p->node_count; i++)
        self->nodes[i] = p->nodes[i].op == TW_OP_PRODUCT
                             ? (tw_node){ TW_OP_LOAD, tensors[result].type, .index = result }
                             : p->nodes[i];
    p->nodes = self->nodes;
    tensors[p->products[0].a.tensor] = tensors[p->products[0].b.tensor] = tensors[result];
    p->product_count = 0;
    p->products[0] = (tw_product){ 0 };
    if (!candidate->knobs[TW_CUDNN_CHANNELS_LAST]) {
        swap_last_axes(p->extents);
        for (int t = 0; t < p->tensor_count; t++)
            swap_last_axes(tensors[t].strides);
    }
    int64_t elements = 1;
    for (int axis = p->rank - 1; axis >= 0; elements *= p->extents[axis--])
        tensors[result].strides[axis] = p->extents[axis] > 1 ? elements : 0;
    self->candidate = tw_understudy(&tw_cuda_elementwise_solver, p, target);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    tw_text_put(source, "/* cuDNN's kernels come compiled. */\n");
    if (!has_epilogue(candidate->problem))
        return;
    tw_text_put(source, "/* This one follows them. */\n");
    epilogue after;
    plan_epilogue(candidate, target, &after);
    source->failed |= !after.candidate.problem;
    if (after.candidate.problem)
        tw_cuda_elementwise_solver.render(&after.candidate, target, source);
}

static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    static const tw_binary nothing = { "", 0, "" };
    *binary = &nothing;
    return has_epilogue(candidate->problem)
               ? tw_cuda_elementwise_solver.compile(candidate, target, source, binary)
               : TW_OK;
}

/* The kernel */

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const cudnn_kernel *self = (const cudnn_kernel *)kernel;
    void *addresses[TW_CUDNN_TENSORS];
    for (int i = 0; i < TW_CUDNN_TENSORS; i++)
        addresses[i] = tw_address(&self->tensors[i], buffers);
    TW_TRY(tw_cudnn_execute(self->plan, addresses, context));
    return self->epilogue ? self->epilogue->run(self->epilogue, buffers, context) : TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    cudnn_kernel *self = (cudnn_kernel *)kernel;
    if (self->epilogue)
        self->epilogue->free(self->epilogue);
    tw_cudnn_free_plan(self->plan);
    free(self);
}

static tw_status set_up(cudnn_kernel *self, const tw_candidate *candidate, const tw_target *target,
                        const tw_binary *binary, tw_device *device) {
    const tw_problem *p = candidate->problem;
    self->tensors[TW_CUDNN_X] = p->tensors[p->products[0].a.tensor];
    self->tensors[TW_CUDNN_W] = p->tensors[p->products[0].b.tensor];
    self->tensors[TW_CUDNN_Y] = p->tensors[tw_cudnn_result(p)];
    TW_TRY(tw_cudnn_make_plan(candidate, device, &self->plan));
    if (!has_epilogue(p))
        return TW_OK;
    epilogue after;
    plan_epilogue(candidate, target, &after);
    if (!after.candidate.problem)
        return TW_OUT_OF_MEMORY();
    return tw_cuda_elementwise_solver.bind(&after.candidate, target, binary, device, &self->epilogue);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    cudnn_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (cudnn_kernel){ { run, free_kernel } };
    const tw_status status = set_up(self, candidate, target, binary, device);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}

const tw_solver tw_cuda_cudnn_solver = {
    .name = "cuda.cudnn",
    .file = "src/backends/cuda/cudnn_propose.c",
    .device = TW_CUDA,
    .kind = TW_VENDOR,
    .knob_names = { [TW_CUDNN_CHOICE] = "choice", [TW_CUDNN_CHANNELS_LAST] = "channels_last" },
    .propose = tw_cudnn_propose,
    .render = render,
    .compile = compile,
    .bind = bind,
};
