/* Says what the planner chooses for a job, and why. */
#pragma once
#include "plan/select.h"

tw_status tw_explain_job(const tw_program *program, const tw_job *job, const tw_target *target,
                         tw_explain_format format, tw_text *text);
