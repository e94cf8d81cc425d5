/* An epilogue as a list of passes over a block that stays in L1. A pass reads and writes the tensors
 * themselves where their layout allows, and otherwise slots in its thread's scratch memory. */
#pragma once
#include "backends/cpu/isas.h"
#include "solver/problem.h"

/* What a place is measured from: one of the problem's tensors, or one of these. */
enum { TW_AT_SUMS = TW_MAX_TENSORS, TW_AT_SCRATCH = TW_AT_SUMS + TW_MAX_PRODUCTS, TW_ORIGIN_COUNT };

/* A block without an address. All three distances count bytes. */
typedef struct {
    int origin;
    int64_t offset, row_stride, column_stride;
} tw_spot;

typedef struct {
    tw_loop *loop;
    tw_type from, to;
    int arity;
    tw_spot out, in[TW_MAX_ARITY];
    const tw_table *table;
} tw_instruction;

/* A literal or a number, which is spread over one row of scratch before the first block. */
typedef struct {
    tw_loop *copy;
    tw_type type;
    int buffer; /* TW_NONE for a literal */
    tw_value literal;
    tw_spot spot;
} tw_scalar;

/* The largest block that an epilogue will be given. Sums are dense rows of `columns` elements. */
typedef struct {
    int64_t rows, columns;
} tw_block_size;

typedef struct {
    tw_problem *problem;
    tw_block_size size;
    tw_block tensors[TW_MAX_TENSORS]; /* their strides, with no data */
    int instruction_count, scalar_count;
    tw_instruction *instructions;
    tw_scalar *scalars;
} tw_epilogue;

/* What one thread needs. A multiple of the cache line. */
size_t tw_epilogue_scratch_bytes(const tw_problem *p, tw_block_size size);
/* For the whole problem, on one core. */
double tw_epilogue_cycles(const tw_problem *p, const tw_isa *isa, tw_block_size size);

/* The epilogue keeps its own copy of the problem. Free it even if this fails. */
tw_status tw_epilogue_compile(const tw_problem *p, const tw_loops *loops, tw_block_size size,
                              tw_epilogue *epilogue);
void tw_epilogue_free(tw_epilogue *epilogue);
