#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cpu_banded_solver;
