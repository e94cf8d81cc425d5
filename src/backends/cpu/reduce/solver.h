#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cpu_reduce_solver;
