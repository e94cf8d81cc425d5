/* The base of tilewright.Program: a tw_program, and references to its constants. */
#include "binding.h"

#include <string.h>

/* library.hold gives a tensor on the same memory that nobody else can point elsewhere. */
static bool read_constant(program *p, PyObject *name, PyObject *object, tw_constant *constant) {
    if (!PyUnicode_Check(name))
        return RAISE(PyExc_TypeError, "constants: the name %R is not a string", name);
    Py_ssize_t length;
    TRY(constant->name = PyUnicode_AsUTF8AndSize(name, &length));
    if (strlen(constant->name) != (size_t)length)
        return RAISE(PyExc_ValueError, "the program has no input %R", name);
    tensor_library *library = library_of(name, object);
    TRY(library);
    PyObject *held = PyObject_CallMethodObjArgs((PyObject *)library, words.hold, object, NULL);
    TRY(held);
    PyObject *owner = read_tensor(library, name, held, TO_READ, &constant->tensor);
    Py_DECREF(held);
    TRY(owner);
    note_place(&p->constants, library, &constant->tensor);
    const bool kept = PyList_Append(p->owners, object) == 0 && PyList_Append(p->owners, owner) == 0;
    Py_DECREF(owner);
    return kept && PyDict_SetItem(p->positions, name, Py_None) == 0;
}

static bool compile(program *p, const char *text, PyObject *given, const tw_options *options) {
    tw_constant constants[TW_MAX_INPUTS];
    int count = 0;
    PyObject *name, *object;
    for (Py_ssize_t at = 0; PyDict_Next(given, &at, &name, &object); count++) {
        if (count == TW_MAX_INPUTS)
            return RAISE(PyExc_ValueError, "constants: a program has at most %d inputs", TW_MAX_INPUTS);
        TRY(read_constant(p, name, object, &constants[count]));
    }
    tw_status status;
    WITHOUT_GIL(status = tw_compile(text, constants, count, options, &p->core));
    return succeeded(status);
}

static bool name_input(program *p, int index) {
    PyObject *name = PyUnicode_InternFromString(tw_input_name(p->core, index));
    TRY(name && PyTuple_SetItem(p->inputs, index, name) == 0);
    PyObject *position = PyLong_FromLong(index);
    const bool named = position && PyDict_SetItem(p->positions, name, position) == 0;
    Py_XDECREF(position);
    return named;
}

static bool fill_program(program *p, PyObject *args) {
    const char *text;
    PyObject *constants;
    int math;
    tw_options options = { sizeof options };
    TRY(PyArg_ParseTuple(args, "sO!sziipppz", &text, &PyDict_Type, &constants, &options.solver,
                         &options.device, &math, &options.threads, &options.invariant, &options.tune,
                         &options.strict, &options.choices));
    options.math = (tw_math)math;
    TRY(p->positions = PyDict_New());
    TRY(p->owners = PyList_New(0));
    TRY(compile(p, text, constants, &options));
    p->input_count = tw_input_count(p->core);
    p->output_count = tw_output_count(p->core);
    TRY(p->inputs = PyTuple_New(p->input_count));
    for (int i = 0; i < p->input_count; i++)
        TRY(name_input(p, i));
    return true;
}

static PyObject *new_program(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !fill_program((program *)self, args))
        Py_CLEAR(self);
    return self;
}

static int traverse_program(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((program *)self)->owners);
    return 0;
}

static void free_program(PyObject *self) {
    program *p = (program *)self;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    WITHOUT_GIL(tw_program_free(p->core));
    Py_XDECREF(p->inputs);
    Py_XDECREF(p->positions);
    Py_XDECREF(p->owners);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

static PyObject *get_inputs(PyObject *self, void *unused) { return Py_NewRef(((program *)self)->inputs); }

static PyGetSetDef properties[] = {
    { "inputs", get_inputs, .doc = "The names that a call must give, in order of first appearance." },
    { 0 },
};

static PyMethodDef methods[] = {
    { "check", check_program, METH_NOARGS,
      "check($self, /)\n--\n\nWaits for the current stream, and raises for a bad index or offset that the "
      "GPU found." },
    { "_launch", launch_program, METH_VARARGS,
      "Runs on the inputs and then the outputs, unseen by autograd." },
    { "_explain", explain_program, METH_VARARGS, "The report in a tw_explain_format, for a target or None." },
    { "_tune", tune_program, METH_VARARGS, "Tunes a call, and gives the report as JSON." },
    { "_build_ahead", build_program_ahead, METH_VARARGS, "Compiles a call's kernels, for a target or None." },
    { "_result_type", result_type_of, METH_VARARGS, "The name of the type of a call's first result." },
    { 0 },
};

static PyType_Slot slots[] = {
    { Py_tp_new, new_program },
    { Py_tp_call, call_program },
    { Py_tp_traverse, traverse_program },
    { Py_tp_dealloc, free_program },
    { Py_tp_getset, properties },
    { Py_tp_methods, methods },
    { 0 },
};

PyType_Spec program_spec = {
    .name = "tilewright._core.Program",
    .basicsize = sizeof(program),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .slots = slots,
};
