/* The call that a command line describes: its program, and its tensors on the host and on the device. */
#pragma once
#include "input.h"
#include "ir/graph.h"
#include "request.h"
#include "solver/solver.h"

/* A compiled program, and the tensors to pass to it. */
typedef struct {
    tw_program *program;
    int input_count, output_count;
    tw_tensor inputs[TW_MAX_INPUTS], outputs[TW_MAX_OUTPUTS];
} invocation;

typedef struct {
    const request *request;
    const char *label; /* tells it from the other calls of its series */
    tw_arena arena;    /* holds the host's tensors */
    tw_graph graph;
    input inputs[TW_MAX_INPUTS];       /* by the graph's inputs, constants included */
    tw_tensor results[TW_MAX_OUTPUTS]; /* on the host, and row-major */
    tw_tensor fetched[TW_MAX_OUTPUTS]; /* the same memory, unless the outputs are channels last */
    tw_tensor placed[TW_MAX_INPUTS];   /* the inputs, on the device */
    invocation on_device;

    tw_device *device; /* entered, once the call is loaded */
    bool switched;
    int allocation_count;
    void *allocations[TW_MAX_INPUTS + TW_MAX_OUTPUTS];
} call;

/* Fills a call that has only its request, and checks every name, type and shape. Opens no device, and gives
 * no tensor any data. */
tw_status describe_call(call *c);
/* Reads or makes the inputs, and puts them and the outputs on the device. */
tw_status load_call(call *c);
/* Waits for the device, and brings the outputs to `results`. */
tw_status fetch_results(call *c);
/* Fills the outputs with NaNs, so that one solver is not credited with what another left there. */
tw_status spoil_results(call *c);
/* Free the call even if describing it failed. */
void free_call(call *c);

/* "out", or with several results "out0", "out1" and so on. */
const char *name_of_result(const call *c, int result);

/* Compiles the call's program for these tensors, one for each of the graph's inputs. Leaves the outputs. */
tw_status compile_for(const call *c, const tw_tensor *tensors, const tw_options *options, invocation *v);
/* The loaded call again, on the same tensors, for another solver list. Free its program afterwards. */
tw_status compile_rival(const call *c, const char *solver, invocation *v);
tw_status invoke(const invocation *v);
tw_status explain_invocation(const invocation *v, const char *target, tw_explain_format format, char **text);
