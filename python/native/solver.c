/* A plug-in whose solvers are Python objects. Each solver's `state` is an Adapter of solvers/_registry.py. */
#include "solver.h"

#include <stdlib.h>
#include <string.h>

const tw_host *host;

static tw_status refuse_to_enter(void) {
    host->set_error("Python was interrupted, or is shutting down");
    return TW_FAILED;
}

/* Turns the pending exception into a status and a message. */
static tw_status report_failure(PyObject *adapter) {
    PyObject *exception = catch_exception();
    PyObject *verdict = exception ? PyObject_CallMethod(adapter, "diagnose", "(O)", exception) : NULL;
    int status = TW_FAILED;
    const char *message;
    if (verdict && PyArg_ParseTuple(verdict, "is", &status, &message))
        host->set_error("%s", message);
    else
        refuse_to_enter();
    Py_XDECREF(verdict);
    Py_XDECREF(exception);
    return (tw_status)status;
}

static tw_status leave_python(PyGILState_STATE state, PyObject *adapter, bool done) {
    const tw_status status = done ? TW_OK : report_failure(adapter);
    PyGILState_Release(state);
    return status;
}

/* Proposing */

static bool offer(PyObject *given, const tw_problem *problem, tw_offers *offers) {
    tw_candidate candidate = { problem };
    PyObject *knobs;
    TRY(PyArg_ParseTuple(given, "dO!", &candidate.cost.math_s, &PyTuple_Type, &knobs));
    for (int i = 0; i < PyTuple_Size(knobs) && i < TW_MAX_KNOBS; i++)
        TRY(PyArg_Parse(PyTuple_GetItem(knobs, i), "i", &candidate.knobs[i]));
    host->offer(offers, &candidate);
    return true;
}

static bool is_plain(const tw_operand *operand) {
    return operand->fetch == TW_STRIDED && operand->decode == TW_AS_STORED;
}

/* Work on constants alone runs under a lock of the core's. Python code there would deadlock if it called a
 * program, or if another thread forked while holding the GIL. */
static bool applies(const tw_problem *p, tw_offers *offers) {
    for (int i = 0; i < p->product_count; i++)
        if (!is_plain(&p->products[i].a) || !is_plain(&p->products[i].b))
            return host->object(offers, "takes only strided operands, as they are stored");
    if (p->reduced_axes || p->has_lookups)
        return host->object(offers, "takes no %s", p->reduced_axes ? "reductions" : "lookups");
    if (p->tensors[p->nodes[p->node_count - 1].index].role == TW_CONSTANT)
        return host->object(offers, "does no work on constants alone: add 'own' to the solver list");
    return true;
}

static tw_status ask_for_offers(PyObject *adapter, const tw_problem *p, const tw_target *target,
                                tw_offers *offers) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return refuse_to_enter();
    PyObject *list = PyObject_CallMethod(adapter, "propose", "NN", problem_data(p), target_data(target));
    bool done = list != NULL;
    for (Py_ssize_t i = 0; done && i < PyList_Size(list); i++)
        done = offer(PyList_GetItem(list, i), p, offers);
    Py_XDECREF(list);
    return leave_python(state, adapter, done);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (applies(p, offers) && ask_for_offers(solver->state, p, target, offers) != TW_OK)
        host->object(offers, "%s", tw_last_error());
}

/* Generating code */

static PyObject *ask(const char *method, const tw_candidate *candidate, const tw_target *target) {
    return PyObject_CallMethod(candidate->solver->state, method, "NNN", problem_data(candidate->problem),
                               knob_data(candidate), target_data(target));
}

static tw_status print_source(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return refuse_to_enter();
    PyObject *text = ask("source", candidate, target);
    const char *utf8 = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (utf8)
        host->print(source, "%s", utf8);
    Py_XDECREF(text);
    return leave_python(state, candidate->solver->state, utf8 != NULL);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    if (print_source(candidate, target, source) != TW_OK)
        host->print(source, "# %s\n", tw_last_error());
}

