/* What a program can do with a call's description alone, without its data. */
#include "binding.h"

/* A method's own arguments follow the call's, which come as a tuple and a dict. */
#define CALL_FORMAT "O!O!"
#define CALL_ARGUMENTS(s) &PyTuple_Type, &(s).positional, &PyDict_Type, &(s).keywords

typedef struct {
    PyObject *positional, *keywords;
    operands operands;
} survey;

/* Release the operands only if this succeeds. */
static bool start_survey(survey *s, const program *p) {
    if (read_arguments(&s->operands, p, s->positional, s->keywords, false))
        return true;
    release_operands(&s->operands);
    return false;
}

/* Gives the core's text, or None if there is none. */
static PyObject *end_survey(survey *s, tw_status status, char *text) {
    const bool done = succeeded(status);
    release_operands(&s->operands);
    if (done)
        return text ? take_text(text) : Py_NewRef(Py_None);
    tw_free(text);
    return NULL;
}

PyObject *result_type_of(PyObject *self, PyObject *args) {
    const program *p = (program *)self;
    survey s;
    s.positional = args;
    s.keywords = NULL;
    TRY(start_survey(&s, p));
    tw_tensor results[TW_MAX_OUTPUTS];
    const tw_status status = tw_infer(p->core, s.operands.tensors, p->input_count, results, p->output_count);
    TRY(discard(end_survey(&s, status, NULL)));
    return PyUnicode_FromString(tw_type_name(results[0].type));
}

PyObject *explain_program(PyObject *self, PyObject *args) {
    const program *p = (program *)self;
    survey s;
    const char *target;
    int format;
    TRY(PyArg_ParseTuple(args, CALL_FORMAT "zi", CALL_ARGUMENTS(s), &target, &format));
    TRY(start_survey(&s, p));
    char *text = NULL;
    tw_status status;
    WITHOUT_GIL(status = tw_explain(p->core, s.operands.tensors, p->input_count, given_outputs(&s.operands),
                                    p->output_count, target, (tw_explain_format)format, &text));
    return end_survey(&s, status, text);
}

PyObject *build_program_ahead(PyObject *self, PyObject *args) {
    const program *p = (program *)self;
    survey s;
    const char *target;
    TRY(PyArg_ParseTuple(args, CALL_FORMAT "z", CALL_ARGUMENTS(s), &target));
    TRY(start_survey(&s, p));
    tw_status status;
    WITHOUT_GIL(status = tw_build_ahead(p->core, s.operands.tensors, p->input_count,
                                        given_outputs(&s.operands), p->output_count, target));
    return end_survey(&s, status, NULL);
}

/* An exception, such as Ctrl-C's, ends the search too. It is raised once the core has saved what it knows. */
static int report_progress(void *callable, int done, int total, const char *candidate) {
    PyGILState_STATE state;
    if (!enter_python(&state))
        return true;
    PyObject *answer =
        PyErr_CheckSignals() ? NULL : PyObject_CallFunction(callable, "iis", done, total, candidate);
    const bool stops = !answer || PyObject_IsTrue(answer);
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return stops;
}

PyObject *tune_program(PyObject *self, PyObject *args) {
    const program *p = (program *)self;
    survey s;
    PyObject *progress;
    tw_tune_options options = { sizeof options, .progress = report_progress };
    TRY(PyArg_ParseTuple(args, CALL_FORMAT "ddppO", CALL_ARGUMENTS(s), &options.seconds, &options.min_seconds,
                         &options.cuts, &options.pin, &progress));
    options.argument = progress;
    TRY(start_survey(&s, p));
    char *report = NULL;
    tw_status status;
    WITHOUT_GIL(status = tw_tune(p->core, s.operands.tensors, p->input_count, given_outputs(&s.operands),
                                 p->output_count, &options, &report));
    return end_survey(&s, status, report);
}
