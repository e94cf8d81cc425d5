/* The running totals of a reduction, one for each row of a group, side by side. */
#pragma once
#include "backends/cpu/isa.h"

typedef struct {
    tw_op op;
    tw_type type;    /* of the values: a wide one */
    int tensor;      /* of the totals */
    int input_count; /* a sum of f32 may take two inputs, and sums their products */
    int inputs[2];   /* tensors whose blocks have dense rows */
} tw_totals;

static inline tw_type tw_total_type(const tw_totals *t) {
    return t->op != TW_OP_AMAX && t->type == TW_F32 ? TW_F64 : t->type;
}

void tw_clear_totals(const tw_totals *t, const tw_loops *loops, char *totals, int64_t count);
/* A block has a total for each of its rows, or if `is_across`, for each of its columns. Rows of f32 are
 * for chains to fold. */
void tw_fold_into_totals(const tw_totals *t, const tw_loops *loops, bool is_across, const tw_pass *block);
/* Takes in the totals of another part of the same rows. */
void tw_merge_totals(const tw_totals *t, const tw_loops *loops, char *totals, char *others, int64_t count);
