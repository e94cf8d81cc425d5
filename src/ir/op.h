/* What the table in tilewright/operations.h says of each operation. */
#pragma once
#include "ir/type.h"

typedef struct {
    const char *name, *symbol;
    int arity;
    tw_typing typing;
    int cost;
} tw_op_info;

/* The table's rows, and then those of a cast, a literal, a load, a lookup, a product, the reductions and a
 * store. */
extern const tw_op_info tw_ops[TW_OP_STORE + 1];

static inline bool tw_is_elementwise(tw_op op) { return op <= TW_OP_CAST; }
static inline bool tw_reads_tensor(tw_op op) { return op == TW_OP_LOAD || op == TW_OP_LOOKUP; }
static inline bool tw_is_reduction(tw_op op) { return op >= TW_OP_SUM && op <= TW_OP_AMAX; }

/* A reduction adds at most so many terms in a row in f32. It adds those sums in f64. */
enum { TW_LONGEST_NARROW_SUM = 128 };
/* A GPU may sum runs of fp8 products in about 14 bits, and add those in f32, if the whole sum is this long.
 */
enum { TW_FP8_RUN_TERMS = 128, TW_LEAST_PROMOTED_TERMS = 256 };

/* What an elementwise operation or a cast means. `type` is the result's, and `from` the last argument's.
 * Floats are computed in f64 and rounded to their wide type; integers wrap in theirs. */
tw_value tw_evaluate(tw_op op, tw_type type, tw_type from, const tw_value args[TW_MAX_ARITY]);

/* A negative exponent gives 0, unless the base is 1 or -1. */
uint64_t tw_integer_power(int64_t base, int64_t exponent);
