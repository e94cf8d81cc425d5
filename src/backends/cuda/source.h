/* The generated head of a kernel's source: named parameters, and the epilogue in CUDA. */
#pragma once
#include "jit/tolerance.h"
#include "solver/solver.h"

void tw_define_integer(tw_text *source, const char *name, int64_t value);

/* A stored type as the kernels spell it. */
const char *tw_cuda_type(tw_type type);
const char *tw_blockwise_type(const tw_problem *problem, const tw_blockwise *values);

/* Defines KERNEL, ARCHITECTURE, TENSORS and PRODUCTS. */
void tw_render_head(tw_text *source, const char *kernel, const tw_problem *problem, const tw_target *target);

/* The head; `elements<COUNT>`, which holds the sums and each tensor's wide values for some elements; and
 * `epilogue(e, i)`, which finishes one of them. For a reduction it leaves the element's term, and goes on
 * with whatever total it finds. */
void tw_render_epilogue(tw_text *source, const char *kernel, const tw_problem *problem,
                        const tw_roughness *roughness, const tw_target *target);

/* Defines EACH_LOAD(X) and EACH_STORE(X), as X(tensor, type, ...) with what `describe` adds for the dots. */
void tw_render_tensor_lists(tw_text *source, const tw_problem *problem,
                            void (*describe)(tw_text *source, const void *context, int tensor),
                            const void *context);

/* What kernels/groups.cuh needs. */
void tw_render_groups(tw_text *source, const tw_problem *problem);
