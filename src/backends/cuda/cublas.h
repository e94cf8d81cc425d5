/* cuda.cublas: NVIDIA's kernels, through cuBLASLt. cublas_propose.c says what it takes and estimates it, and
 * cublas.c describes the problem to the library and runs it. */
#pragma once
#include "solver/gemm.h"

enum { TW_CUBLAS_CHOICE }; /* the knob: a place in the list that the library's heuristic gives */
enum { TW_CUBLAS_CHOICES = 8 };

/* Which kernels need a workspace is not known while planning, and without one the fastest are left out. */
enum { TW_CUBLAS_WORKSPACE_BYTES = 32 << 20, TW_CUBLAS_WORKSPACE_ALIGNMENT = 256 };

void tw_cublas_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers);

static inline int64_t tw_cublas_batch_stride(const tw_problem *p, int tensor) {
    return p->rank > 2 ? p->tensors[tensor].strides[0] : 0;
}

/* In bytes, of the start of every line of every batch. */
int tw_cublas_alignment(const tw_problem *p, tw_blas_matrix matrix);
