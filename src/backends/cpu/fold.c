#include "backends/cpu/fold.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/loop.h"

static bool is_same(tw_spot a, tw_spot b) { return a.origin == b.origin && a.offset == b.offset; }

/* How often a value is read from this instruction on, until its slot is used for another. */
static int count_reads(const tw_epilogue *e, int first, tw_spot value) {
    int reads = 0;
    for (const tw_instruction *at = e->instructions + first; at < e->instructions + e->instruction_count;
         at++) {
        for (int i = 0; i < at->arity; i++)
            reads += is_same(at->in[i], value);
        if (is_same(at->out, value))
            break;
    }
    return reads;
}

/* Adds a step, if the instruction is one that takes the chain's value further. */
static bool fold_operation(tw_fold *fold, const tw_instruction *next, const tw_loops *loops, tw_type sum) {
    static const tw_op foldable[] = { TW_OP_ADD, TW_OP_MUL, TW_OP_MINIMUM, TW_OP_MAXIMUM };
    const int count = sum == TW_F32 ? TW_COUNT(foldable) : sum == TW_F64 ? 2 : 0;
    for (int i = 0; i < count && fold->step_count < TW_MOST_FINISHING_STEPS; i++) {
        const tw_op op = foldable[i];
        const bool commutes = op == TW_OP_ADD || op == TW_OP_MUL; /* the others mind the sign of zero */
        const int chained = commutes && is_same(next->in[1], fold->out);
        if (next->loop == tw_operation_loop(loops, op, sum) && is_same(next->in[chained], fold->out)) {
            fold->ops[fold->step_count] = op;
            fold->operands[fold->step_count++] = next->in[!chained];
            return true;
        }
    }
    return false;
}

static bool is_plain_store(const tw_instruction *next, tw_spot value, const tw_loops *loops, tw_type sum) {
    return next->loop == tw_copy_loop(loops, sum) && is_same(next->in[0], value) &&
           next->out.column_stride == tw_type_size(sum);
}

tw_fold tw_find_fold(const tw_epilogue *epilogue, const tw_loops *loops) {
    tw_type sum = tw_sum_type(epilogue->problem);
    tw_fold fold = { .out = { TW_AT_SUMS } };
    while (epilogue->problem->product_count == 1 &&
           count_reads(epilogue, fold.instruction_count, fold.out) == 1 && fold.out.origin >= TW_AT_SUMS) {
        const tw_instruction *next = &epilogue->instructions[fold.instruction_count];
        if (sum == TW_I32 && next->loop == loops->i32_to_f32 && is_same(next->in[0], fold.out)) {
            fold.converts = true;
            sum = TW_F32;
        } else if (!is_plain_store(next, fold.out, loops, sum) && !fold_operation(&fold, next, loops, sum)) {
            break;
        }
        fold.out = next->out;
        fold.instruction_count++;
    }
    return fold;
}

void tw_aim_finish(tw_finish *finish, const tw_fold *fold, const tw_interpreter *interpreter) {
    finish->converts = fold->converts;
    finish->step_count = fold->step_count;
    finish->ops = fold->ops;
    finish->out = tw_block_at(interpreter, &fold->out);
    for (int i = 0; i < fold->step_count; i++)
        finish->operands[i] = tw_block_at(interpreter, &fold->operands[i]);
}
