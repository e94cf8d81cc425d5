/* An ISA's table of loops, which its file names as LOOPS. A vector form for one more operation is one more
 * row here. */
#pragma once
#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/kernels/small.h"

/* The arguments are x, y and z as floats, a and b as doubles, i and j as signed integers, and u and v as
 * unsigned ones. */
// clang-format off
/* tag, arity, meaning */
#define ON_F32(X)                                          \
    X(ADD,       2, x + y)                                 \
    X(SUB,       2, x - y)                                 \
    X(MUL,       2, x * y)                                 \
    X(DIV,       2, x / y)                                 \
    X(NEG,       1, -x)                                    \
    X(ABS,       1, magnitude(x))                          \
    X(MINIMUM,   2, minimum(x, y))                         \
    X(MAXIMUM,   2, maximum(x, y))                         \
    X(ROUND,     1, round_to_even(x))                      \
    X(LT,        2, (x < y) & 1)                           \
    X(LE,        2, (x <= y) & 1)                          \
    X(EQ,        2, (x == y) & 1)                          \
    X(NE,        2, (x != y) & 1)                          \
    X(WHERE,     3, choose(i != 0, y, z))                  \
    X(EXP,       1, exponential(x))                        \
    X(LOG,       1, logarithm(x))                          \
    X(SQRT,      1, square_root(x))                        \
    X(TANH,      1, hyperbolic_tangent(x))                 \
    X(ERF,       1, error_function(x))                     \
    X(SIGMOID,   1, times_sigmoid(splat(1), x))            \
    X(SILU,      1, times_sigmoid(x, x))                   \
    X(GELU_TANH, 1, gelu_tanh(x))

#define ON_F64(X)                                          \
    X(ADD,       2, a + b)                                 \
    X(SUB,       2, a - b)                                 \
    X(MUL,       2, a * b)                                 \
    X(DIV,       2, a / b)                                 \
    X(MINIMUM,   2, first_if_or_nan((ints)(a < b), a, b))  \
    X(MAXIMUM,   2, first_if_or_nan((ints)(a > b), a, b))

#define ON_I32(X)                                          \
    X(ADD,       2, u + v)                                 \
    X(SUB,       2, u - v)                                 \
    X(MUL,       2, u * v)                                 \
    X(MINIMUM,   2, choose_int(i < j, i, j))               \
    X(MAXIMUM,   2, choose_int(i > j, i, j))               \
    X(LT,        2, (i < j) & 1)                           \
    X(LE,        2, (i <= j) & 1)                          \
    X(EQ,        2, (i == j) & 1)                          \
    X(NE,        2, (i != j) & 1)                          \
    X(AND,       2, u & v)                                 \
    X(OR,        2, u | v)                                 \
    X(XOR,       2, u ^ v)                                 \
    X(NOT,       1, u ^ 1)                                 \
    X(WHERE,     3, choose(i != 0, y, z))

/* type, bytes, widening, narrowing */
#define NARROW_TYPES(X)                                                    \
    X(TW_F16,    2, widen_f16(u),         encode_f16(x))                   \
    X(TW_BF16,   2, u << 16,              encode_bf16(x))                  \
    X(TW_F8E4M3, 1, decode(u, AS_F8E4M3), encode(x, AS_F8E4M3))            \
    X(TW_F8E5M2, 1, decode(u, AS_F8E5M2), encode(x, AS_F8E5M2))            \
    X(TW_I8,     1, (i ^ 0x80) - 0x80,    clamp_int(i, -128, 127) & 0xFF)  \
    X(TW_U8,     1, u,                    clamp_int(i, 0, 255))            \
    X(TW_BOOL,   1, (i != 0) & 1,         (i != 0) & 1)
// clang-format on

INLINE floats first_if_or_nan(ints wins, doubles a, doubles b) {
    return choose(wins | (ints)(a != a), (floats)a, (floats)b); // NOLINT(misc-redundant-expression)
}

INLINE void store_lanes(char *to, floats x, int size, int count) {
    if (size == sizeof(float) && count == LANES) {
        store(to, x);
    } else if (size == sizeof(float)) {
        store_first(to, x, count);
    } else if (count == LANES) {
        store_narrow(to, (words)x, size);
    } else {
        uint16_t padded[LANES];
        store_narrow(padded, (words)x, size);
        memcpy(to, padded, (size_t)count * (size_t)size);
    }
}

/* The start of one row of each of a pass's blocks. */
typedef struct {
    char *out;
    const char *in[TW_MAX_ARITY];
} pass_row;

INLINE pass_row row_of(const tw_pass *pass, int arity, int64_t row) {
    pass_row at = { tw_element(pass->out, row, 0) };
    UNROLL
    for (int arg = 0; arg < TW_MAX_ARITY; arg++)
        at.in[arg] = tw_element(pass->in[arg < arity ? arg : 0], row, 0);
    return at;
}

#define DEFINE_LOOP(name, arity, in_size, out_size, meaning)                                          \
    INLINE void name##_lanes(pass_row at, int64_t column, int count) {                                \
        const floats x = load_lanes(at.in[0] + column * (in_size), in_size, count);                   \
        const floats y = (arity) > 1 ? load_lanes(at.in[1] + column * (in_size), in_size, count) : x; \
        const floats z = (arity) > 2 ? load_lanes(at.in[2] + column * (in_size), in_size, count) : x; \
        const ints i = (ints)x, j = (ints)y;                                                          \
        const words u = (words)x, v = (words)y;                                                       \
        const doubles a = (doubles)x, b = (doubles)y;                                                 \
        (void)z, (void)a, (void)b, (void)i, (void)j, (void)u, (void)v;                                \
        store_lanes(at.out + column * (out_size), (floats)(meaning), out_size, count);                \
    }                                                                                                 \
    static void name(const tw_pass *pass) {                                                           \
        const int64_t columns = pass->columns, whole = columns / LANES * LANES;                       \
        for (int64_t row = 0; row < pass->rows; row++) {                                              \
            const pass_row at = row_of(pass, arity, row);                                             \
            for (int64_t column = 0; column < whole; column += LANES)                                 \
                name##_lanes(at, column, LANES);                                                      \
            if (whole < columns)                                                                      \
                name##_lanes(at, whole, (int)(columns % LANES));                                      \
        }                                                                                             \
    }

