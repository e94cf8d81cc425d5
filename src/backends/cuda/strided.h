/* Kernels that reach their tensors by strides alone. Their parameters are the problem's extents, its tensors,
 * and one struct of their own; then, as far as they want them, where to report a fault (kernels/fault.cuh),
 * the tensors' tables, and the workspace. */
#pragma once
#include "backends/cuda/binary.h"

enum { TW_MAX_OWN_PARAMETER_BYTES = 320 };

typedef struct {
    const char *name;
    tw_launcher launcher; /* but for its function */
    const void *parameter;
    size_t parameter_bytes;
} tw_strided_launch;

tw_status tw_bind_strided(const tw_problem *problem, tw_strided_launch launch, const tw_binary *binary,
                          tw_device *device, tw_kernel **kernel);

/* Defines EACH_LOAD and EACH_STORE for kernels/strip_epilogue.cuh, whose strips are `width` long. */
void tw_render_strip_ways(tw_text *source, const tw_problem *problem, int width);
/* Defines EACH_LOOKUP(X) likewise: X(table, type, way, indices, their type, their way). */
void tw_render_strip_lookups(tw_text *source, const tw_problem *problem, int width);
/* Whether each such strip of the tensor is one aligned packet. */
bool tw_has_packed_strips(const tw_problem *problem, int tensor, int width);
/* The same for strips along any axis, of which one element is a packet too if its neighbours are adjacent. */
bool tw_has_packets(const tw_problem *problem, int tensor, int axis, int width);
