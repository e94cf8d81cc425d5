/* Child problems that copy one operand into a layout that is private to its solver. */
#pragma once
#include "solver/solver.h"

enum { TW_REPACKED_TENSOR, TW_MAX_LAYOUT_NUMBERS = 4 };

typedef struct {
    int64_t matrix_bytes;                   /* for each batch along which the operand varies */
    int64_t numbers[TW_MAX_LAYOUT_NUMBERS]; /* whatever else tells this layout from another */
} tw_private_layout;

/* The child has the operand as its `b`, with the lines along `axis` as its columns and the depth as its rows,
 * and stores bytes. `repacked` is that result as `p` is to see it: only its batch strides mean anything. */
const tw_problem *tw_repack(const tw_problem *p, const tw_operand *operand, int axis,
                            tw_private_layout layout, tw_offers *offers, tw_tensor_info *repacked);

static inline int64_t tw_layout_number(const tw_problem *child, int index) {
    return child->nodes[1 + index].literal.integer;
}
