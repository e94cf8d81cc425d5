/* Reads a Python value as a tw_tensor: a number, a NumPy array's buffer, or anything with DLPack. */
#include "binding.h"

typedef struct {
    tensor_library *library;
    PyObject *name, *object;
    purpose use;
    tw_tensor *tensor;
} reading;

static const struct {
    uint8_t code, bits;
} dlpack_types[] = {
    [TW_F64] = { kDLFloat, 64 },
    [TW_F32] = { kDLFloat, 32 },
    [TW_F16] = { kDLFloat, 16 },
    [TW_BF16] = { kDLBfloat, 16 },
    [TW_F8E4M3] = { kDLFloat8_e4m3fn, 8 },
    [TW_F8E5M2] = { kDLFloat8_e5m2, 8 },
    [TW_I8] = { kDLInt, 8 },
    [TW_U8] = { kDLUInt, 8 },
    [TW_I32] = { kDLInt, 32 },
    [TW_I64] = { kDLInt, 64 },
    [TW_BOOL] = { kDLBool, 8 },
};

static bool find_type(DLDataType wanted, tw_type *type) {
    for (*type = 0; *type < sizeof dlpack_types / sizeof *dlpack_types; ++*type)
        if (dlpack_types[*type].code == wanted.code && dlpack_types[*type].bits == wanted.bits)
            return wanted.lanes == 1;
    return false;
}

/* Fails with the library's own reason if it has one, since that says more. */
static bool refuse(const reading *r, PyObject *exception, const char *reason) {
    PyErr_Clear();
    TRY(discard(PyObject_CallMethod((PyObject *)r->library, "diagnose", "OO", r->name, r->object)));
    return RAISE(exception, "%U %s", r->name, reason);
}

static bool start_tensor(const reading *r, void *data, int rank, bool is_read_only) {
    if (rank > TW_MAX_RANK)
        return RAISE(PyExc_ValueError, "%U has %d axes, and the limit is %d", r->name, rank, TW_MAX_RANK);
    if (is_read_only && r->use == TO_WRITE)
        return RAISE(PyExc_ValueError, "%U is read-only", r->name);
    *r->tensor = (tw_tensor){ .data = data, .rank = rank };
    return true;
}

/* Numbers */

static bool read_number(const reading *r) {
    if (r->use == TO_WRITE)
        return RAISE(PyExc_TypeError, "%U is a number, but an output must be a tensor", r->name);
    if (r->library->access == AS_REAL) {
        *r->tensor = tw_real(PyFloat_AsDouble(r->object));
    } else if (r->library->access == AS_BOOL) {
        *r->tensor = tw_integer(PyObject_IsTrue(r->object));
        r->tensor->type = TW_BOOL;
    } else {
        int overflow;
        *r->tensor = tw_integer(PyLong_AsLongLongAndOverflow(r->object, &overflow));
        if (overflow)
            return RAISE(PyExc_ValueError, "%U does not fit in an i64", r->name);
    }
    return !PyErr_Occurred();
}

/* NumPy */

/* Knows only the one-letter formats, which are native and aligned. */
static bool type_from_format(const Py_buffer *view, tw_type *type) {
    DLDataType wanted = { .bits = (uint8_t)(8 * view->itemsize), .lanes = 1 };
    switch (view->format && view->format[0] && !view->format[1] ? view->format[0] : 0) {
    case 'd':
    case 'f':
    case 'e': wanted.code = kDLFloat; break;
    case 'b':
    case 'i':
    case 'l':
    case 'q': wanted.code = kDLInt; break;
    case 'B': wanted.code = kDLUInt; break;
    case '?': wanted.code = kDLBool; break;
    default: return false;
    }
    return find_type(wanted, type);
}

static bool type_from_library(const reading *r, tw_type *type) {
    PyObject *index = PyObject_CallMethod((PyObject *)r->library, "type_of", "OO", r->name, r->object);
    TRY(index);
    *type = (tw_type)PyLong_AsLong(index);
    Py_DECREF(index);
    return !PyErr_Occurred();
}

static bool read_view(const reading *r, const Py_buffer *view) {
    tw_tensor *tensor = r->tensor;
    TRY(start_tensor(r, view->buf, view->ndim, view->readonly));
    TRY(type_from_format(view, &tensor->type) || type_from_library(r, &tensor->type));
    uintptr_t offsets = (uintptr_t)view->buf;
    for (int i = 0; i < view->ndim; i++) {
        tensor->sizes[i] = view->shape[i];
        tensor->strides[i] = view->strides[i] / view->itemsize;
        offsets |= view->shape[i] > 1 ? (uintptr_t)view->strides[i] : 0;
    }
    if (view->len && offsets & (uintptr_t)(view->itemsize - 1))
        return RAISE(PyExc_ValueError, "%U: its elements are not aligned to %zd bytes; pass %U.copy()",
                     r->name, view->itemsize, r->name);
    return true;
}

