/* The bound kernels for one signature, and the memory that passes between them. */
#pragma once
#include "ir/tensor.h"
#include "plan/profile.h"
#include "plan/select.h"

typedef struct {
    tw_kernel *kernel;
    tw_label label;
    bool once, is_fallback;
    size_t workspace_bytes;
    int output_count, *outputs; /* the buffers that it stores to */
} tw_step;

enum { TW_SLOT_ALIGNMENT = 256 };

/* A buffer that the plan provides. */
typedef struct {
    int buffer, first_step, last_step;
    size_t bytes;
    size_t offset;      /* a temporary's, in the workspace */
    tw_digest identity; /* a kept one's, */
    tw_kept *kept;      /* and its memory once the plan has first run */
} tw_slot;

struct tw_plan {
    _Atomic int references;
    tw_arena arena;
    tw_program *program;
    tw_device *device;

    int fresh_start;             /* when it was made */
    int word_count, input_words; /* its signature */
    const int64_t *words;
    bool has_default_outputs;
    bool is_staged; /* some of the caller's tensors are on the host, and the device is not */
    const tw_tensor *outputs;
    const tw_span *spans;   /* by buffer, of the caller's tensors */
    uint64_t may_be_output; /* a bit for each input that is only read elementwise */

    int step_count, number_count, temporary_count, kept_count;
    tw_step *steps;
    const tw_number_step *numbers;
    tw_slot *temporaries, *kept;
    size_t kernel_workspace_offset, workspace_bytes;
    tw_faults *faults;            /* if a kernel may leave one */
    const tw_kernel *lone_kernel; /* if a call is just this, on the host, and on the caller's values */
    _Atomic bool is_settled;      /* all work on constants is known to be over */
};

/* An empty plan, with one reference. */
tw_status tw_new_plan(tw_program *program, tw_plan **plan);

/* Chooses, compiles and binds the job's kernels, into a plan that has its device. */
tw_status tw_plan_build(tw_plan *plan, const tw_job *job);
/* The same for the words of recipe.h, or for the prediction if they are NULL, whatever has been saved. */
tw_status tw_plan_build_from(tw_plan *plan, const tw_job *job, const char *cuts, const char *kernels);

/* `buffers` holds the caller's inputs and outputs, and has room for TW_MAX_BUFFERS. The device is entered. */
tw_status tw_plan_launch(tw_plan *plan, tw_value *buffers, const tw_context *context);

/* The device's target, within the program's limit on threads. */
tw_target tw_limit_target(const tw_program *program, const tw_target *target);
