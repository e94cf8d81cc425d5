/* A problem, a target and a kernel's memory as plain Python values. solvers/_registry.py names their parts.
 */
#include "solver.h"

#include <stdlib.h>

#define OP_NAME(tag, name, ...) [TW_OP_##tag] = (name),
static const char *const op_names[TW_OP_STORE + 1] = {
    [TW_OP_CAST] = "cast",       [TW_OP_LITERAL] = "literal", [TW_OP_LOAD] = "load",
    [TW_OP_PRODUCT] = "product", [TW_OP_STORE] = "store",     TW_ELEMENTWISE_OPS(OP_NAME)
};

/* The tuple of item(source, i) for each i < count. */
static PyObject *tuple_of(int count, PyObject *(*item)(const void *source, int i), const void *source) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++)
        if (!set_item(tuple, i, item(source, i)))
            Py_CLEAR(tuple);
    return tuple;
}

static PyObject *int32_at(const void *array, int i) { return PyLong_FromLong(((const int32_t *)array)[i]); }
static PyObject *int64_at(const void *array, int i) {
    return PyLong_FromLongLong(((const int64_t *)array)[i]);
}

static PyObject *number_of(tw_value value, tw_type type) {
    return type == TW_F64 || type == TW_F32 ? PyFloat_FromDouble(value.real)
                                            : PyLong_FromLongLong(value.integer);
}

static PyObject *tensor_at(const void *problem, int i) {
    const tw_problem *p = problem;
    const tw_tensor_info *tensor = &p->tensors[i];
    static const char *const roles[] = {
        [TW_VARIABLE] = "variable", [TW_CONSTANT] = "constant", [TW_BY_VALUE] = "number"
    };
    return Py_BuildValue("sNis", tw_type_name(tensor->type), tuple_of(p->rank, int64_at, tensor->strides),
                         tensor->alignment, roles[tensor->role]);
}

static PyObject *product_at(const void *problem, int i) {
    const tw_product *product = &((const tw_problem *)problem)->products[i];
    return Py_BuildValue("iLiL", product->a.tensor, (long long)product->a.depth_stride, product->b.tensor,
                         (long long)product->b.depth_stride);
}

static PyObject *node_at(const void *problem, int i) {
    const tw_node *node = &((const tw_problem *)problem)->nodes[i];
    return Py_BuildValue("ssNiN", op_names[node->op], tw_type_name(node->type),
                         tuple_of(host->arity(node->op), int32_at, node->args), node->index,
                         number_of(node->literal, node->type));
}

PyObject *problem_data(const tw_problem *p) {
    return Py_BuildValue("NLNNNi", tuple_of(p->rank, int64_at, p->extents), (long long)p->depth,
                         tuple_of(p->tensor_count, tensor_at, p), tuple_of(p->product_count, product_at, p),
                         tuple_of(p->node_count, node_at, p), (int)p->math);
}

PyObject *target_data(const tw_target *t) {
    return Py_BuildValue("siiddLN", t->name, t->architecture, t->cores, t->clock_hz, t->memory_bytes_per_s,
                         (long long)t->l1_bytes, PyBool_FromLong(t->is_strict));
}

PyObject *knob_data(const tw_candidate *candidate) {
    return tuple_of(TW_MAX_KNOBS, int32_at, candidate->knobs);
}

typedef struct {
    const tw_problem *problem;
    const tw_value *buffers;
} launch;

static PyObject *argument_at(const void *source, int i) {
    const launch *l = source;
    const tw_tensor_info *tensor = &l->problem->tensors[i];
    const tw_value value = l->buffers[tensor->buffer];
    if (tensor->role == TW_BY_VALUE)
        return number_of(value, tensor->type);
    return PyLong_FromVoidPtr((char *)value.address + tensor->offset * tw_type_size(tensor->type));
}

PyObject *argument_data(const tw_problem *p, const tw_value *buffers) {
    return tuple_of(p->tensor_count, argument_at, &(launch){ p, buffers });
}

/* Lending memory through DLPack */

typedef struct {
    DLManagedTensor managed;
    int64_t bytes, stride;
} loan;

static void end_loan(DLManagedTensor *managed) { free(managed); }

/* Whoever takes the tensor renames the capsule, and calls the deleter itself. */
static void drop_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        end_loan(PyCapsule_GetPointer(capsule, "dltensor"));
}

PyObject *lend_bytes(PyObject *module, PyObject *args) {
    PyObject *address;
    long long bytes;
    int on_gpu, index;
    TRY(PyArg_ParseTuple(args, "O!Lpi", &PyLong_Type, &address, &bytes, &on_gpu, &index));
    loan *made = malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    const DLTensor tensor = { .data = PyLong_AsVoidPtr(address),
                              .device = { on_gpu ? kDLCUDA : kDLCPU, index },
                              .ndim = 1,
                              .dtype = { kDLUInt, 8, 1 },
                              .shape = &made->bytes,
                              .strides = &made->stride };
    *made = (loan){ { tensor, .deleter = end_loan }, bytes, 1 };
    PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(made, "dltensor", drop_capsule);
    if (!capsule)
        free(made);
    return capsule;
}
