/* A call: plan, have the inputs' library make the results and the workspace, and run on its stream. */
#include "binding.h"

typedef struct {
    operands operands;
    tw_plan *plan;
    PyObject *results; /* what the caller gets: a tensor, or a tuple of them */
    PyObject *workspace;
} call;

static bool start_call(call *c, PyObject *self, PyObject *args, PyObject *kwargs) {
    c->plan = NULL;
    c->results = c->workspace = NULL;
    return read_arguments(&c->operands, (program *)self, args, kwargs, true);
}

/* The workspace can go while kernels are queued, since its allocator reuses memory in stream order. */
static PyObject *end_call(call *c, bool done) {
    tw_plan_free(c->plan);
    release_operands(&c->operands);
    Py_XDECREF(c->workspace);
    if (!done)
        Py_CLEAR(c->results);
    return c->results;
}

static bool prepare(call *c, const tw_tensor *outputs) {
    const operands *o = &c->operands;
    const program *p = o->program;
    tw_status status;
    tw_plan_free(c->plan);
    WITHOUT_GIL(status = tw_prepare(p->core, o->tensors, p->input_count, outputs, p->output_count, &c->plan));
    return succeeded(status);
}

static bool add_result(call *c, int index, const tw_tensor *like) {
    operands *o = &c->operands;
    place *home = &o->places.results;
    if (!home->library) /* the inputs are all numbers */
        TRY(home->library = default_library());
    const bool is_alone = o->program->output_count == 1;
    if (!is_alone && !c->results)
        TRY(c->results = PyTuple_New(o->program->output_count));
    PyObject *result = make_tensor(home->library, like, home->device);
    TRY(result);
    if (is_alone)
        c->results = result;
    else
        PyTuple_SetItem(c->results, index, result);
    return add_operand(o, library_of(words.out, result), words.out, result, TO_DESCRIBE);
}

static bool prepare_with_new_results(call *c) {
    const operands *o = &c->operands;
    TRY(prepare(c, NULL));
    for (int i = 0; i < o->program->output_count; i++)
        TRY(add_result(c, i, tw_plan_output(c->plan, i)));
    /* With no tensor among the inputs, the plan expects results on the program's device. And some libraries
     * make only row-major tensors. */
    const tw_tensor *results = o->tensors + o->program->input_count;
    bool are_as_planned = results->device.kind == tw_plan_output(c->plan, 0)->device.kind;
    for (int i = 0; i < o->program->output_count; i++)
        are_as_planned &= has_channels_last(&results[i]) == has_channels_last(tw_plan_output(c->plan, i));
    return are_as_planned || prepare(c, results);
}

static bool borrow_workspace(call *c, tw_context *context) {
    const place *queue = &c->operands.places.queue;
    const size_t bytes = tw_plan_workspace_bytes(c->plan);
    if (bytes == 0 || !queue->library->lends_workspace)
        return true;
    tw_tensor memory = tw_vector(NULL, TW_U8, (int64_t)bytes);
    PyObject *made = make_tensor(queue->library, &memory, queue->device);
    TRY(made);
    c->workspace = read_tensor(queue->library, words.out, made, TO_DESCRIBE, &memory);
    Py_DECREF(made);
    context->workspace = memory.data;
    context->workspace_bytes = bytes;
    return c->workspace != NULL;
}

static bool launch(call *c) {
    const operands *o = &c->operands;
    const program *p = o->program;
    const place *queue = &o->places.queue;
    tw_context context = { sizeof context };
    borrow_threads(o->places.results.library, &context);
    if (queue->library) {
        TRY(find_stream(queue->library, queue->device, &context.stream));
        TRY(borrow_workspace(c, &context));
    }
    tw_status status;
    WITHOUT_GIL(status = tw_plan_run(c->plan, o->tensors, p->input_count, o->tensors + p->input_count,
                                     p->output_count, &context));
    TRY(succeeded(status));
    return !queue->library || queue->library->exchange ||
           discard(PyObject_CallMethod((PyObject *)queue->library, "finish", "i", queue->device.index));
}

/* Autograd must hear that a tensor changed, in case it saved the old values. */
static bool report_writes(const operands *o) {
    for (int i = 0; i < o->program->output_count; i++) {
        tensor_library *library = o->libraries[o->program->input_count + i];
        if (library->has_autograd)
            TRY(discard(
                PyObject_CallMethodObjArgs((PyObject *)library, words.wrote, output_at(o->out, i), NULL)));
    }
    return true;
}

static bool run(call *c) {
    const operands *o = &c->operands;
    if (!o->out)
        return prepare_with_new_results(c) && launch(c);
    c->results = Py_NewRef(o->out);
    return prepare(c, given_outputs(o)) && launch(c) && report_writes(o);
}

PyObject *call_program(PyObject *self, PyObject *args, PyObject *kwargs) {
    call c;
    const bool done = start_call(&c, self, args, kwargs) && run(&c);
    if (done && c.operands.places.queue.library)
        ((program *)self)->last_queue = c.operands.places.queue;
    PyObject *results = end_call(&c, done);
    if (results || c.operands.out || !PyErr_ExceptionMatches(needs_gradient))
        return results;
    PyErr_Clear(); /* found by failing, so that other calls pay nothing for gradients */
    return PyObject_CallMethod(self, "_call_for_autograd", "OO", args, kwargs ? kwargs : Py_None);
}

PyObject *check_program(PyObject *self, PyObject *unused) {
    const program *p = (program *)self;
    tw_context context = { sizeof context };
    if (p->last_queue.library && !find_stream(p->last_queue.library, p->last_queue.device, &context.stream))
        return NULL;
    tw_status status;
    WITHOUT_GIL(status = tw_check(p->core, &context));
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

/* For a compiler's code, which runs below autograd, and need not ask each tensor about it. */
PyObject *launch_program(PyObject *self, PyObject *tensors) {
    const program *p = (program *)self;
    call c;
    c.plan = NULL;
    c.workspace = NULL;
    c.results = Py_NewRef(Py_None);
    return end_call(&c, read_in_order(&c.operands, p, tensors) &&
                            prepare(&c, c.operands.tensors + p->input_count) && launch(&c));
}
