/* A convolution as a graph of one operation, and an engine for it that keeps the notation's meaning. */
#include <stdlib.h>

#include "backends/cuda/cudnn.h"
#include "backends/cuda/cudnn_library.h"
#include "base/lock.h"

enum { MOST_ENGINES = 32, MOST_NOTES = 32 };

struct tw_cudnn_plan {
    struct cudnnContext *handle;
    void *execution;
    /* Descriptors refer to one another, so all are kept to the end. Each of two heuristics gives a
     * configuration, an engine and a plan for every suggestion. */
    void *descriptors[8 + 2 * 3 * MOST_ENGINES];
    int descriptor_count;
};

static const int64_t tensor_ids[TW_CUDNN_TENSORS] = { 'x', 'w', 'y' };
static const unsigned library_types[TW_TYPE_COUNT] = { [TW_F64] = TW_CUDNN_DATA_DOUBLE,
                                                       [TW_F32] = TW_CUDNN_DATA_FLOAT,
                                                       [TW_F16] = TW_CUDNN_DATA_HALF,
                                                       [TW_BF16] = TW_CUDNN_DATA_BFLOAT16 };

/* Descriptors */

/* A list of them ends with one that has no values. */
typedef struct {
    unsigned name, type;
    int64_t count;
    const void *values;
} attribute;

#define ATTRIBUTE(name, type, count, values) { TW_CUDNN_ATTR_##name, TW_CUDNN_TYPE_##type, count, values }
#define GET(descriptor, name, type, most, count, values)                                                  \
    TW_CUDNN_CALL(cudnnBackendGetAttribute, descriptor, TW_CUDNN_ATTR_##name, TW_CUDNN_TYPE_##type, most, \
                  count, values)

static tw_status create(tw_cudnn_plan *plan, unsigned kind, void **descriptor) {
    TW_TRY(TW_CUDNN_CALL(cudnnBackendCreateDescriptor, kind, descriptor));
    plan->descriptors[plan->descriptor_count++] = *descriptor;
    return TW_OK;
}

static tw_status fill(void *descriptor, const attribute *attributes) {
    for (const attribute *a = attributes; a->values; a++)
        TW_TRY(TW_CUDNN_CALL(cudnnBackendSetAttribute, descriptor, a->name, a->type, a->count, a->values));
    return TW_CUDNN_CALL(cudnnBackendFinalize, descriptor);
}

static tw_status describe(tw_cudnn_plan *plan, unsigned kind, const attribute *attributes,
                          void **descriptor) {
    TW_TRY(create(plan, kind, descriptor));
    return fill(*descriptor, attributes);
}

/* The graph */

/* The library has no convolution along one axis. */
static int first_axis(const tw_window *window) { return window->rank == TW_WINDOW_AXES ? TW_Z : TW_Y; }

static tw_status describe_tensor(tw_cudnn_plan *plan, const tw_candidate *candidate, int which,
                                 tw_operand_layout layout, const tw_tensor_info *tensor, void **descriptor) {
    const int skipped = first_axis(&candidate->problem->window), rank = TW_OPERAND_RANK - skipped;
    const int64_t alignment = tensor->alignment;
    layout = tw_dense_layout(layout, tw_order_of_format(candidate->knobs[TW_CUDNN_CHANNELS_LAST]));
    for (int axis = TW_FIRST_SPATIAL_AXIS; axis < rank; axis++) {
        layout.sizes[axis] = layout.sizes[axis + skipped];
        layout.strides[axis] = layout.strides[axis + skipped];
    }
    const attribute attributes[] = { ATTRIBUTE(TENSOR_DATA_TYPE, DATA_TYPE, 1, &library_types[tensor->type]),
                                     ATTRIBUTE(TENSOR_DIMENSIONS, INT64, rank, layout.sizes),
                                     ATTRIBUTE(TENSOR_STRIDES, INT64, rank, layout.strides),
                                     ATTRIBUTE(TENSOR_UNIQUE_ID, INT64, 1, &tensor_ids[which]),
                                     ATTRIBUTE(TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment),
                                     { 0 } };
    return describe(plan, TW_CUDNN_BACKEND_TENSOR_DESCRIPTOR, attributes, descriptor);
}

/* Few engines take uneven padding, so it is even wherever that gives as many outputs. */
static int64_t padding_after(const tw_window_axis *at) {
    const int64_t needed =
        (at->output - 1) * at->stride + (at->taps - 1) * at->dilation + 1 - at->padding - at->input;
    return at->padding >= needed && at->padding < needed + at->stride ? at->padding : tw_max(needed, 0);
}