#define DEFINE_ON_F32(tag, arity, meaning) DEFINE_LOOP(f32_##tag, arity, 4, 4, meaning)
#define DEFINE_ON_F64(tag, arity, meaning)                                                                  \
    DEFINE_LOOP(paired_##tag, arity, 4, 4, meaning)                                                         \
    static void f64_##tag(const tw_pass *pass) {                                                            \
        paired_##tag(&(tw_pass){ pass->rows, 2 * pass->columns, pass->out, { pass->in[0], pass->in[1] } }); \
    }
#define DEFINE_ON_I32(tag, arity, meaning) DEFINE_LOOP(i32_##tag, arity, 4, 4, meaning)
#define DEFINE_CONVERSIONS(type, size, widening, narrowing) \
    DEFINE_LOOP(widen_##type, 1, size, 4, widening) DEFINE_LOOP(narrow_##type, 1, 4, size, narrowing)

ON_F32(DEFINE_ON_F32)
ON_F64(DEFINE_ON_F64)
ON_I32(DEFINE_ON_I32)
NARROW_TYPES(DEFINE_CONVERSIONS)
DEFINE_LOOP(f32_to_i32, 1, 4, 4, truncate_to_i32(x))
DEFINE_LOOP(f32_to_bool, 1, 4, 4, (x != 0) & 1)
DEFINE_LOOP(i32_to_f32, 1, 4, 4, to_floats(i))
DEFINE_LOOP(i8_to_i16, 1, 1, 2, ((i ^ 0x80) - 0x80) & 0xFFFF)
DEFINE_LOOP(u8_to_i16, 1, 1, 2, u)
DEFINE_LOOP(i8_to_f32, 1, 1, 4, to_floats((i ^ 0x80) - 0x80))
DEFINE_LOOP(u8_to_f32, 1, 1, 4, to_floats(i))
DEFINE_LOOP(split_u4, 1, 1, 2, nibbles_as_bytes(u))
DEFINE_LOOP(split_i4, 1, 1, 2, (nibbles_as_bytes(u ^ 0x88) + 0x7878) ^ 0x8080)
DEFINE_LOOP(find_tails, 1, 4, 4, log2_of_tail(x))
DEFINE_LOOP(finish_gelu, 2, 4, 4, gelu_from_tail(x, y))

INLINE tw_block floats_from(tw_block block, int64_t row, int64_t column) {
    block.column_stride = sizeof(float);
    return tw_block_from(block, row, column);
}

/* Each polynomial has a pass: both in a row are too long a chain for a core to overlap with the next. */
static void f32_GELU(const tw_pass *pass) {
    enum { ROOM = 1024 };
    floats room[ROOM / LANES];
    for (int64_t column = 0; column < pass->columns; column += ROOM) {
        const int64_t columns = tw_min(ROOM, pass->columns - column), pitch = tw_round_up(columns, LANES);
        const tw_block tails = { (char *)room, pitch * (int64_t)sizeof(float) };
        for (int64_t row = 0; row < pass->rows; row += ROOM / pitch) {
            const int64_t rows = tw_min(ROOM / pitch, pass->rows - row);
            const tw_block x = floats_from(pass->in[0], row, column);
            find_tails(&(tw_pass){ rows, columns, tails, { x } });
            finish_gelu(&(tw_pass){ rows, columns, floats_from(pass->out, row, column), { x, tails } });
        }
    }
}

#define LIST_ON_F32(tag, ...) [TW_OP_##tag] = f32_##tag,
#define LIST_ON_F64(tag, ...) [TW_OP_##tag] = f64_##tag,
#define LIST_ON_I32(tag, ...) [TW_OP_##tag] = i32_##tag,
#define LIST_WIDENING(type, ...) [type] = widen_##type,
#define LIST_NARROWING(type, ...) [type] = narrow_##type,

const tw_loops LOOPS = {
    .small = { { FOR_SMALL_ROWS(LIST_SMALL, F32) }, { FOR_SMALL_ROWS(LIST_SMALL, F64) } },
    .copy_32 = copy_32,
    .spread = { [1] = spread_words, [2] = spread_pairs, [4] = spread_quads },
    .on_f32 = { [TW_OP_GELU] = f32_GELU, ON_F32(LIST_ON_F32) },
    .on_f64 = { ON_F64(LIST_ON_F64) },
    .on_i32 = { ON_I32(LIST_ON_I32) },
    .f32_to_i32 = f32_to_i32,
    .f32_to_bool = f32_to_bool,
    .i32_to_f32 = i32_to_f32,
    .i8_to_i16 = i8_to_i16,
    .u8_to_i16 = u8_to_i16,
    .i8_to_f32 = i8_to_f32,
    .u8_to_f32 = u8_to_f32,
    .split_nibbles = { split_u4, split_i4 },
    .widen = { NARROW_TYPES(LIST_WIDENING) },
    .narrow = { NARROW_TYPES(LIST_NARROWING) },
    .depthwise = depthwise,
    .reducing = REDUCING_LOOPS,
};
