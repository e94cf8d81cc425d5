/* The memory that a caller's tensor covers. */
#pragma once
#include "ir/layout.h"

/* Bytes from the tensor's address: [low, high). Both are zero if it has no memory. */
typedef struct {
    int64_t low, high;
} tw_span;

tw_span tw_tensor_span(const tw_tensor *tensor);

/* The axis with the shortest steps. TW_NONE if there is none, or an axis after the first is broadcast. */
int tw_inner_axis(const tw_tensor *tensor);
/* Gives a row-major tensor the strides of channels last. The axes stay N, C, ... */
void tw_put_channels_last(tw_tensor *tensor);

/* Whether two tensors share a byte. Interleavings too intricate to settle quickly count as sharing. */
bool tw_tensors_overlap(const tw_tensor *a, const tw_tensor *b);
/* False if each axis steps over all those with smaller strides. */
bool tw_tensor_overlaps_itself(const tw_tensor *tensor);
/* The same elements at the same addresses. */
bool tw_tensors_coincide(const tw_tensor *a, const tw_tensor *b);

/* Between host tensors of one type and shape. */
void tw_tensor_copy(const tw_tensor *to, const tw_tensor *from);
