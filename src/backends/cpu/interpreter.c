#include "backends/cpu/interpreter.h"

#include "backends/cpu/gather.h"

static void spread(const tw_interpreter *self, const tw_scalar *scalar) {
    const tw_epilogue *e = self->epilogue;
    const tw_block row = tw_block_at(self, &scalar->spot);
    tw_store(row.data, scalar->type,
             scalar->buffer == TW_NONE ? scalar->literal : self->buffers[scalar->buffer]);
    scalar->copy(&(tw_pass){ 1, tw_min(e->size.columns, tw_columns(e->problem)), row, { { row.data } } });
}

void tw_interpreter_start(tw_interpreter *self, const tw_epilogue *epilogue, const tw_value *buffers,
                          void *scratch) {
    self->epilogue = epilogue;
    self->buffers = buffers;
    self->origins[TW_AT_SCRATCH] = scratch;
    for (int i = 0; i < epilogue->scalar_count; i++)
        spread(self, &epilogue->scalars[i]);
}

void tw_interpreter_enter_batch(tw_interpreter *self, int64_t batch) {
    const tw_problem *p = self->epilogue->problem;
    for (int t = 0; t < p->tensor_count; t++) {
        const tw_tensor_info *tensor = &p->tensors[t];
        self->matrices[t] = tensor->role == TW_BY_VALUE ? NULL : tw_address(tensor, self->buffers);
        if (batch > 0 && self->matrices[t])
            self->matrices[t] += tw_batch_offset(p, t, batch) * tw_type_size(tensor->type);
    }
}

void tw_interpreter_enter_block(tw_interpreter *self, int64_t row, int64_t column) {
    const tw_epilogue *e = self->epilogue;
    for (int t = 0; t < e->problem->tensor_count; t++)
        if (self->matrices[t])
            self->origins[t] =
                self->matrices[t] + row * e->tensors[t].row_stride + column * e->tensors[t].column_stride;
}

void tw_interpreter_prefetch(const tw_interpreter *self, tw_block_size size) {
    const tw_epilogue *e = self->epilogue;
    for (const tw_instruction *step = e->instructions; step < e->instructions + e->instruction_count; step++)
        if (step->table) {
            tw_instruction prefetch = *step;
            prefetch.loop = tw_prefetch_entries;
            tw_interpret_step(self, &prefetch, size);
        }
}

void tw_interpret(const tw_interpreter *self, int first, tw_block_size size) {
    const tw_epilogue *e = self->epilogue;
    for (const tw_instruction *step = e->instructions + first; step < e->instructions + e->instruction_count;
         step++)
        tw_interpret_step(self, step, size);
}
