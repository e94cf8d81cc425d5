/* The one list of back ends and solvers: ours, and then those of plug-ins. It only grows. */
#pragma once
#include "solver/solver.h"

/* Adds our own and those of TILEWRIGHT_PLUGINS, the first time. It fails whenever one of those did. */
tw_status tw_start_registry(void);

int tw_backend_count(void);
const tw_backend *tw_backend_of(int kind);
int tw_solver_count(void);
const tw_solver *tw_solvers(void);
