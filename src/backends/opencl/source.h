/* The generated part of a kernel: named parameters, lists of tensors, and the epilogue in OpenCL C. */
#pragma once
#include "solver/solver.h"

/* A stored type as the kernels spell it. */
const char *tw_opencl_type(tw_type type);

/* Follows the solver's own definitions. Defines each knob, in capitals, and what kernels/tensors.cl and
 * kernels/operands.cl need; includes kernels/`file`; and ends with the epilogue. */
void tw_render_opencl(tw_text *source, const tw_candidate *candidate, const char *file);
