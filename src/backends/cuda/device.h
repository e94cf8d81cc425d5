/* An NVIDIA GPU as a device. */
#pragma once
#include "solver/solver.h"

tw_status tw_cuda_device_count(int *count);
tw_status tw_open_gpu(int index, tw_device **device);
