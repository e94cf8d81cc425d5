/* A parsed program: its expressions, with no types or sizes until a call binds them. */
#pragma once
#include "base/arena.h"
#include "ir/op.h"

enum { TW_MAX_PROGRAM_BYTES = 65536, TW_MAX_NESTING = 100, TW_MAX_EXPRESSIONS = 8192, TW_MAX_JOINED = 256 };

typedef enum {
    TW_EXPR_INPUT,
    TW_EXPR_LITERAL,
    TW_EXPR_APPLY,     /* an elementwise operation, or a cast */
    TW_EXPR_MATMUL,    /* a @ b */
    TW_EXPR_FLOOR_DIV, /* a // b, on sizes */
    TW_EXPR_SIZE,      /* x.shape[axis] */
    TW_EXPR_T,
    TW_EXPR_MT,
    TW_EXPR_INDEX,   /* x[items...] */
    TW_EXPR_PERMUTE, /* x.permute(axes...) */
    TW_EXPR_RESHAPE, /* x.reshape(sizes...) */
    TW_EXPR_CAT,     /* the axis, then the tensors */
    TW_EXPR_UNPACK_I4,
    TW_EXPR_UNPACK_U4,
    TW_EXPR_DEQUANT, /* q, scale, zero, block */
    TW_EXPR_CONV1D,  /* x, w, bias, stride, padding, dilation, groups */
    TW_EXPR_CONV2D,
    TW_EXPR_CONV3D,
    TW_EXPR_REDUCE,  /* x, axis, keepdims */
    TW_EXPR_LOOKUP,  /* table[indices] */
    TW_EXPR_GROUPED, /* x, w, offsets */
    TW_EXPR_TUPLE,   /* this and the rest are not values, only parts of other expressions */
    TW_EXPR_SLICE,   /* start, stop, step */
    TW_EXPR_NONE,
    TW_EXPR_ELLIPSIS,
    TW_EXPR_SAME /* the padding "same" */
} tw_expr_kind;

typedef struct tw_expr tw_expr;
struct tw_expr {
    tw_expr_kind kind;
    tw_expr_kind origin; /* the kind of all that it rearranges, if that is one kind; otherwise its own */
    int id, position;    /* its place in the graph, and in the text */
    bool is_static;      /* made of literals and sizes alone */
    bool is_implied;     /* a REDUCE in a function's definition, as softmax's amax is */
    tw_op op;            /* APPLY and REDUCE */
    tw_type type;        /* LITERAL, and a cast */
    tw_value value;      /* LITERAL */
    int input;           /* INPUT */
    int arg_count;
    const tw_expr **args;
};

static inline bool tw_is_unpack(tw_expr_kind kind) {
    return kind == TW_EXPR_UNPACK_I4 || kind == TW_EXPR_UNPACK_U4;
}
static inline bool tw_is_convolution(tw_expr_kind kind) {
    return kind >= TW_EXPR_CONV1D && kind <= TW_EXPR_CONV3D;
}

/* Of a tuple. Anything else is its own only item. */
static inline int tw_item_count(const tw_expr *expr) {
    return expr->kind == TW_EXPR_TUPLE ? expr->arg_count : 1;
}
static inline const tw_expr *tw_item(const tw_expr *expr, int index) {
    return expr->kind == TW_EXPR_TUPLE ? expr->args[index] : expr;
}

typedef struct {
    tw_arena arena;
    const char *text;
    int expr_count, input_count, result_count;
    bool has_products, has_convolutions, has_reductions;
    const tw_expr **exprs; /* arguments come before their users */
    const char *input_names[TW_MAX_INPUTS];
    const tw_expr *results[TW_MAX_OUTPUTS];
} tw_graph;

/* Free the graph even if this fails. */
tw_status tw_parse(const char *text, tw_graph *graph);
void tw_graph_free(tw_graph *graph);

/* As TW_FAIL, with the program's line and a caret under `position`. */
#define TW_FAIL_AT(status, graph, position, ...) \
    (tw_set_error(__VA_ARGS__), tw_point_at(graph, position), (status))
void tw_point_at(const tw_graph *graph, int position);
