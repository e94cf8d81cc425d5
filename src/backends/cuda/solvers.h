/* The solvers for NVIDIA's GPUs. */
#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cuda_wgmma_solver, tw_cuda_general_solver, tw_cuda_elementwise_solver;
extern const tw_solver tw_cuda_cublas_solver, tw_cuda_cute_solver, tw_cuda_split_solver, tw_cuda_peel_solver,
    tw_cuda_mma_solver;
extern const tw_solver tw_cuda_direct_solver, tw_cuda_cudnn_solver;

/* From the end of one short kernel to the end of the next. */
#define TW_CUDA_LAUNCH_S 1.5e-6
/* The share of the memory's rated bandwidth that a kernel can reach. */
#define TW_CUDA_MEMORY_EFFICIENCY 0.85
