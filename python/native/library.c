/* The base of the classes in _libraries.py: the few facts that every call needs, where C can read them. */
#include "binding.h"

/* The newest table in the capsule's chain that this build can use, or NULL. */
static const DLPackExchangeAPI *usable_exchange(const DLPackExchangeAPIHeader *header) {
    while (header && header->version.major != DLPACK_MAJOR_VERSION)
        header = header->prev_api;
    const DLPackExchangeAPI *exchange = (const DLPackExchangeAPI *)header;
    return exchange && exchange->dltensor_from_py_object_no_sync ? exchange : NULL;
}

static int init_library(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = { "access",      "exchange", "has_autograd", "is_immutable", "lends_workspace",
                                "split_range", NULL };
    int access, has_autograd = 0, is_immutable = 0, lends_workspace = 0;
    PyObject *capsule = NULL;
    unsigned long long split_range = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "i|$OpppK", keywords, &access, &capsule, &has_autograd,
                                     &is_immutable, &lends_workspace, &split_range))
        return -1;
    tensor_library *library = (tensor_library *)self;
    library->access = (access_kind)access;
    library->has_autograd = has_autograd;
    library->is_immutable = is_immutable;
    library->lends_workspace = lends_workspace;
    library->split_range = (range_splitter *)(uintptr_t)split_range; // NOLINT(performance-no-int-to-ptr)
    if (PyCapsule_IsValid(capsule, "dlpack_exchange_api"))
        library->exchange = usable_exchange(PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
    return 0;
}

PyType_Spec library_spec = {
    .name = "tilewright._core.Library",
    .basicsize = sizeof(tensor_library),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){ { Py_tp_init, init_library }, { 0 } },
};

/* Asks _libraries.library_of, whose answer is a library or the reason why the type has none. */
static PyObject *classify(PyObject *type) {
    static PyObject *classifier;
    if (!classifier) {
        PyObject *module = PyImport_ImportModule("tilewright._libraries");
        TRY(module);
        classifier = PyObject_GetAttrString(module, "library_of");
        Py_DECREF(module);
        TRY(classifier);
    }
    return PyObject_CallFunctionObjArgs(classifier, type, NULL);
}

tensor_library *library_of(PyObject *name, PyObject *object) {
    static PyObject *last_type, *last_library; /* most arguments are like the one before */
    PyObject *type = (PyObject *)Py_TYPE(object);
    if (type == last_type)
        return (tensor_library *)last_library;
    PyObject *answer = classify(type);
    TRY(answer);
    if (PyUnicode_Check(answer)) {
        PyErr_Format(PyExc_TypeError, "%U %U", name, answer);
        Py_DECREF(answer);
        return NULL;
    }
    Py_DECREF(answer);
    PyObject *replaced = last_type;
    last_type = type;
    last_library = answer;
    Py_IncRef(type); /* unlike 3.11's macros, these functions know that later Pythons' types are immortal */
    Py_DecRef(replaced);
    return (tensor_library *)answer;
}

tensor_library *default_library(void) {
    PyObject *library = classify(Py_None);
    return discard(library) ? (tensor_library *)library : NULL;
}

bool has_channels_last(const tw_tensor *dense) {
    for (int axis = 2; axis < dense->rank; axis++)
        if (dense->sizes[axis] > 1)
            return dense->sizes[1] > 1 && dense->strides[1] == 1;
    return false;
}

static bool fill_request(PyObject *request, const tw_tensor *like, tw_device_id device) {
    TRY(set_item(request, 0, PyLong_FromLong(like->type)));
    TRY(set_item(request, 1, device.kind == TW_CUDA ? PyLong_FromLong(device.index) : Py_NewRef(Py_None)));
    TRY(set_item(request, 2, PyBool_FromLong(has_channels_last(like))));
    for (int i = 0; i < like->rank; i++)
        TRY(set_item(request, 3 + i, PyLong_FromLongLong(like->sizes[i])));
    return true;
}

/* library.maker(type, gpu, channels_last, *sizes) */
static PyObject *find_maker(tensor_library *library, const tw_tensor *like, tw_device_id device) {
    PyObject *method = PyObject_GetAttr((PyObject *)library, words.maker);
    PyObject *request = method ? PyTuple_New(3 + like->rank) : NULL;
    PyObject *maker =
        request && fill_request(request, like, device) ? PyObject_Call(method, request, NULL) : NULL;
    Py_XDECREF(request);
    Py_XDECREF(method);
    return maker;
}

PyObject *make_tensor(tensor_library *library, const tw_tensor *like, tw_device_id device) {
    PyObject *maker = find_maker(library, like, device);
    TRY(maker);
    PyObject *made = PyObject_CallNoArgs(maker);
    Py_DECREF(maker);
    return made;
}

bool find_stream(tensor_library *library, tw_device_id device, void **stream) {
    if (library->exchange)
        return library->exchange->current_work_stream(kDLCUDA, device.index, stream) == 0;
    PyObject *address = PyObject_CallMethod((PyObject *)library, "stream", "i", device.index);
    TRY(address);
    *stream = PyLong_AsVoidPtr(address);
    Py_DECREF(address);
    return !PyErr_Occurred();
}

typedef struct {
    void (*task)(void *argument, int i);
    void *argument;
} tasks;

static void run_tasks(int64_t begin, int64_t end, void *all) {
    const tasks *t = all;
    for (int64_t i = begin; i < end; i++)
        t->task(t->argument, (int)i);
}

/* Its status reports only an exception from a task, and ours throw none. */
static void run_on_library(void *library, int count, void (*task)(void *argument, int i), void *argument) {
    ((tensor_library *)library)->split_range(0, count, 1, run_tasks, &(tasks){ task, argument });
}

void borrow_threads(tensor_library *library, tw_context *context) {
    if (!library || !library->split_range)
        return;
    context->parallel_for = run_on_library;
    context->pool = library;
}
