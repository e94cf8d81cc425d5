/* Every OpenCL kernel takes the same arguments: its problem's layout, a buffer and an offset for each tensor
 * in memory, and then the numbers. So one kind of tw_kernel launches them all. */
#pragma once
#include "solver/solver.h"

typedef struct {
    int64_t groups;
    int items;     /* in each */
    int64_t share; /* the elements that a work-group takes, where it has no tile */
} tw_opencl_grid;

tw_status tw_opencl_bind(const tw_problem *problem, tw_opencl_grid grid, const tw_binary *binary,
                         tw_device *device, tw_kernel **kernel);
