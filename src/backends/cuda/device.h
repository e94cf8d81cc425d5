/* An NVIDIA GPU as a device. */
#pragma once
#include "solver/solver.h"

enum { TW_MAX_GPUS = 64 };

tw_status tw_cuda_device_count(int *count);
/* Sets peak_flops from the architecture, the cores and the clock. */
void tw_set_gpu_peaks(tw_target *target);
tw_status tw_open_gpu(int index, tw_device **device);
