/* The one table of operations. Functions that are built from these are rows of src/ir/functions.c. */
#ifndef TILEWRIGHT_OPERATIONS_H
#define TILEWRIGHT_OPERATIONS_H

/* How an elementwise operation's type follows from its arguments' promoted type. */
typedef enum {
    TW_KEEPS_TYPE,
    TW_MAKES_FLOAT, /* integers become f32 */
    TW_COMPARES,    /* the result is a bool */
    TW_NEEDS_BOOL,
    TW_SELECTS /* a bool, then two values that are promoted together */
} tw_typing;

/* tag, name, operator, arity, typing, cost in machine instructions,
 * the meaning on doubles x and y, the meaning on integers i and j (u and v are the same, unsigned).
 * CUDA and OpenCL compile the former as it is, on floats too, unless their dialect spells the operation. */
// clang-format off
#define TW_ELEMENTWISE_OPS(X)                                                                               \
    X(ADD,       "add",       "+",  2, TW_KEEPS_TYPE,   1, x + y,                        u + v)             \
    X(SUB,       "sub",       "-",  2, TW_KEEPS_TYPE,   1, x - y,                        u - v)             \
    X(MUL,       "mul",       "*",  2, TW_KEEPS_TYPE,   1, x * y,                        u * v)             \
    X(DIV,       "div",       "/",  2, TW_MAKES_FLOAT, 12, x / y,                        0)                 \
    X(POW,       "pow",       "**", 2, TW_KEEPS_TYPE,  80, pow(x, y),                    tw_integer_power(i, j)) \
    X(NEG,       "neg",       "-",  1, TW_KEEPS_TYPE,   1, -x,                           0 - u)             \
    X(ABS,       "abs",       NULL, 1, TW_KEEPS_TYPE,   1, fabs(x),                      i < 0 ? 0 - u : u) \
    X(MINIMUM,   "minimum",   NULL, 2, TW_KEEPS_TYPE,   1, x < y || isnan(x) ? x : y,    i < j ? u : v)     \
    X(MAXIMUM,   "maximum",   NULL, 2, TW_KEEPS_TYPE,   1, x > y || isnan(x) ? x : y,    i > j ? u : v)     \
    X(ROUND,     "round",     NULL, 1, TW_KEEPS_TYPE,   2, nearbyint(x),                 u)                 \
    X(LT,        "lt",        "<",  2, TW_COMPARES,     1, x < y,                        i < j)             \
    X(LE,        "le",        "<=", 2, TW_COMPARES,     1, x <= y,                       i <= j)            \
    X(EQ,        "eq",        "==", 2, TW_COMPARES,     1, x == y,                       i == j)            \
    X(NE,        "ne",        "!=", 2, TW_COMPARES,     1, x != y,                       i != j)            \
    X(AND,       "and",       "&",  2, TW_NEEDS_BOOL,   1, 0,                            u & v)             \
    X(OR,        "or",        "|",  2, TW_NEEDS_BOOL,   1, 0,                            u | v)             \
    X(XOR,       "xor",       "^",  2, TW_NEEDS_BOOL,   1, 0,                            u ^ v)             \
    X(NOT,       "not",       "~",  1, TW_NEEDS_BOOL,   1, 0,                            u ^ 1)             \
    X(WHERE,     "where",     NULL, 3, TW_SELECTS,      1, 0,                            0)                 \
    X(EXP,       "exp",       NULL, 1, TW_MAKES_FLOAT, 10, exp(x),                       0)                 \
    X(LOG,       "log",       NULL, 1, TW_MAKES_FLOAT, 24, log(x),                       0)                 \
    X(SQRT,      "sqrt",      NULL, 1, TW_MAKES_FLOAT, 10, sqrt(x),                      0)                 \
    X(TANH,      "tanh",      NULL, 1, TW_MAKES_FLOAT, 18, tanh(x),                      0)                 \
    X(ERF,       "erf",       NULL, 1, TW_MAKES_FLOAT, 24, erf(x),                       0)                 \
    X(SIN,       "sin",       NULL, 1, TW_MAKES_FLOAT, 60, sin(x),                       0)                 \
    X(COS,       "cos",       NULL, 1, TW_MAKES_FLOAT, 60, cos(x),                       0)                 \
    X(SIGMOID,   "sigmoid",   NULL, 1, TW_MAKES_FLOAT, 20, 1 / (1 + exp(-x)),            0)                 \
    X(SILU,      "silu",      NULL, 1, TW_MAKES_FLOAT, 22, x / (1 + exp(-x)),            0)                 \
    X(GELU,      "gelu",      NULL, 1, TW_MAKES_FLOAT, 28, x / 2 * erfc(-x / sqrt(2)),   0)                 \
    X(GELU_TANH, "gelu_tanh", NULL, 1, TW_MAKES_FLOAT, 26,                                                  \
      x / (1 + exp(-sqrt(8 / acos(-1)) * (x + 0.044715 * x * x * x))),                   0)
// clang-format on

#define TW_OP_TAG(tag, ...) TW_OP_##tag,
typedef enum {
    TW_ELEMENTWISE_OPS(TW_OP_TAG) /* then the operations that are not rows of the table: */
    TW_OP_CAST,                   /* to the node's type, as tw_cast does */
    TW_OP_LITERAL,
    TW_OP_LOAD,
    TW_OP_LOOKUP, /* a load from a table */
    TW_OP_PRODUCT,
    TW_OP_SUM, /* these three are the reductions */
    TW_OP_MEAN,
    TW_OP_AMAX,
    TW_OP_STORE, /* only in problems */
    TW_OP_VIEW,  /* only in graphs, as are the rest */
    TW_OP_RESHAPE,
    TW_OP_CAT,
    TW_OP_DECODE
} tw_op;

enum { TW_ELEMENTWISE_COUNT = TW_OP_CAST, TW_MAX_ARITY = 3 };

#endif
