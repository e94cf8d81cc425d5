/* The scalar loops, which expand from the table of operations: a new row there needs nothing here. */
#include "backends/cpu/loop.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/inline.h"

#define FOR_EACH_ELEMENT(pass)                      \
    for (int64_t row = 0; row < (pass).rows; row++) \
        for (int64_t column = 0; column < (pass).columns; column++)

/* tw_load and tw_store for the wide types alone, so that a constant type leaves one instruction. */

INLINE tw_value get(tw_block block, int64_t row, int64_t column, tw_type wide) {
    const void *data = block.data + row * block.row_stride;
    switch (wide) {
    case TW_F64: return (tw_value){ .real = ((const double *)data)[column] };
    case TW_F32: return (tw_value){ .real = ((const float *)data)[column] };
    case TW_I64: return (tw_value){ .integer = ((const int64_t *)data)[column] };
    default: return (tw_value){ .integer = ((const int32_t *)data)[column] };
    }
}

INLINE void put(tw_block block, int64_t row, int64_t column, tw_type wide, tw_value value) {
    void *data = block.data + row * block.row_stride;
    switch (wide) {
    case TW_F64: ((double *)data)[column] = value.real; break;
    case TW_F32: ((float *)data)[column] = (float)value.real; break;
    case TW_I64: ((int64_t *)data)[column] = value.integer; break;
    default: ((int32_t *)data)[column] = (int32_t)value.integer; break;
    }
}

/* Operations */

#define DEFINE_LOOP(tag, name, symbol, arity, typing, cost, reals, integers)                    \
    INLINE void tag##_as(tw_pass p, tw_type wide) {                                             \
        FOR_EACH_ELEMENT (p) {                                                                  \
            const tw_value first = get(p.in[0], row, column, wide);                             \
            const tw_value last = get(p.in[(arity) - 1], row, column, wide);                    \
            const double x = first.real, y = last.real;                                         \
            const int64_t i = first.integer, j = last.integer;                                  \
            const uint64_t u = (uint64_t)i, v = (uint64_t)j;                                    \
            (void)x, (void)y, (void)u, (void)v;                                                 \
            tw_value result = tw_is_float(wide) ? (tw_value){ .real = (reals) }                 \
                                                : (tw_value){ .integer = (int64_t)(integers) }; \
            if ((typing) == TW_COMPARES && tw_is_float(wide))                                   \
                result.integer = result.real != 0;                                              \
            put(p.out, row, column, (typing) == TW_COMPARES ? TW_I32 : wide, result);           \
        }                                                                                       \
    }                                                                                           \
    static void tag##_loop(const tw_pass *pass) {                                               \
        switch (pass->from) {                                                                   \
        case TW_F64: tag##_as(*pass, TW_F64); break;                                            \
        case TW_F32: tag##_as(*pass, TW_F32); break;                                            \
        case TW_I64: tag##_as(*pass, TW_I64); break;                                            \
        default: tag##_as(*pass, TW_I32); break;                                                \
        }                                                                                       \
    }
TW_ELEMENTWISE_OPS(DEFINE_LOOP)

/* The table has no formula for `where`, whose arguments differ in type. */
static void select_64(const tw_pass *pass) {
    const tw_pass p = *pass;
    FOR_EACH_ELEMENT (p) {
        const tw_block chosen = p.in[get(p.in[0], row, column, TW_I32).integer ? 1 : 2];
        memmove(tw_element(p.out, row, column), tw_element(chosen, row, column), sizeof(int64_t));
    }
}

tw_loop *tw_operation_loop(const tw_loops *loops, tw_op op, tw_type wide) {
#define LIST_LOOP(tag, ...) tag##_loop,
    static tw_loop *const scalar_loops[] = { TW_ELEMENTWISE_OPS(LIST_LOOP) };
    if (wide == TW_F32 && loops->on_f32[op])
        return loops->on_f32[op];
    if (wide == TW_F64 && loops->on_f64[op])
        return loops->on_f64[op];
    if (wide == TW_I32 && loops->on_i32[op])
        return loops->on_i32[op];
    return op == TW_OP_WHERE ? select_64 : scalar_loops[op];
}

/* Casts */

static void cast_any(const tw_pass *pass) {
    const tw_pass p = *pass;
    const tw_type wide = tw_wide(p.to);
    FOR_EACH_ELEMENT (p) {
        put(p.out, row, column, wide, tw_cast(get(p.in[0], row, column, p.from), p.from, p.to));
    }
}

INLINE void convert(tw_pass p, tw_type from, tw_type to) {
    FOR_EACH_ELEMENT (p) {
        put(p.out, row, column, to, get(p.in[0], row, column, from));
    }
}

static void f32_to_f64(const tw_pass *pass) { convert(*pass, TW_F32, TW_F64); }
static void f64_to_f32(const tw_pass *pass) { convert(*pass, TW_F64, TW_F32); }
static void i32_to_i64(const tw_pass *pass) { convert(*pass, TW_I32, TW_I64); }

tw_loop *tw_cast_loop(const tw_loops *loops, tw_type wide, tw_type to) {
    if (wide == tw_wide(to))
        return NULL;
    if (wide == TW_F32 && tw_wide(to) == TW_I32)
        return to == TW_BOOL ? loops->f32_to_bool : loops->f32_to_i32;
    /* Only bf16 has numbers as large as the integers that f32 must round. */
    if (wide == TW_I32 && tw_wide(to) == TW_F32 && to != TW_BF16)
        return loops->i32_to_f32;
    if (wide == TW_F32 && to == TW_F64)
        return f32_to_f64;
    if (wide == TW_F64 && to == TW_F32)
        return f64_to_f32;
    return wide == TW_I32 && to == TW_I64 ? i32_to_i64 : cast_any;
}
