/* What the two files behind solvers written in Python share. */
#pragma once
#include "binding.h"

#include "tilewright/plugin.h"

/* solver.c */

extern const tw_host *host; /* known once a solver has been added */

/* problem.c */

PyObject *problem_data(const tw_problem *problem);
PyObject *target_data(const tw_target *target);
PyObject *knob_data(const tw_candidate *candidate);

/* For each of the problem's tensors, its first element's address, or its value if it is a number. */
PyObject *argument_data(const tw_problem *problem, const tw_value *buffers);
