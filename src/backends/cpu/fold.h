/* Finds the first passes of an epilogue that the register tile can do on its accumulators: a chain of
 * conversion to f32, scale, bias, residual and clamp, and the store if nothing else follows. */
#pragma once
#include "backends/cpu/interpreter.h"

typedef struct {
    int instruction_count; /* that it stands for: zero if there is nothing to fold */
    bool converts;
    int step_count;
    tw_op ops[TW_MOST_FINISHING_STEPS];
    tw_spot operands[TW_MOST_FINISHING_STEPS], out;
} tw_fold;

tw_fold tw_find_fold(const tw_epilogue *epilogue, const tw_loops *loops);

/* Describes the fold to the tile, for the interpreter's current block. */
void tw_aim_finish(tw_finish *finish, const tw_fold *fold, const tw_interpreter *interpreter);

static inline void tw_move_finish_down(tw_finish *finish, int64_t rows) {
    finish->out.data += rows * finish->out.row_stride;
    for (int i = 0; i < finish->step_count; i++)
        finish->operands[i].data += rows * finish->operands[i].row_stride;
}
