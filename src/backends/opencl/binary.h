/* From source to a kernel that can be launched, through a cache in memory and one on disk. */
#pragma once
#include "backends/opencl/device.h"

/* The compiler is the driver's, so the target must be a device that is there. */
tw_status tw_opencl_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                            const tw_binary **binary);

/* The binary's one kernel, which every plan shares. TW_UNSUPPORTED if its work-groups cannot be so large. */
tw_status tw_opencl_kernel_of(const tw_binary *binary, size_t items, tw_cl_kernel *kernel);
