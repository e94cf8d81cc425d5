/* Finds the loop for a job: the ISA's if it has one, and otherwise one that takes an element at a time. */
#pragma once
#include "backends/cpu/isa.h"

/* A row of the table of operations, on arguments of this wide type. */
tw_loop *tw_operation_loop(const tw_loops *loops, tw_op op, tw_type wide);

/* From a wide type to the wide form of `to`; NULL if there is nothing to do. Narrowing the result
 * completes the cast, and never rounds a second time. */
tw_loop *tw_cast_loop(const tw_loops *loops, tw_type wide, tw_type to);
