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

/* Moves to the block that starts at this element of the current batch. */
void tw_interpreter_enter_block(tw_interpreter *self, int64_t row, int64_t column);

static inline tw_block tw_block_at(const tw_interpreter *self, const tw_spot *spot) {
    return (tw_block){ self->origins[spot->origin] + spot->offset, spot->row_stride, spot->column_stride };
}

static inline void tw_interpret_step(const tw_interpreter *self, const tw_instruction *step,
                                     tw_block_size size) {
    tw_pass pass;
    pass.rows = step->out.row_stride ? size.rows : 1;
    pass.columns = size.columns;
    pass.from = step->from;
    pass.to = step->to;
    pass.table = step->table;
    pass.out = tw_block_at(self, &step->out);
    for (int i = 0; i < step->arity; i++)
        pass.in[i] = tw_block_at(self, &step->in[i]);
    step->loop(&pass);
}

/* Runs the instructions from `first` on, which compute and store the current block. */
void tw_interpret(const tw_interpreter *self, int first, tw_block_size size);

/* Asks memory for the entries that this block will look up, so that they arrive during other work. */
void tw_interpreter_prefetch(const tw_interpreter *self, tw_block_size size);
