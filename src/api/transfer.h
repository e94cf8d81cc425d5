/* Copies of tensors on a device. The device is entered. */
#pragma once
#include "ir/tensor.h"
#include "solver/solver.h"

/* Describes the copy that a host tensor gets on a device: dense, channels last if it is, and with no data
 * yet. */
tw_tensor tw_twin_of(const tw_tensor *tensor, tw_device_id device);

/* The bytes that tw_copy_in needs. */
size_t tw_copy_bytes(const tw_tensor *tensor);

/* Copies a tensor into `memory`. One from the host becomes its twin; one that is on the device already
 * keeps its strides and its alignment. */
tw_status tw_copy_in(tw_device *device, const tw_tensor *tensor, void *memory, void *stream, tw_tensor *copy);

/* Fills a host tensor from its twin, and waits. */
tw_status tw_copy_out(tw_device *device, const tw_tensor *tensor, const void *twin, void *stream);