/* The solver keeps what it compiles, so a binary is only a report. Each distinct one is kept for good. */
static bool keep_report(const char *report, const tw_binary **binary) {
    static struct kept {
        struct kept *next;
        tw_binary binary;
        char report[];
    } *all;
    struct kept *kept = all;
    while (kept && strcmp(kept->report, report) != 0)
        kept = kept->next;
    if (!kept) {
        const size_t bytes = strlen(report) + 1;
        if (!(kept = malloc(sizeof *kept + bytes)))
            return PyErr_NoMemory();
        kept->binary = (tw_binary){ .report = memcpy(kept->report, report, bytes) };
        kept->next = all;
        all = kept;
    }
    *binary = &kept->binary;
    return true;
}

static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return refuse_to_enter();
    PyObject *report = ask("compile", candidate, target);
    const char *utf8 = report ? PyUnicode_AsUTF8AndSize(report, NULL) : NULL;
    const bool done = utf8 && keep_report(utf8, binary);
    Py_XDECREF(report);
    return leave_python(state, candidate->solver->state, done);
}

/* Kernels */

typedef struct {
    tw_kernel kernel;
    tw_problem *problem;
    int device_index;
    PyObject *adapter, *function;
} python_kernel;

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const python_kernel *self = (const python_kernel *)kernel;
    PyGILState_STATE state;
    if (!enter_python(&state))
        return refuse_to_enter();
    PyObject *result = PyObject_CallFunction(self->function, "NiN", argument_data(self->problem, buffers),
                                             self->device_index, PyLong_FromVoidPtr(context->stream));
    return leave_python(state, self->adapter, discard(result));
}

static void free_kernel(tw_kernel *kernel) {
    python_kernel *self = (python_kernel *)kernel;
    release_anywhere(self->function);
    free(self->problem);
    free(self);
}

/* Steals `function`, which may be a failed call's NULL. */
static bool make_kernel(PyObject *function, const tw_candidate *candidate, const tw_device *device,
                        tw_kernel **kernel) {
    TRY(function);
    python_kernel *self = malloc(sizeof *self);
    tw_problem *problem = host->clone(candidate->problem);
    if (!self || !problem) {
        free(self);
        free(problem);
        Py_DECREF(function);
        return PyErr_NoMemory();
    }
    *self = (python_kernel){
        { run, free_kernel }, problem, device->id.index, candidate->solver->state, function
    };
    *kernel = &self->kernel;
    return true;
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return refuse_to_enter();
    const bool done = make_kernel(ask("bind", candidate, target), candidate, device, kernel);
    return leave_python(state, candidate->solver->state, done);
}

/* Registering. The core starts a plug-in only once, so each solver is one. */

static _Thread_local const tw_solver *newcomer;

static tw_status start(const tw_host *given) {
    host = given;
    return host->add_solver(newcomer);
}

static bool add_as_plugin(const tw_solver *solver) {
    tw_plugin *plugin = malloc(sizeof *plugin);
    if (!plugin)
        return PyErr_NoMemory();
    *plugin = (tw_plugin){ TW_PLUGIN_LAYOUT, start };
    tw_status status;
    newcomer = solver;
    WITHOUT_GIL(status = tw_add_plugin(plugin));
    newcomer = NULL;
    if (status != TW_OK)
        free(plugin);
    return succeeded(status);
}

PyObject *add_solver(PyObject *module, PyObject *args) {
    tw_solver solver = {
        .kind = TW_ON_REQUEST, .propose = propose, .render = render, .compile = compile, .bind = bind
    };
    PyObject *adapter, *knobs;
    int device;
    TRY(PyArg_ParseTuple(args, "OssiO!d", &adapter, &solver.name, &solver.file, &device, &PyTuple_Type,
                         &knobs, &solver.compile_s));
    if (PyTuple_Size(knobs) > TW_MAX_KNOBS)
        return PyErr_Format(PyExc_ValueError, "a solver has at most %d knobs", TW_MAX_KNOBS);
    for (int i = 0; i < PyTuple_Size(knobs); i++)
        TRY(PyArg_Parse(PyTuple_GetItem(knobs, i), "s", &solver.knob_names[i]));
    solver.device = (tw_device_kind)device;
    solver.state = adapter;
    TRY(add_as_plugin(&solver));
    /* The core borrows the adapter and the names for good. */
    for (int i = 0; i < PyTuple_Size(args); i++)
        Py_IncRef(PyTuple_GetItem(args, i));
    return Py_NewRef(Py_None);
}
