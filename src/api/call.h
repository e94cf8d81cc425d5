/* One call's arguments, checked and bound to its program. */
#pragma once
#include "api/check.h"

typedef struct {
    tw_arena arena;
    const tw_program *program;
    tw_device_id device;
    int tensor_count;
    tw_tensor *given, *outputs; /* the graph's inputs and then its outputs, as the caller has them */
    tw_tensor *seen;            /* the same, as the device sees them */
    bool is_staged;
    tw_bound bound;
    tw_job job; /* its alignment is still to be set from the target */
} tw_call;

/* `call` starts zeroed. Free its arena whether or not this succeeds. */
tw_status tw_bind_call(tw_call *call, const tw_program *program, const tw_arguments *arguments);

void tw_describe_default_outputs(const tw_call *call, tw_tensor *outputs);
const char *tw_tensor_name(const tw_call *call, int tensor);
