/* The module's functions, which concern the whole process and no one program. */
#include "binding.h"

#include "cli/command.h"

static PyObject *stats(PyObject *module, PyObject *unused) {
    return Py_BuildValue("{sLsLsLsL}", "launches", (long long)tw_stat(TW_LAUNCHES), "compiles",
                         (long long)tw_stat(TW_COMPILES), "cache_hits", (long long)tw_stat(TW_CACHE_HITS),
                         "fallbacks", (long long)tw_stat(TW_FALLBACKS));
}

static PyObject *doctor(PyObject *module, PyObject *unused) {
    char *text;
    tw_status status;
    WITHOUT_GIL(status = tw_doctor(&text));
    return succeeded(status) ? take_text(text) : NULL;
}

static PyObject *none_unless_failed(tw_status status) {
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *load_plugin(PyObject *module, PyObject *path) {
    PyObject *encoded;
    TRY(PyUnicode_FSConverter(path, &encoded));
    const char *bytes = PyBytes_AsString(encoded);
    tw_status status;
    WITHOUT_GIL(status = tw_load_plugin(bytes));
    Py_DECREF(encoded);
    return none_unless_failed(status);
}

static PyObject *begin_fresh(PyObject *module, PyObject *unused) {
    WITHOUT_GIL(tw_begin_fresh());
    return Py_NewRef(Py_None);
}

static PyObject *end_fresh(PyObject *module, PyObject *unused) {
    WITHOUT_GIL(tw_end_fresh());
    return Py_NewRef(Py_None);
}

static PyObject *begin_profile(PyObject *module, PyObject *unused) {
    tw_status status;
    WITHOUT_GIL(status = tw_begin_profile());
    return none_unless_failed(status);
}

static PyObject *end_profile(PyObject *module, PyObject *unused) {
    char *table, *json, *trace;
    tw_status status;
    WITHOUT_GIL(status = tw_end_profile(&table, &json, &trace));
    TRY(succeeded(status));
    return Py_BuildValue("NNN", take_text(table), take_text(json), take_text(trace));
}

static PyObject *run_command(PyObject *module, PyObject *given) {
    const Py_ssize_t count = PyTuple_Size(given);
    char **arguments = (char **)PyMem_Calloc((size_t)count + 1, sizeof *arguments);
    if (!arguments)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        arguments[i] = PyBytes_AsString(PyTuple_GetItem(given, i));
    int status = 0;
    if (!PyErr_Occurred())
        WITHOUT_GIL(status = tw_run_command(arguments));
    PyMem_Free((void *)arguments);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(status);
}

PyMethodDef process_functions[] = {
    { "stats", stats, METH_NOARGS,
      "stats()\n--\n\nCounts since the process began: launches, compiles, cache_hits and fallbacks." },
    { "doctor", doctor, METH_NOARGS,
      "doctor()\n--\n\nThe devices and libraries found, and how to get the missing ones." },
    { "load_plugin", load_plugin, METH_O,
      "load_plugin(path, /)\n--\n\nLoads a plug-in. Programs compiled afterwards see its devices and "
      "solvers." },
    { "begin_fresh", begin_fresh, METH_NOARGS, "tw_begin_fresh" },
    { "end_fresh", end_fresh, METH_NOARGS, "tw_end_fresh" },
    { "begin_profile", begin_profile, METH_NOARGS, "tw_begin_profile" },
    { "end_profile", end_profile, METH_NOARGS, "Gives the table, its JSON and the trace." },
    { "run_command", run_command, METH_VARARGS,
      "Runs the command on these bytes, and gives its exit status." },
    { "add_solver", add_solver, METH_VARARGS, "Adds a solver to the core, for good." },
    { "lend_bytes", lend_bytes, METH_VARARGS, "A DLPack capsule of bytes that it does not own." },
    { 0 },
};
