#include "api/transfer.h"

#include <stdlib.h>

enum { KEPT_ALIGNMENT = 16 };

tw_tensor tw_twin_of(const tw_tensor *tensor, tw_device_id device) {
    tw_tensor twin = tw_dense(NULL, tensor->type, tensor->rank, tensor->sizes);
    const tw_shape shape = tw_shape_of(tensor);
    if (tw_is_channels_last(&shape, tw_inner_axis(tensor)))
        tw_put_channels_last(&twin);
    twin.device = device;
    return twin;
}

static size_t dense_bytes(const tw_tensor *tensor) {
    const tw_shape shape = tw_shape_of(tensor);
    return (size_t)(tw_shape_elements(&shape) * tw_type_size(tensor->type));
}

size_t tw_copy_bytes(const tw_tensor *tensor) {
    const tw_span span = tw_tensor_span(tensor);
    return (size_t)tw_max((int64_t)dense_bytes(tensor), span.high - span.low) + KEPT_ALIGNMENT;
}

/* A host tensor that is laid out as the twin is: `tensor` itself if it will do, or else new memory. */
static tw_status dense_stand_in(const tw_tensor *tensor, tw_tensor *dense) {
    *dense = tw_twin_of(tensor, tensor->device);
    dense->data = tensor->data;
    if (!tw_tensors_coincide(dense, tensor) && !(dense->data = malloc(dense_bytes(tensor))))
        return TW_OUT_OF_MEMORY();
    return TW_OK;
}

static tw_status upload(tw_device *device, const tw_tensor *tensor, void *memory, void *stream) {
    tw_tensor dense;
    TW_TRY(dense_stand_in(tensor, &dense));
    if (dense.data != tensor->data)
        tw_tensor_copy(&dense, tensor);
    tw_status status = device->copy(device, memory, dense.data, dense_bytes(tensor), stream);
    if (status == TW_OK)
        status = device->finish(device, stream);
    if (dense.data != tensor->data)
        free(dense.data);
    return status;
}

tw_status tw_copy_in(tw_device *device, const tw_tensor *tensor, void *memory, void *stream,
                     tw_tensor *copy) {
    const tw_span span = tw_tensor_span(tensor);
    const tw_tensor source = *tensor;
    if (source.device.kind != device->id.kind) {
        *copy = tw_twin_of(&source, device->id);
        copy->data = memory;
        return span.high ? upload(device, &source, memory, stream) : TW_OK;
    }
    *copy = source;
    if (span.high == 0)
        return TW_OK;
    const char *first = (const char *)source.data + span.low;
    char *target = (char *)memory + (uintptr_t)first % KEPT_ALIGNMENT;
    copy->data = target - span.low;
    if (device->id.kind != TW_CPU)
        return device->copy(device, target, first, (size_t)(span.high - span.low), stream);
    tw_tensor_copy(copy, &source); /* the gaps between a host tensor's elements may not be readable */
    return TW_OK;
}

tw_status tw_copy_out(tw_device *device, const tw_tensor *tensor, const void *twin, void *stream) {
    if (tw_tensor_span(tensor).high == 0)
        return TW_OK;
    tw_tensor dense;
    TW_TRY(dense_stand_in(tensor, &dense));
    tw_status status = device->copy(device, dense.data, twin, dense_bytes(tensor), stream);
    if (status == TW_OK)
        status = device->finish(device, stream);
    if (dense.data != tensor->data) {
        if (status == TW_OK)
            tw_tensor_copy(tensor, &dense);
        free(dense.data);
    }
    return status;
}
