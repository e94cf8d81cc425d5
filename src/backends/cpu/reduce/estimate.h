#pragma once
#include "backends/cpu/reduce/kernel.h"

/* The sweeps that have something to do. */
int tw_count_sweeps(const tw_stages *stages);
tw_cost tw_estimate_stages(const tw_problem *p, const tw_stages *stages, const tw_reduce_choice *choice,
                           const tw_target *target);
