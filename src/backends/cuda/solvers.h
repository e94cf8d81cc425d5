/* The solvers for NVIDIA's GPUs. */
#pragma once
#include "solver/solver.h"

extern const tw_solver tw_cuda_wgmma_solver, tw_cuda_general_solver, tw_cuda_elementwise_solver;
extern const tw_solver tw_cuda_cublas_solver, tw_cuda_cute_solver, tw_cuda_split_solver, tw_cuda_peel_solver,
    tw_cuda_mma_solver, tw_cuda_banded_solver;
extern const tw_solver tw_cuda_direct_solver, tw_cuda_stem_solver, tw_cuda_cudnn_solver,
    tw_cuda_reduce_solver;

/* From the end of one short kernel to the end of the next. */
#define TW_CUDA_LAUNCH_S 1.5e-6
/* The share of the memory's rated bandwidth that a kernel can reach. */
#define TW_CUDA_MEMORY_EFFICIENCY 0.85

/* Whether our estimates rest on this card's own times. */
static inline bool tw_is_measured(const tw_target *target) { return target->architecture == 90; }

/* A vendor's library is tuned for every card. Where we are not, its product is taken to reach the roofline.
 */
static inline void tw_give_benefit_of_doubt(tw_candidate *candidate, const tw_target *target,
                                            double peak_flops) {
    const tw_problem *p = candidate->problem;
    candidate->cost = (tw_cost){ .launch_s = TW_CUDA_LAUNCH_S,
                                 .math_s = tw_problem_flops(p) / peak_flops,
                                 .memory_s = tw_problem_bytes(p) / target->memory_bytes_per_s,
                                 .epilogue_s = candidate->cost.epilogue_s };
    candidate->remark =
        "our kernels were never measured on this card, so this one is taken to reach the roofline";
}
