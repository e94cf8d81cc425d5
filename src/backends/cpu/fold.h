/* Finds the first passes of an epilogue that the register tile can do on its accumulators: a chain of
 * scale, bias, residual and clamp, and the store if nothing else follows. */
#pragma once
#include "backends/cpu/epilogue.h"

typedef struct {
    int instruction_count; /* that it stands for: zero if there is nothing to fold */
    int step_count;
    tw_op ops[TW_MOST_FINISHING_STEPS];
    tw_spot operands[TW_MOST_FINISHING_STEPS], out;
} tw_fold;

tw_fold tw_find_fold(const tw_epilogue *epilogue, const tw_loops *loops);
