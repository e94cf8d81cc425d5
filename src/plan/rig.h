/* A test rig for one job: random tensors of its own, laid out as the caller's are, on which plans are run,
 * compared and timed. The same job always gets the same data. Its device is entered. */
#pragma once
#include "plan/plan.h"

typedef struct {
    tw_program program; /* the caller's, but with its own packed constants and rejections */
    const tw_job *job;
    tw_device *device;
    tw_context context;
    void *memory[TW_MAX_INPUTS + TW_MAX_OUTPUTS];
    tw_value buffers[TW_MAX_BUFFERS];
} tw_rig;

/* Some stretches of each output's memory, from its first element to its last. */
typedef struct {
    char *bytes[TW_MAX_OUTPUTS];
} tw_sample;

/* Close it even if this fails. */
tw_status tw_open_rig(tw_rig *rig, const tw_program *program, const tw_job *job, tw_device *device,
                      void *stream);
void tw_close_rig(tw_rig *rig);

/* A plan for the words of recipe.h, or for the prediction if they are NULL. Free it before the rig closes. */
tw_status tw_rig_plan(tw_rig *rig, const char *cuts, const char *kernels, tw_plan **plan);

/* Runs the plan on spoiled outputs. A sample that is new takes its memory from the job's arena. */
tw_status tw_rig_sample(tw_rig *rig, tw_plan *plan, tw_sample *sample);
/* TW_UNSUPPORTED says how they differ, if that is more than rounding explains. */
tw_status tw_compare_samples(const tw_job *job, const tw_sample *got, const tw_sample *want);

/* The mean time of some calls in a row. */
tw_status tw_rig_time(tw_rig *rig, tw_plan *plan, int calls, double *seconds);
