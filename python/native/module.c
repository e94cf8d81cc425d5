/* tilewright._core: the module, and its errors. */
#include "binding.h"

#include <string.h>

word_table words;
PyObject *needs_gradient;

PyObject *decode(const char *text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

static PyObject *exception_for(tw_status status) {
    switch (status) {
    case TW_BAD_VALUE:
    case TW_UNSUPPORTED: return PyExc_ValueError;
    case TW_BAD_TYPE: return PyExc_TypeError;
    case TW_BAD_INDEX: return PyExc_IndexError;
    case TW_NO_MEMORY: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
    }
}

bool succeeded(tw_status status) {
    TRY(!PyErr_Occurred());
    if (status == TW_OK)
        return true;
    PyObject *message = decode(tw_last_error());
    if (message)
        PyErr_SetObject(exception_for(status), message);
    Py_XDECREF(message);
    return false;
}

PyObject *take_text(char *text) {
    PyObject *decoded = decode(text);
    tw_free(text);
    return decoded;
}

bool discard(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

bool set_item(PyObject *tuple, int index, PyObject *item) {
    return item && PyTuple_SetItem(tuple, index, item) == 0;
}

static bool make_words(void) {
    TRY(words.check_hidden_state = PyUnicode_InternFromString("check_hidden_state"));
    TRY(words.export = PyUnicode_InternFromString("export"));
    TRY(words.hold = PyUnicode_InternFromString("hold"));
    TRY(words.is_neg = PyUnicode_InternFromString("is_neg"));
    TRY(words.maker = PyUnicode_InternFromString("maker"));
    TRY(words.out = PyUnicode_InternFromString("out"));
    TRY(words.requires_grad = PyUnicode_InternFromString("requires_grad"));
    TRY(words.wrote = PyUnicode_InternFromString("wrote"));
    for (int i = 0; i < TW_MAX_OUTPUTS; i++)
        TRY(words.outs[i] = PyUnicode_FromFormat("out[%d]", i));
    return true;
}

static bool add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    const bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added;
}

static bool fill_module(PyObject *module) {
    TRY(make_words());
    TRY(needs_gradient = PyErr_NewException("tilewright._core.NeedsGradient", PyExc_ValueError, NULL));
    TRY(PyModule_AddObjectRef(module, "NeedsGradient", needs_gradient) == 0);
    TRY(add_type(module, &library_spec));
    TRY(add_type(module, &program_spec));
    TRY(PyModule_AddIntMacro(module, AS_BOOL) == 0);
    TRY(PyModule_AddIntMacro(module, AS_INTEGER) == 0);
    TRY(PyModule_AddIntMacro(module, AS_REAL) == 0);
    TRY(PyModule_AddIntMacro(module, AS_BUFFER) == 0);
    TRY(PyModule_AddIntMacro(module, AS_DLPACK) == 0);
    tw_listen(log_notice);
    return PyModule_AddStringConstant(module, "version", tw_version()) == 0;
}

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "tilewright._core", .m_size = -1,
                                  .m_methods = process_functions };

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
