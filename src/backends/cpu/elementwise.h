#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cpu_elementwise_solver;

/* For a solver whose own kernel is elementwise. It has three knobs. */
tw_candidate tw_elementwise_candidate(const tw_problem *p, const tw_target *target, int threads);