static tw_status describe_window(tw_cudnn_plan *plan, const tw_problem *p, void **descriptor) {
    const int64_t rank = TW_WINDOW_AXES - first_axis(&p->window);
    const unsigned mode = TW_CUDNN_CROSS_CORRELATION;
    int64_t strides[TW_WINDOW_AXES], dilations[TW_WINDOW_AXES], before[TW_WINDOW_AXES], after[TW_WINDOW_AXES];
    for (int axis = 0; axis < rank; axis++) {
        const tw_window_axis *at = &p->window.axes[first_axis(&p->window) + axis];
        strides[axis] = at->stride;
        dilations[axis] = at->dilation;
        before[axis] = at->padding;
        after[axis] = padding_after(at);
    }
    const attribute attributes[] = { ATTRIBUTE(CONVOLUTION_COMP_TYPE, DATA_TYPE, 1,
                                               &library_types[tw_sum_type(p)]),
                                     ATTRIBUTE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode),
                                     ATTRIBUTE(CONVOLUTION_SPATIAL_DIMS, INT64, 1, &rank),
                                     ATTRIBUTE(CONVOLUTION_PRE_PADDINGS, INT64, rank, before),
                                     ATTRIBUTE(CONVOLUTION_POST_PADDINGS, INT64, rank, after),
                                     ATTRIBUTE(CONVOLUTION_DILATIONS, INT64, rank, dilations),
                                     ATTRIBUTE(CONVOLUTION_FILTER_STRIDES, INT64, rank, strides),
                                     { 0 } };
    return describe(plan, TW_CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, attributes, descriptor);
}

static attribute scale(unsigned name, int value, tw_type type) {
    static const double doubles[] = { 0, 1 };
    static const float floats[] = { 0, 1 };
    return type == TW_F64 ? (attribute){ name, TW_CUDNN_TYPE_DOUBLE, 1, &doubles[value] }
                          : (attribute){ name, TW_CUDNN_TYPE_FLOAT, 1, &floats[value] };
}

static tw_status describe_graph(tw_cudnn_plan *plan, const tw_candidate *candidate, void **graph) {
    const tw_problem *p = candidate->problem;
    const int result = tw_cudnn_result(p);
    tw_layer layer;
    tw_view_as_layer(p, &layer);
    void *x, *w, *y, *window, *operation;
    TW_TRY(describe_tensor(plan, candidate, TW_CUDNN_X, tw_input_layout(&layer), layer.input, &x));
    TW_TRY(describe_tensor(plan, candidate, TW_CUDNN_W, tw_filter_layout(&layer), layer.filter, &w));
    TW_TRY(describe_tensor(plan, candidate, TW_CUDNN_Y, tw_output_layout(&layer, result), &p->tensors[result],
                           &y));
    TW_TRY(describe_window(plan, p, &window));
    const attribute of_operation[] = {
        ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_X, BACKEND_DESCRIPTOR, 1, &x),
        ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_W, BACKEND_DESCRIPTOR, 1, &w),
        ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_Y, BACKEND_DESCRIPTOR, 1, &y),
        ATTRIBUTE(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, BACKEND_DESCRIPTOR, 1, &window),
        scale(TW_CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1, tw_sum_type(p)),
        scale(TW_CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0, tw_sum_type(p)),
        { 0 }
    };
    TW_TRY(
        describe(plan, TW_CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, of_operation, &operation));
    const attribute of_graph[] = { ATTRIBUTE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &operation),
                                   ATTRIBUTE(OPERATIONGRAPH_HANDLE, HANDLE, 1, &plan->handle),
                                   { 0 } };
    return describe(plan, TW_CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, of_graph, graph);
}

/* The engine */

/* Every other note is a loss: narrowed inputs or sums, an order that varies, or a transform, which would
 * spread a NaN to its neighbours. On f32, tensor cores mean TF32. */
static bool allows(const tw_problem *p, unsigned note) {
    const bool is_exact_f32 = p->tensors[p->products[0].a.tensor].type == TW_F32 && p->math == TW_MATH_EXACT;
    return note == TW_CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
           (note == TW_CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !is_exact_f32);
}

static bool keeps_meaning(tw_cudnn_plan *plan, const tw_problem *p, void *configuration) {
    void *engine;
    unsigned notes[MOST_NOTES];
    int64_t count;
    if (create(plan, TW_CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine) != TW_OK ||
        GET(configuration, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &count, &engine) != TW_OK ||
        GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, MOST_NOTES, &count, notes) != TW_OK)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (!allows(p, notes[i]))
            return false;
    return true;
}

/* A suggestion may turn out not to apply, or to need more workspace than the candidate asked for. */
static bool try_engine(tw_cudnn_plan *plan, const tw_candidate *candidate, void *configuration) {
    const attribute attributes[] = { ATTRIBUTE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1,
                                               &configuration),
                                     ATTRIBUTE(EXECUTION_PLAN_HANDLE, HANDLE, 1, &plan->handle),
                                     { 0 } };
    void *execution;
    int64_t count, bytes;
    if (describe(plan, TW_CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, attributes, &execution) != TW_OK ||
        GET(execution, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &count, &bytes) != TW_OK ||
        (size_t)bytes + TW_CUDNN_WORKSPACE_ALIGNMENT > candidate->workspace_bytes)
        return false;
    plan->execution = execution;
    return true;
}

