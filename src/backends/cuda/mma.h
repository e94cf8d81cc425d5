/* cuda.mma: products and convolutions by mma.sync, or in f32 without tensor cores, on every generation from
 * Turing on. mma_method.c says how each type is multiplied, mma_operands.c and mma_window.c bring operands
 * within reach, mma_propose.c lists tiles, mma_cost.c estimates them, and mma.c renders and launches. */
#pragma once
#include "backends/cuda/packing.h"
#include "backends/cuda/tma.h"

/* The knobs, in order. With one slice, every configuration of a generation gives the same bits. */
typedef struct {
    int32_t generation;     /* whose instructions and shared memory it keeps to */
    int32_t tile_m, tile_n; /* tile_n is for each product */
    int32_t warp_m, warp_n;
    int32_t slices; /* warps that share each step's terms */
    int32_t step, stages;
    int32_t resident; /* blocks on one multiprocessor */
} tw_mma_config;

/* How one generation multiplies a problem's operands. */
typedef struct {
    enum { TW_MMA_NONE, TW_MMA_SIMT, TW_MMA_TENSOR_CORES, TW_MMA_F64, TW_MMA_PACKED } unit;
    int size;             /* of a term as it is stored, in bytes; two nibbles count as one term */
    bool widens;          /* to twice the size, in registers */
    const char *types[2]; /* the instruction's, for A and B */
    int depth;            /* the instruction's */
    double share;         /* of the target's peak for `rated_type` */
    tw_type rated_type;
    int block_bytes; /* of packed weights */
} tw_mma_method;

/* The newest generation whose instructions the card has. */
int tw_mma_generation(const tw_target *target);
tw_mma_method tw_mma_method_of(const tw_problem *problem, int generation);
/* What kernels/mma_instruction.cuh needs. */
void tw_mma_render_instruction(tw_text *source, const tw_problem *problem, int generation);
/* Whether cuda.mma takes these types on this card, and their sums depend on how they are rounded. */
bool tw_mma_sets_the_bits(const tw_problem *problem, const tw_target *target);

/* Objects unless the operands are fetched and decoded in a way that some method takes. */
bool tw_mma_takes_operands(const tw_problem *problem, tw_offers *offers);
/* Adds the children that realign or pack operands, and rewrites the problem to read them. May object. */
bool tw_mma_prepare_operands(tw_candidate *candidate, const tw_mma_method *method, tw_offers *offers);
/* Whether a prepared operand's terms are adjacent; if not, its lines are. */
bool tw_mma_is_along_k(const tw_problem *problem, const tw_mma_method *method, const tw_operand *operand);
/* Bytes from one run of adjacent elements to the next, or from one band of packed blocks to the next. */
int64_t tw_mma_pitch(const tw_problem *problem, const tw_mma_method *method, const tw_operand *operand,
                     int axis);

/* What that does first for a convolution. */
bool tw_mma_prepare_windows(tw_candidate *candidate, const tw_mma_method *method, tw_offers *offers);
void tw_mma_render_window(tw_text *source, const tw_problem *problem);
tw_gather_argument tw_mma_gather_argument(const tw_problem *problem);

typedef struct {
    int threads, stage_bytes, shared_bytes;
    int round_rows; /* whose sums pass through shared memory together */
} tw_mma_layout;

tw_mma_layout tw_mma_lay_out(const tw_problem *problem, const tw_mma_method *method,
                             const tw_mma_config *config);

/* What every configuration's estimate starts from. */
typedef struct {
    const tw_problem *problem;
    const tw_target *target;
    double memory_s;
    int instructions, result_bytes; /* of the epilogue, for one element */
} tw_mma_workload;

tw_mma_workload tw_mma_workload_of(const tw_problem *problem, const tw_target *target);
tw_cost tw_mma_estimate(const tw_mma_workload *work, const tw_mma_method *method,
                        const tw_mma_config *config);

void tw_mma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                    tw_offers *offers);
/* cuda.banded is the same kernel, with the reductions of rows that fit in one tile. */
void tw_mma_propose_banded(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                           tw_offers *offers);

static inline bool tw_mma_has_nibbles(const tw_problem *p) { return p->products[0].a.decode == TW_UNPACKED; }
static inline int64_t tw_mma_depth(const tw_problem *p) {
    return tw_mma_has_nibbles(p) ? p->depth / 2 : p->depth;
}
