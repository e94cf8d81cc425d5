#include "ir/op.h"

#include <math.h>

#define INFO(tag, name, symbol, arity, typing, cost, ...) \
    [TW_OP_##tag] = { name, symbol, arity, typing, cost },
const tw_op_info tw_ops[TW_OP_STORE + 1] = { [TW_OP_CAST] = { "cast", .arity = 1, .cost = 2 },
                                             [TW_OP_LITERAL] = { "literal" },
                                             [TW_OP_LOAD] = { "load", .cost = 1 },
                                             [TW_OP_LOOKUP] = { "lookup", .cost = 2 },
                                             [TW_OP_PRODUCT] = { "product" },
                                             [TW_OP_SUM] = { "sum", .arity = 1, .cost = 2 },
                                             [TW_OP_MEAN] = { "mean", .arity = 1, .cost = 2 },
                                             [TW_OP_AMAX] = { "amax", .arity = 1, .cost = 2 },
                                             [TW_OP_STORE] = { "store", .arity = 1, .cost = 1 },
                                             TW_ELEMENTWISE_OPS(INFO) };

uint64_t tw_integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1)
            result *= square;
    return result;
}

static double on_reals(tw_op op, double x, double y) {
#define ON_REALS(tag, name, symbol, arity, typing, cost, reals, integers) \
    case TW_OP_##tag: return (reals);
    switch (op) {
        TW_ELEMENTWISE_OPS(ON_REALS) // NOLINT(bugprone-branch-clone)
    default: return 0;
    }
}

static uint64_t on_integers(tw_op op, int64_t i, int64_t j) {
#define ON_INTEGERS(tag, name, symbol, arity, typing, cost, reals, integers) \
    case TW_OP_##tag: return (integers);
    const uint64_t u = (uint64_t)i, v = (uint64_t)j;
    switch (op) {
        TW_ELEMENTWISE_OPS(ON_INTEGERS) // NOLINT(bugprone-branch-clone)
    default: return 0;
    }
}

tw_value tw_evaluate(tw_op op, tw_type type, tw_type from, const tw_value args[TW_MAX_ARITY]) {
    if (op == TW_OP_CAST)
        return tw_cast(args[0], from, type);
    if (op == TW_OP_WHERE)
        return args[args[0].integer ? 1 : 2];
    if (tw_is_float(from)) {
        const tw_value result = { .real = on_reals(op, args[0].real, args[1].real) };
        return tw_cast(result, TW_F64, tw_wide(type));
    }
    const uint64_t result = on_integers(op, args[0].integer, args[1].integer);
    return (tw_value){ .integer = type == TW_I64 ? (int64_t)result : (int32_t)result };
}
