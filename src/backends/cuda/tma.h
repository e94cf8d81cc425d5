/* What Hopper's TMA can reach, and the tensor maps that describe it. */
#pragma once
#include "backends/cuda/arguments.h"
#include "solver/solver.h"

enum { TW_TMA_LINE_BYTES = 128, TW_MAX_MAPS = 9 }; /* of an operand, in one swizzled row of a box */

typedef enum { TW_K_ADJACENT, TW_LINES_ADJACENT, TW_OUT_OF_REACH } tw_operand_order;

/* A group starts at any row, and a run of adjacent rows must start at a multiple of 16 bytes. */
static inline bool tw_may_run_along(const tw_problem *problem, int axis) {
    return !tw_is_grouped(problem) || axis != problem->rank - 2;
}

/* How TMA sees an operand. `axis` is the rows' for A and the columns' for B. */
tw_operand_order tw_order_of(const tw_problem *problem, const tw_operand *operand, int axis);

/* Whether TMA can move the tensor of an epilogue's load or store. */
bool tw_can_stage(const tw_problem *problem, const tw_node *node);

/* Rewrites the problem to read aligned copies of the operands that TMA cannot reach, and adds those
 * copies to the candidate as children. */
void tw_realign_operands(tw_candidate *candidate, tw_offers *offers);
/* The same, where only operands whose k is adjacent will do. */
void tw_realign_along_k(tw_candidate *candidate, tw_offers *offers);
/* The same for one operand. If `must_follow_k`, it is also copied unless its k is adjacent. */
void tw_realign_operand(tw_candidate *candidate, tw_tensor_info *tensor, tw_operand *operand, int axis,
                        bool must_follow_k, tw_offers *offers);
/* Copies one operand, in an order of the caller's choosing. `tensor` and `operand` are rewritten. */
void tw_copy_operand(tw_candidate *candidate, tw_tensor_info *tensor, tw_operand *operand, int axis,
                     tw_operand_order order, tw_offers *offers);

/* The two innermost axes of a tensor, as TMA is to see them: the first has adjacent elements. */
typedef struct {
    int tensor;
    int64_t extents[2], stride;
    int box[2];
    bool is_operand;
} tw_tma_window;

/* `sharers` blocks each load a part of the `lines` rows or columns, or of k if those are adjacent. */
tw_tma_window tw_operand_window(const tw_problem *problem, const tw_operand *operand, int axis, int lines,
                                int sharers);

/* A kernel's maps, complete but for their addresses. */
typedef struct {
    bool is_batched; /* each has two batch axes after its window's */
    int first, count, tensors[TW_MAX_MAPS];
    unsigned char encoded[TW_MAX_MAPS][sizeof(tw_tensor_map)];
} tw_map_list;

/* TMA rounds an operand of f32 to tf32, which the tensor cores would only truncate. */
unsigned tw_map_type(tw_type type, bool is_operand);
tw_status tw_encode_map(tw_map_list *maps, int map, const tw_problem *problem, tw_tma_window window);
tw_status tw_address_maps(const tw_map_list *maps, const tw_tensor_argument *tensors,
                          tw_tensor_map *complete);