/* Starts from the candidate's choice, and goes round the list. */
static tw_status follow_heuristic(tw_cudnn_plan *plan, const tw_candidate *candidate, void *graph,
                                  unsigned mode) {
    const attribute attributes[] = { ATTRIBUTE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph),
                                     ATTRIBUTE(ENGINEHEUR_MODE, HEUR_MODE, 1, &mode),
                                     { 0 } };
    void *heuristic, *configurations[MOST_ENGINES];
    int64_t count = 0, kept = 0;
    TW_TRY(describe(plan, TW_CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, attributes, &heuristic));
    for (int i = 0; i < MOST_ENGINES; i++)
        TW_TRY(create(plan, TW_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &configurations[i]));
    TW_TRY(GET(heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MOST_ENGINES, &count, configurations));
    for (int i = 0; i < tw_min(count, MOST_ENGINES); i++)
        if (keeps_meaning(plan, candidate->problem, configurations[i]))
            configurations[kept++] = configurations[i];
    for (int i = 0; i < kept; i++)
        if (try_engine(plan, candidate, configurations[(candidate->knobs[TW_CUDNN_CHOICE] + i) % kept]))
            return TW_OK;
    return TW_FAIL(TW_UNSUPPORTED, "cuDNN has no engine for this convolution that keeps its accuracy");
}

static tw_status set_up(tw_cudnn_plan *plan, const tw_candidate *candidate, const tw_device *device) {
    void *graph;
    TW_TRY(tw_cudnn_handle(device, &plan->handle));
    TW_TRY(TW_CUDNN_CALL(cudnnSetStream, plan->handle, NULL)); /* the last call's may be gone */
    TW_TRY(describe_graph(plan, candidate, &graph));
    if (follow_heuristic(plan, candidate, graph, TW_CUDNN_HEUR_MODE_A) == TW_OK)
        return TW_OK;
    return follow_heuristic(plan, candidate, graph, TW_CUDNN_HEUR_MODE_FALLBACK);
}

/* The library allocates and loads on first use, which a capture would otherwise forbid. */
static unsigned enter_library(void) {
    tw_lock(TW_LOCK_CUDNN);
    return tw_cuda_relax_capture();
}

static tw_status leave_library(unsigned mode, tw_status status) {
    tw_cuda_restore_capture(mode);
    tw_unlock(TW_LOCK_CUDNN);
    return status;
}

tw_status tw_cudnn_make_plan(const tw_candidate *candidate, const tw_device *device, tw_cudnn_plan **plan) {
    *plan = calloc(1, sizeof **plan);
    if (!*plan)
        return TW_OUT_OF_MEMORY();
    const unsigned mode = enter_library();
    return leave_library(mode, set_up(*plan, candidate, device));
}

void tw_cudnn_free_plan(tw_cudnn_plan *plan) {
    const unsigned mode = tw_cuda_relax_capture();
    while (plan && plan->descriptor_count > 0)
        tw_cudnn.cudnnBackendDestroyDescriptor(plan->descriptors[--plan->descriptor_count]);
    tw_cuda_restore_capture(mode);
    free(plan);
}

/* Running it */

static tw_status launch(const tw_cudnn_plan *plan, void *arguments, void *stream) {
    TW_TRY(TW_CUDNN_CALL(cudnnSetStream, plan->handle, stream));
    return TW_CUDNN_CALL(cudnnBackendExecute, plan->handle, plan->execution, arguments);
}

tw_status tw_cudnn_execute(const tw_cudnn_plan *plan, void *const addresses[TW_CUDNN_TENSORS],
                           const tw_context *context) {
    char *workspace = context->workspace;
    workspace += -(uintptr_t)workspace % TW_CUDNN_WORKSPACE_ALIGNMENT;
    const attribute attributes[] = { ATTRIBUTE(VARIANT_PACK_DATA_POINTERS, VOID_PTR, TW_CUDNN_TENSORS,
                                               addresses),
                                     ATTRIBUTE(VARIANT_PACK_UNIQUE_IDS, INT64, TW_CUDNN_TENSORS, tensor_ids),
                                     ATTRIBUTE(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace),
                                     { 0 } };
    void *arguments;
    TW_TRY(TW_CUDNN_CALL(cudnnBackendCreateDescriptor, TW_CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &arguments));
    tw_status status = fill(arguments, attributes);
    if (status == TW_OK) {
        const unsigned mode = enter_library();
        status = leave_library(mode, launch(plan, arguments, context->stream));
    }
    tw_cudnn.cudnnBackendDestroyDescriptor(arguments);
    return status;
}
