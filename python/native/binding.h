/* What the extension's files share. A function that fails sets a Python exception, and returns false or
 * NULL. */
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <dlpack.h>
#include <stdbool.h>

#include "tilewright.h"

#define TRY(call)     \
    do {              \
        if (!(call))  \
            return 0; \
    } while (0)

/* Raises `exception` with a message in PyUnicode_FromFormat's notation, and yields false. */
#define RAISE(exception, ...) (PyErr_Format((exception), __VA_ARGS__), false)

/* Runs a call of the core while other Python threads go on. */
#define WITHOUT_GIL(call)                                  \
    do {                                                   \
        PyThreadState *const paused = PyEval_SaveThread(); \
        (call);                                            \
        PyEval_RestoreThread(paused);                      \
    } while (0)

/* module.c */

/* Strings that every call needs, made once. */
typedef struct {
    PyObject *check_hidden_state, *export, *hold, *is_neg, *maker, *out, *requires_grad, *wrote;
    PyObject *outs[TW_MAX_OUTPUTS]; /* "out[0]" and so on */
} word_table;
extern word_table words;

/* The ValueError that says an input requires grad. */
extern PyObject *needs_gradient;

/* Raises the exception that stands for a failing status, or the one that a callback left. */
bool succeeded(tw_status status);

/* A text from the core, as a str. */
PyObject *decode(const char *text);

/* Turns a text from the core into a str, and frees it. */
PyObject *take_text(char *text);

/* Drops the result of a Python call that was made for its effect. */
bool discard(PyObject *result);

/* Steals `item`, which may be a failed call's NULL. */
bool set_item(PyObject *tuple, int index, PyObject *item);

/* callback.c */

/* Takes the GIL, unless Python is shutting down or an earlier callback left an exception. */
bool enter_python(PyGILState_STATE *state);

/* As `except Exception`: takes the pending exception, but leaves an interruption set and gives NULL. */
PyObject *catch_exception(void);

/* Drops a reference, with or without the GIL. */
void release_anywhere(PyObject *object);

/* The core's listener: a warning of the logger "tilewright". */
void log_notice(const char *message);

/* solver.c and problem.c */

PyObject *add_solver(PyObject *module, PyObject *args);
PyObject *lend_bytes(PyObject *module, PyObject *args);

/* library.c */

typedef enum { AS_BOOL, AS_INTEGER, AS_REAL, AS_BUFFER, AS_DLPACK } access_kind;

/* PyTorch's torch_parallel_for: calls run(begin, end, argument) on parts of a range, on its own threads. */
typedef int32_t range_splitter(int64_t begin, int64_t end, int64_t grain,
                               void (*run)(int64_t begin, int64_t end, void *argument), void *argument);

/* Where a value comes from: NumPy, PyTorch, or Python's own numbers. _libraries.py has the methods. */
typedef struct {
    PyObject_HEAD access_kind access;
    const DLPackExchangeAPI *exchange; /* NULL: DLPack goes through the `export` and `stream` methods */
    range_splitter *split_range;       /* NULL: the library has no threads to lend */
    bool has_autograd, is_immutable, lends_workspace;
} tensor_library;

extern PyType_Spec library_spec;

/* The library of a value's type. Libraries live for good, so it is only borrowed. */
tensor_library *library_of(PyObject *name, PyObject *object);
tensor_library *default_library(void);

/* A dense tensor with the type and sizes of `like`, on `device`. */
PyObject *make_tensor(tensor_library *library, const tw_tensor *like, tw_device_id device);
bool has_channels_last(const tw_tensor *dense);
bool find_stream(tensor_library *library, tw_device_id device, void **stream);

/* Has the call run on the library's threads, if it lends them: two spinning pools would ruin each other. */
void borrow_threads(tensor_library *library, tw_context *context);

/* tensor.c */

typedef enum { TO_DESCRIBE, TO_READ, TO_WRITE } purpose;

/* Describes `object` with no copy. Returns what keeps that memory alive. */
PyObject *read_tensor(tensor_library *library, PyObject *name, PyObject *object, purpose use,
                      tw_tensor *tensor);

/* program.c */

/* A tensor's library and device. */
typedef struct {
    tensor_library *library; /* NULL: nowhere */
    tw_device_id device;
} place;

/* Results are made where a call's first tensor is, and work is queued where its first GPU tensor is. */
typedef struct {
    place results, queue;
} places;

typedef struct {
    PyObject_HEAD tw_program *core;
    int input_count, output_count;
    PyObject *inputs;    /* their names, as a tuple */
    PyObject *positions; /* a name's index among the inputs, or None for a constant's */
    PyObject *owners;    /* a list of what keeps the constants alive */
    places constants;
    place last_queue; /* of the latest call on a GPU */
} program;

extern PyType_Spec program_spec;

/* arguments.c */

enum { MAX_OPERANDS = TW_MAX_INPUTS + TW_MAX_OUTPUTS };

/* One call's inputs and then its outputs, as far as they are known. */
typedef struct {
    const program *program;
    PyObject *out; /* the caller's, borrowed, or NULL */
    places places;
    int count;
    tw_tensor tensors[MAX_OPERANDS];
    tensor_library *libraries[MAX_OPERANDS];
    PyObject *owners[MAX_OPERANDS];
} operands;

/* Matches a call's arguments to the program's names and reads them. Release them, whatever the result. */
bool read_arguments(operands *o, const program *p, PyObject *args, PyObject *kwargs, bool will_run);

/* The same for a tuple of the inputs and then the outputs, taken at face value. */
bool read_in_order(operands *o, const program *p, PyObject *tensors);

bool add_operand(operands *o, tensor_library *library, PyObject *name, PyObject *object, purpose use);
void release_operands(operands *o);

void note_place(places *known, tensor_library *library, const tw_tensor *tensor);

/* The output in `out`, which is a tensor or a tuple of them. Borrowed. */
PyObject *output_at(PyObject *out, int index);

/* The caller's outputs, or NULL. */
const tw_tensor *given_outputs(const operands *o);

/* call.c */

PyObject *call_program(PyObject *self, PyObject *args, PyObject *kwargs);
PyObject *check_program(PyObject *self, PyObject *unused);
PyObject *launch_program(PyObject *self, PyObject *tensors);

/* survey.c */

PyObject *result_type_of(PyObject *self, PyObject *args);
PyObject *explain_program(PyObject *self, PyObject *args);
PyObject *tune_program(PyObject *self, PyObject *args);
PyObject *build_program_ahead(PyObject *self, PyObject *args);

/* process.c */

extern PyMethodDef process_functions[];
