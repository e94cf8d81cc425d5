#pragma once
#include "solver/solver.h"

/* The knobs that every solver on the nest begins with: how the work is cut, and then how it is packed. */
#define TW_NEST_KNOB_NAMES "threads", "block_m", "block_n", "block_k", "pack_a", "pack_b"
enum { TW_FIRST_PACKING_KNOB = 4 };

extern const tw_solver tw_cpu_packed_solver, tw_cpu_dots_solver;
