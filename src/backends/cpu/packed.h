#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cpu_packed_solver, tw_cpu_dots_solver;