/* An array's memory lasts as long as the array, so the view need not. */
static bool read_buffer(const reading *r) {
    Py_buffer view;
    if (PyObject_GetBuffer(r->object, &view, PyBUF_RECORDS_RO) != 0) {
        PyErr_Clear(); /* bf16 and fp8 have no format */
        if (PyObject_GetBuffer(r->object, &view, PyBUF_STRIDES) != 0)
            return refuse(r, PyExc_TypeError, "has no buffer");
    }
    const bool read = read_view(r, &view);
    PyBuffer_Release(&view);
    return read;
}

/* DLPack */

static bool find_device(DLDevice given, tw_device_id *device) {
    switch (given.device_type) {
    case kDLCPU:
    case kDLCUDAHost: *device = (tw_device_id){ TW_CPU }; return true;
    case kDLCUDA:
    case kDLCUDAManaged: *device = (tw_device_id){ TW_CUDA, given.device_id }; return true;
    default: return false;
    }
}

/* CuPy divides a negative stride by the element's size as an unsigned number. It is still right in bytes. */
static int64_t signed_stride(int64_t stride, int64_t size) {
    return stride < INT64_MAX / 16 ? stride : (int64_t)((uint64_t)stride * (uint64_t)size) / size;
}

static bool read_dlpack(const reading *r, const DLTensor *given, uint64_t flags) {
    tw_tensor *tensor = r->tensor;
    const bool keeps_no_writes = flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED);
    TRY(start_tensor(r, given->data ? (char *)given->data + given->byte_offset : NULL, given->ndim,
                     keeps_no_writes || r->library->is_immutable));
    if (!find_device(given->device, &tensor->device))
        return refuse(r, PyExc_ValueError, "is on neither the CPU nor a CUDA device");
    if (!find_type(given->dtype, &tensor->type))
        return refuse(r, PyExc_TypeError, "has an element type that the notation lacks");
    uint64_t dense_stride = 1;
    for (int i = given->ndim - 1; i >= 0; i--) {
        tensor->sizes[i] = given->shape[i];
        tensor->strides[i] = given->strides ? signed_stride(given->strides[i], tw_type_size(tensor->type))
                                            : (int64_t)dense_stride;
        dense_stride *= (uint64_t)given->shape[i];
    }
    return true;
}

static bool read_exchanged(const reading *r) {
    DLTensor given;
    if (r->library->exchange->dltensor_from_py_object_no_sync(r->object, &given) != 0)
        return refuse(r, PyExc_TypeError, "has no memory of its own to read");
    return read_dlpack(r, &given, 0);
}

static bool read_capsule(const reading *r, PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return read_dlpack(r, &((DLManagedTensor *)PyCapsule_GetPointer(capsule, "dltensor"))->dl_tensor, 0);
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return RAISE(PyExc_TypeError, "%U: its __dlpack__ gave no DLPack capsule", r->name);
    const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->version.major != DLPACK_MAJOR_VERSION)
        return RAISE(PyExc_TypeError, "%U speaks DLPack %u, and this build speaks %d", r->name,
                     managed->version.major, DLPACK_MAJOR_VERSION);
    return read_dlpack(r, &managed->dl_tensor, managed->flags);
}

/* The capsule is never marked as used, so that dropping it gives the tensor back. */
static PyObject *read_exported(const reading *r) {
    PyObject *capsule =
        PyObject_CallMethodObjArgs((PyObject *)r->library, words.export, r->name, r->object, NULL);
    if (capsule && !read_capsule(r, capsule))
        Py_CLEAR(capsule);
    return capsule;
}

/* PyTorch */

static bool take_flag(PyObject *value, bool *any) {
    *any |= value == Py_True;
    return discard(value);
}

/* DLPack carries neither a gradient nor a pending negation, and would drop them silently. */
static bool check_hidden_state(const reading *r) {
    bool has_any = false;
    TRY(take_flag(PyObject_GetAttr(r->object, words.requires_grad), &has_any));
    TRY(take_flag(PyObject_CallMethodObjArgs(r->object, words.is_neg, NULL), &has_any));
    return !has_any || discard(PyObject_CallMethodObjArgs((PyObject *)r->library, words.check_hidden_state,
                                                          r->name, r->object, NULL));
}

PyObject *read_tensor(tensor_library *library, PyObject *name, PyObject *object, purpose use,
                      tw_tensor *tensor) {
    const reading r = { library, name, object, use, tensor };
    if (library->has_autograd && use != TO_DESCRIBE)
        TRY(check_hidden_state(&r));
    switch (library->access) {
    case AS_BUFFER: TRY(read_buffer(&r)); break;
    case AS_DLPACK:
        if (!library->exchange)
            return read_exported(&r);
        TRY(read_exchanged(&r));
        break;
    default: TRY(read_number(&r));
    }
    return Py_NewRef(object);
}
