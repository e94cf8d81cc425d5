/* Runs a compiled epilogue, a block at a time, on one thread. */
#pragma once
#include "backends/cpu/epilogue.h"

typedef struct {
    const tw_epilogue *epilogue;
    const tw_value *buffers;
    char *matrices[TW_MAX_TENSORS]; /* each tensor's first element in the current batch */
    char *origins[TW_ORIGIN_COUNT]; /* of the current block; the caller sets the sums' */
} tw_interpreter;

/* `scratch` has tw_epilogue_scratch_bytes, and is this thread's alone. */
void tw_interpreter_start(tw_interpreter *self, const tw_epilogue *epilogue, const tw_value *buffers,
                          void *scratch);
void tw_interpreter_enter_batch(tw_interpreter *self, int64_t batch);

/* Computes and stores the block that starts at this element of the current batch. */
void tw_interpret(tw_interpreter *self, int64_t row, int64_t column, tw_block_size size);
