#pragma once
#include "solver/solver.h"

extern const tw_solver tw_opencl_tiled_solver, tw_opencl_direct_solver, tw_opencl_elementwise_solver,
    tw_opencl_reduce_solver;

/* Objects unless there is a product of operands as they are stored, in types that the device has. */
bool tw_require_opencl_product(const tw_problem *p, const tw_target *target, tw_offers *offers);
