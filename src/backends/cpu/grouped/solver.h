#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cpu_grouped_solver, tw_cpu_grouped_dots_solver;
