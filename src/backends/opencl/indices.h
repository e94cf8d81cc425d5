/* The host checks a kernel's indices and offsets, and waits for them to do so. A bad one then fails the very
 * call that brought it, as on the CPU, and kernels need no checks. */
#pragma once
#include "backends/opencl/memory.h"

/* `locations` has one for each of the problem's tensors. Does nothing if it has no indices or offsets. */
tw_status tw_check_opencl_indices(const tw_opencl_device *device, const tw_problem *problem,
                                  const tw_opencl_location *locations);
