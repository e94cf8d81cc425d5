/* Writes an epilogue's arithmetic in a device's language. A language is a table of spellings. */
#pragma once
#include "jit/tolerance.h"

/* In a spelling, $0 to $2 are the arguments, $i is the node's tensor or product, $n its own number, $t its
 * type, $w its wide type, $a its first argument's wide type, and $x a literal's bits in hexadecimal. An
 * operation with no spelling is its formula from the table of operations on floats, and a call to tw_ and
 * its name on integers. */
typedef struct {
    const char *types[TW_TYPE_COUNT];
    const char *literals[TW_TYPE_COUNT]; /* of the wide types */
    const char *on_any[TW_OP_STORE + 1], *on_floats[TW_OP_STORE + 1], *on_integers[TW_OP_STORE + 1];
    const char *rough[TW_OP_STORE + 1];
} tw_dialect;

/* The rows that every language like C has. */
#define TW_C_TYPES                                                                                    \
    [TW_F64] = "f64", [TW_F32] = "f32", [TW_F16] = "f16", [TW_BF16] = "bf16", [TW_F8E4M3] = "f8e4m3", \
    [TW_F8E5M2] = "f8e5m2", [TW_I8] = "i8", [TW_U8] = "u8", [TW_I32] = "i32", [TW_I64] = "i64",       \
    [TW_BOOL] = "b8"
#define TW_C_COMPARISONS                                                                               \
    [TW_OP_LT] = "$0 < $1", [TW_OP_LE] = "$0 <= $1", [TW_OP_EQ] = "$0 == $1", [TW_OP_NE] = "$0 != $1", \
    [TW_OP_WHERE] = "$0 ? $1 : $2"
#define TW_C_FLOATS                                                     \
    [TW_OP_ROUND] = "rint($0)", [TW_OP_MINIMUM] = "tw_minimum($0, $1)", \
    [TW_OP_MAXIMUM] = "tw_maximum($0, $1)", [TW_OP_SIGMOID] = "tw_sigmoid($0)", [TW_OP_SILU] = "tw_silu($0)"
#define TW_C_BITS                                                                                   \
    [TW_OP_ROUND] = "$0", [TW_OP_AND] = "$0 & $1", [TW_OP_OR] = "$0 | $1", [TW_OP_XOR] = "$0 ^ $1", \
    [TW_OP_NOT] = "$0 ^ 1"

/* One statement for each node. `roughness` may be NULL. No name of the user's reaches the source. */
void tw_render_statements(tw_text *source, const tw_problem *problem, const tw_roughness *roughness,
                          const tw_dialect *dialect);
