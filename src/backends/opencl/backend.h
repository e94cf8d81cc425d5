#pragma once
#include "solver/solver.h"

extern const tw_backend tw_opencl_backend;
