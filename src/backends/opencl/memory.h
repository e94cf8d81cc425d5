/* OpenCL's buffers are handles, but the device contract deals in addresses. So each buffer reserves a range
 * of the host's addresses, which is never touched, and an address leads back to a buffer and an offset. */
#pragma once
#include "backends/opencl/device.h"

typedef struct {
    tw_cl_buffer buffer; /* NULL if the address is not the device's */
    size_t offset;
} tw_opencl_location;

tw_opencl_location tw_opencl_locate(const tw_device *device, const void *address);

/* As in tw_device. */
tw_status tw_opencl_alloc(tw_device *device, size_t bytes, void **memory);
void tw_opencl_free(tw_device *device, void *memory);
tw_status tw_opencl_borrow(tw_device *device, size_t bytes, void *stream, void **memory);
void tw_opencl_give_back(tw_device *device, void *memory, void *stream);
tw_status tw_opencl_copy(tw_device *device, void *to, const void *from, size_t bytes, void *stream);
