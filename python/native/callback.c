/* Calls from the core back into Python, on any thread.
 *
 * Every call into the core that can take a lock releases the GIL first, so a callback can always get it. An
 * exception that a callback leaves set, such as KeyboardInterrupt, keeps later callbacks from running, and
 * `succeeded` raises it once the core has returned. */
#include "binding.h"

bool enter_python(PyGILState_STATE *state) {
    if (!Py_IsInitialized())
        return false;
    *state = PyGILState_Ensure();
    if (!PyErr_Occurred())
        return true;
    PyGILState_Release(*state);
    return false;
}

PyObject *catch_exception(void) {
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(traceback);
    Py_DecRef(type);
    return exception;
}

void release_anywhere(PyObject *object) {
    if (!Py_IsInitialized())
        return;
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DecRef(object);
    PyGILState_Release(state);
}

void log_notice(const char *message) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return;
    PyObject *logging = PyImport_ImportModule("logging");
    PyObject *logger = logging ? PyObject_CallMethod(logging, "getLogger", "s", "tilewright") : NULL;
    if (logger)
        discard(PyObject_CallMethod(logger, "warning", "N", decode(message)));
    Py_XDECREF(logger);
    Py_XDECREF(logging);
    if (PyErr_Occurred())
        Py_XDECREF(catch_exception()); /* a broken log must not fail the call */
    PyGILState_Release(state);
}
