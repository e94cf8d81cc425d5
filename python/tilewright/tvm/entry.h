/* Runs a program from TVM's calling convention. The pass adds an ENTRY for each subgraph, and TVM compiles
 * the result, as C or as C++, into the library that it exports. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilewright.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/runtime/c_backend_api.h>

/* A program, compiled for one copy of its constants: each device has its own. */
typedef struct instance {
    struct instance *next;
    tw_program *program;
    const void *constants[TW_MAX_INPUTS];
} instance;

typedef struct {
    const char *text;
    uint64_t constant_mask; /* a bit for each argument */
    int output_rank;        /* in the program; TVM's output may have the first axis split */
    const char *solver;
    tw_math math;
    pthread_mutex_t lock;
    instance *instances;
} entry;

/* Tensors */

/* The pass offers only the types that both sides have. */
static tw_type type_of(DLDataType type) {
    switch (type.code) {
    case kDLFloat: return type.bits == 64 ? TW_F64 : type.bits == 32 ? TW_F32 : TW_F16;
    case kDLBfloat: return TW_BF16;
    case kDLInt: return type.bits == 64 ? TW_I64 : type.bits == 32 ? TW_I32 : TW_I8;
    case kDLUInt: return TW_U8;
    default: return TW_BOOL;
    }
}

static const DLTensor *dl_tensor_of(const TVMFFIAny *argument) {
    return (const DLTensor *)(argument->v_obj + 1);
}

static tw_tensor tensor_of(const DLTensor *from) {
    tw_tensor tensor =
        tw_dense((char *)from->data + from->byte_offset, type_of(from->dtype), from->ndim, from->shape);
    for (int axis = 0; from->strides && axis < from->ndim; axis++)
        tensor.strides[axis] = from->strides[axis];
    tensor.device.kind = from->device.device_type == kDLCUDA ? TW_CUDA : TW_CPU;
    tensor.device.index = tensor.device.kind == TW_CUDA ? from->device.device_id : 0;
    return tensor;
}

/* TVM's outputs are dense. */
static void merge_first_axes(tw_tensor *tensor, int rank) {
    const int extra = tensor->rank - rank;
    if (extra <= 0)
        return;
    int64_t sizes[TW_MAX_RANK];
    memcpy(sizes, tensor->sizes + extra, (size_t)rank * sizeof *sizes);
    for (int axis = 0; axis < extra; axis++)
        sizes[0] *= tensor->sizes[axis];
    const tw_device_id device = tensor->device;
    *tensor = tw_dense(tensor->data, tensor->type, rank, sizes);
    tensor->device = device;
}

/* TVM's threads: a second pool would spin on the same cores. */

typedef struct {
    int count, threads;
    void (*task)(void *argument, int i);
    void *argument;
} job;

static int work(int thread, TVMParallelGroupEnv *group, void *data) {
    job *j = (job *)data;
    if (thread == 0)
        j->threads = group->num_task;
    for (int i = thread; i < j->count; i += group->num_task)
        j->task(j->argument, i);
    return 0;
}

static void parallel_for(void *pool, int count, void (*task)(void *, int), void *argument) {
    job j = { count, 0, task, argument };
    TVMBackendParallelLaunch(work, &j, 0);
}

static int count_threads(void) {
    job j = { 0, 0, NULL, NULL };
    TVMBackendParallelLaunch(work, &j, 0);
    return j.threads;
}

/* Programs */

static int fail(const char *message) {
    TVMFFIErrorSetRaisedFromCStr("RuntimeError", message);
    return -1;
}

/* Its constants are kept alive, since the program may outlast the virtual machine that brought them. */
static int add_instance(entry *e, const instance *wanted, const TVMFFIAny *arguments, int inputs) {
    char names[TW_MAX_INPUTS][sizeof "x2147483647"];
    tw_constant constants[TW_MAX_INPUTS];
    int count = 0;
    for (int i = 0; i < inputs; i++)
        if (e->constant_mask >> i & 1) {
            snprintf(names[i], sizeof names[i], "x%d", i);
            constants[count].name = names[i];
            constants[count++].tensor = tensor_of(dl_tensor_of(&arguments[i]));
        }
    const tw_options options = { sizeof options, e->solver, NULL, e->math, count_threads() };
    instance *made = (instance *)malloc(sizeof *made);
    if (!made)
        return fail("out of memory");
    *made = *wanted;
    if (tw_compile(e->text, constants, count, &options, &made->program) != TW_OK) {
        free(made);
        return fail(tw_last_error());
    }
    for (int i = 0; i < inputs; i++)
        if (e->constant_mask >> i & 1)
            TVMFFIObjectIncRef(arguments[i].v_obj);
    made->next = e->instances;
    e->instances = made;
    return 0;
}

/* NULL after a failure. */
static tw_program *find_program(entry *e, const TVMFFIAny *arguments, int inputs) {
    instance wanted = { NULL, NULL, { NULL } };
    for (int i = 0; i < inputs; i++)
        if (e->constant_mask >> i & 1)
            wanted.constants[i] = tensor_of(dl_tensor_of(&arguments[i])).data;
    pthread_mutex_lock(&e->lock);
    instance *found = e->instances;
    while (found && memcmp((const void *)found->constants, (const void *)wanted.constants,
                           sizeof wanted.constants) != 0)
        found = found->next;
    if (!found && add_instance(e, &wanted, arguments, inputs) == 0)
        found = e->instances;
    pthread_mutex_unlock(&e->lock);
    return found ? found->program : NULL;
}

static int run(entry *e, const TVMFFIAny *arguments, int count) {
    tw_tensor variables[TW_MAX_INPUTS];
    int variable_count = 0;
    if (count < 1 || count > TW_MAX_INPUTS)
        return fail("Tilewright was given the wrong number of tensors");
    for (int i = 0; i < count; i++) {
        if (arguments[i].type_index != kTVMFFITensor)
            return fail("Tilewright takes only tensors");
        const DLTensor *tensor = dl_tensor_of(&arguments[i]);
        if (tensor->device.device_type != kDLCPU && tensor->device.device_type != kDLCUDA)
            return fail("Tilewright runs on TVM's cpu and cuda devices, and on no other");
        if (i < count - 1 && !(e->constant_mask >> i & 1))
            variables[variable_count++] = tensor_of(tensor);
    }
    tw_program *program = find_program(e, arguments, count - 1);
    if (!program)
        return -1;
    const DLDevice device = dl_tensor_of(&arguments[count - 1])->device;
    const tw_context context = { sizeof context, TVMFFIEnvGetStream(device.device_type, device.device_id),
                                 NULL, 0, parallel_for };
    tw_tensor output = tensor_of(dl_tensor_of(&arguments[count - 1]));
    merge_first_axes(&output, e->output_rank);
    return tw_run(program, variables, variable_count, &output, 1, &context) == TW_OK ? 0
                                                                                     : fail(tw_last_error());
}

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif

#define ENTRY(symbol, text, constant_mask, output_rank, solver, math)                                        \
    LINKAGE TVM_FFI_DLL_EXPORT int __tvm_ffi_##symbol(void *self, const TVMFFIAny *arguments, int32_t count, \
                                                      TVMFFIAny *result) {                                   \
        static entry e = {                                                                                   \
            text, constant_mask, output_rank, solver, math, PTHREAD_MUTEX_INITIALIZER, NULL                  \
        };                                                                                                   \
        return run(&e, arguments, count);                                                                    \
    }
