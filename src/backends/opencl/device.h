/* An OpenCL device: one context, and one queue that runs in order. It has no other streams. */
#pragma once
#include "backends/opencl/target.h"

typedef struct {
    tw_device device;
    tw_cl_device handle;
    tw_cl_context context;
    tw_cl_queue queue;
    char driver[256]; /* the versions that its binaries depend on */
    uint64_t largest_buffer;
} tw_opencl_device;

tw_status tw_open_opencl(int index, tw_device **device);
