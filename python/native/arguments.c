/* Matches a call's arguments to a program's inputs and outputs, as Python would for a function. */
#include "binding.h"

void note_place(places *known, tensor_library *library, const tw_tensor *tensor) {
    if (!known->results.library && tensor->device.kind != TW_NUMBER)
        known->results = (place){ library, tensor->device };
    if (!known->queue.library && tensor->device.kind == TW_CUDA)
        known->queue = (place){ library, tensor->device };
}

bool add_operand(operands *o, tensor_library *library, PyObject *name, PyObject *object, purpose use) {
    TRY(library);
    TRY(o->owners[o->count] = read_tensor(library, name, object, use, &o->tensors[o->count]));
    note_place(&o->places, library, &o->tensors[o->count]);
    o->libraries[o->count++] = library;
    return true;
}

void release_operands(operands *o) {
    while (o->count > 0)
        Py_DECREF(o->owners[--o->count]);
}

static bool is_out(PyObject *name) { return name == words.out || PyUnicode_Compare(name, words.out) == 0; }

static bool match_keyword(operands *o, PyObject *name, PyObject *value, PyObject **values) {
    const program *p = o->program;
    PyObject *position = PyDict_GetItemWithError(p->positions, name);
    if (!position && is_out(name)) {
        o->out = value == Py_None ? NULL : value;
        return true;
    }
    if (!position)
        return RAISE(PyExc_TypeError, "the program has no input %R: its inputs are %R", name, p->inputs);
    if (position == Py_None)
        return RAISE(PyExc_TypeError, "%R is a constant of the program, so a call cannot give it", name);
    const long index = PyLong_AsLong(position);
    if (values[index])
        return RAISE(PyExc_TypeError, "the input %R is given twice, by position and by name", name);
    values[index] = value;
    return true;
}

static bool match_arguments(operands *o, PyObject *args, PyObject *kwargs, PyObject **values) {
    const program *p = o->program;
    const Py_ssize_t positional = PyTuple_Size(args);
    if (positional > p->input_count)
        return RAISE(PyExc_TypeError, "the program's inputs are %R, but %zd are given", p->inputs,
                     positional);
    for (int i = 0; i < positional; i++)
        values[i] = PyTuple_GetItem(args, i);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; kwargs && PyDict_Next(kwargs, &at, &name, &value);)
        TRY(match_keyword(o, name, value, values));
    for (int i = 0; i < p->input_count; i++)
        if (!values[i])
            return RAISE(PyExc_TypeError, "the input %R is missing", PyTuple_GetItem(p->inputs, i));
    return true;
}

PyObject *output_at(PyObject *out, int index) {
    return PyTuple_Check(out) ? PyTuple_GetItem(out, index) : out;
}

const tw_tensor *given_outputs(const operands *o) {
    return o->out ? o->tensors + o->program->input_count : NULL;
}

static bool read_outputs(operands *o, purpose use) {
    const int count = o->program->output_count;
    if (count > 1 && !PyTuple_Check(o->out))
        return RAISE(PyExc_TypeError, "the program has %d outputs, so out must be a tuple", count);
    if (PyTuple_Check(o->out) && PyTuple_Size(o->out) != count)
        return RAISE(PyExc_ValueError, "out has %zd tensors, but the program gives %d", PyTuple_Size(o->out),
                     count);
    for (int i = 0; i < count; i++) {
        PyObject *name = count == 1 ? words.out : words.outs[i], *object = output_at(o->out, i);
        TRY(add_operand(o, library_of(name, object), name, object, use));
    }
    return true;
}

static void start_operands(operands *o, const program *p) {
    o->program = p; /* the arrays are not zeroed: they take 14 KiB */
    o->out = NULL;
    o->places = (places){ 0 };
    o->count = 0;
}

bool read_arguments(operands *o, const program *p, PyObject *args, PyObject *kwargs, bool will_run) {
    start_operands(o, p);
    PyObject *values[TW_MAX_INPUTS] = { 0 };
    TRY(match_arguments(o, args, kwargs, values));
    for (int i = 0; i < p->input_count; i++) {
        PyObject *name = PyTuple_GetItem(p->inputs, i);
        TRY(add_operand(o, library_of(name, values[i]), name, values[i], will_run ? TO_READ : TO_DESCRIBE));
    }
    if (o->out)
        TRY(read_outputs(o, will_run ? TO_WRITE : TO_DESCRIBE));
    if (!o->places.results.library)
        o->places.results = p->constants.results;
    if (!o->places.queue.library)
        o->places.queue = p->constants.queue;
    return true;
}

bool read_in_order(operands *o, const program *p, PyObject *tensors) {
    start_operands(o, p);
    const int count = p->input_count + p->output_count;
    if (PyTuple_Size(tensors) != count)
        return RAISE(PyExc_TypeError, "the program has %d inputs and outputs, but %zd are given", count,
                     PyTuple_Size(tensors));
    for (int i = 0; i < count; i++) {
        PyObject *name = i < p->input_count ? PyTuple_GetItem(p->inputs, i) : words.out;
        PyObject *tensor = PyTuple_GetItem(tensors, i);
        TRY(add_operand(o, library_of(name, tensor), name, tensor, TO_DESCRIBE));
    }
    return true;
}
