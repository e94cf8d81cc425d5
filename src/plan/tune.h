/* Chooses by measurement: checks and times the likeliest recipes for a job, and saves the best. */
#pragma once
#include "plan/select.h"

typedef struct {
    tw_program *program;
    const tw_job *job;
    tw_device *device, *host; /* the first is entered */
    tw_tune_options options;
    bool is_implicit; /* for a call: a saved choice stands */
} tw_tuning;

/* Appends a report, in JSON. */
tw_status tw_tune_job(const tw_tuning *tuning, tw_text *report);
