/* A problem's tensors as kernel parameters: described once, and given their addresses on each call. */
#pragma once
#include "backends/cuda/kernels/arguments.cuh"
#include "solver/problem.h"

tw_extents_argument tw_extents_of(const tw_problem *problem);
tw_blockwise_argument tw_blockwise_of(const tw_problem *problem, const tw_blockwise *values);
tw_divisor_argument tw_divisor_of(int64_t value);

/* Fills one argument for each of the problem's tensors. */
void tw_fill_tensor_arguments(const tw_problem *problem, const tw_value *buffers,
                              tw_tensor_argument *arguments);

/* Whether the tensor's first element, and that of every row and batch, is aligned to `bytes`. */
bool tw_rows_are_aligned(const tw_problem *problem, int tensor, int bytes);
