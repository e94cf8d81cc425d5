/* Function calls: primitives from the table of operations, casts, and functions defined in the notation. */
#include <string.h>

#include "ir/parser.h"

/* One row here gives every back end a new function. */
static const char *const definitions[] = {
    "relu(x) = maximum(x, 0)",
    "leaky_relu(x, negative_slope=0.01) = where(x > 0, x, x * negative_slope)",
    "hardsigmoid(x) = clamp(x + 3, 0, 6) / 6",
    "hardswish(x) = x * hardsigmoid(x)",
    "clamp(x, min=None, max=None) = minimum(maximum(x, min), max)",
    "rsqrt(x) = 1 / sqrt(x)",
    ("softmax(x, axis=-1) = exp(x - amax(x, axis, True)) *"
     " (1 / sum(exp(x - amax(x, axis, True)), axis, True))"),
    "rms_norm(x, weight=None, eps) = x * rsqrt(mean(x ** 2.0, -1, True) + eps) * weight",
    "layer_norm(x, weight=None, bias=None, eps=1e-5) = rms_norm(x - mean(x, -1, True), weight, eps) + bias",
};

/* Functions that are expressions of their own kind. */
static const struct {
    const char *signature;
    tw_expr_kind kind;
    tw_op op;
} built_ins[] = {
    { "cat(tensors, axis=0)", TW_EXPR_CAT },
    { "unpack_i4(q)", TW_EXPR_UNPACK_I4 },
    { "unpack_u4(q)", TW_EXPR_UNPACK_U4 },
    { "dequant(q, scale, zero=0, block=None)", TW_EXPR_DEQUANT },
    { "conv1d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1)", TW_EXPR_CONV1D },
    { "conv2d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1)", TW_EXPR_CONV2D },
    { "conv3d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1)", TW_EXPR_CONV3D },
    { "grouped_matmul(x, w, offsets)", TW_EXPR_GROUPED },
    { "sum(x, axis=None, keepdims=False)", TW_EXPR_REDUCE, TW_OP_SUM },
    { "mean(x, axis=None, keepdims=False)", TW_EXPR_REDUCE, TW_OP_MEAN },
    { "amax(x, axis=None, keepdims=False)", TW_EXPR_REDUCE, TW_OP_AMAX },
};

enum { MAX_ARGUMENTS = 8 };

typedef struct {
    tw_token function;
    bool is_defined; /* in the notation, where None leaves out what it is applied to */
    int count;
    tw_variable arguments[MAX_ARGUMENTS]; /* positional ones have empty names */
} call;

#define CALL_ERROR(parser, c, format, ...)                                                           \
    TW_SYNTAX_ERROR(parser, (c)->function, "%.*s " format, (c)->function.length, (c)->function.text, \
                    __VA_ARGS__)

/* arguments := '(' {[name '='] expression ','} ')' */
static tw_status parse_arguments(tw_parser *p, call *c) {
    const tw_token open = p->token;
    TW_TRY(tw_advance(p));
    for (; !tw_token_is(&p->token, ")"); c->count++) {
        if (c->count == MAX_ARGUMENTS)
            return CALL_ERROR(p, c, "is given more than %d arguments", MAX_ARGUMENTS);
        tw_variable *argument = &c->arguments[c->count];
        if (tw_at_assignment(p)) {
            argument->name = p->token;
            TW_TRY(tw_advance(p));
            TW_TRY(tw_advance(p));
        } else if (c->count > 0 && argument[-1].name.length) {
            return TW_SYNTAX_ERROR(p, p->token, "a positional argument cannot follow a named one");
        }
        TW_TRY(tw_parse_expression(p, &argument->value));
        TW_TRY(tw_parse_separator(p, &open));
    }
    return tw_advance(p);
}

static tw_status refuse_argument(tw_parser *p, const call *c, const tw_token *name) {
    return CALL_ERROR(p, c, "has no argument '%.*s', or is given it twice", name->length, name->text);
}

static tw_status apply_primitive(tw_parser *p, const call *c, tw_op op, tw_type type,
                                 const tw_expr **result) {
    const int arity = tw_ops[op].arity;
    const tw_expr *args[MAX_ARGUMENTS] = { 0 };
    for (int i = 0; i < c->count; i++) {
        if (c->arguments[i].name.length)
            return refuse_argument(p, c, &c->arguments[i].name);
        args[i] = c->arguments[i].value;
    }
    if (c->count != arity)
        return CALL_ERROR(p, c, "takes %d argument%s, not %d", arity, arity == 1 ? "" : "s", c->count);
    /* A bound that clamp was not given bounds nothing. */
    if (p->call && (op == TW_OP_MINIMUM || op == TW_OP_MAXIMUM) && args[1] && args[1]->kind == TW_EXPR_NONE) {
        *result = args[0];
        return TW_OK;
    }
    const tw_expr expr = { TW_EXPR_APPLY,      .position = c->function.position,
                           .op = op,           .type = type,
                           .arg_count = arity, .args = args };
    return tw_add_expr(p, expr, result);
}

/* PyTorch's spellings serve too. */
static bool names_parameter(const tw_token *name, const tw_token *parameter) {
    return tw_tokens_equal(name, parameter) || (tw_token_is(name, "dim") && tw_token_is(parameter, "axis")) ||
           (tw_token_is(name, "keepdim") && tw_token_is(parameter, "keepdims"));
}

/* Removes and returns the argument for a parameter, or NULL. */
static const tw_expr *take_argument(call *c, int place, const tw_token *parameter) {
    for (int i = 0; i < c->count; i++) {
        tw_variable *argument = &c->arguments[i];
        const tw_token *name = &argument->name;
        const tw_expr *value = argument->value;
        if (name->length == 0 ? i == place : names_parameter(name, parameter)) {
            argument->value = NULL;
            return value;
        }
    }
    return NULL;
}

/* parameters := '(' {name ['=' expression] ','} ')'. Makes each a variable of the definition. */
static tw_status bind_parameters(tw_parser *definition, call *c) {
    const tw_token open = definition->token;
    TW_TRY(tw_advance(definition));
    for (int place = 0; !tw_token_is(&definition->token, ")"); place++) {
        const tw_token name = definition->token;
        const tw_expr *given = take_argument(c, place, &name), *usual = NULL;
        TW_TRY(tw_advance(definition));
        if (tw_token_is(&definition->token, "=")) {
            TW_TRY(tw_advance(definition));
            TW_TRY(tw_parse_expression(definition, &usual));
        }
        if (!given && !usual)
            return CALL_ERROR(definition, c, "needs its argument '%.*s'", name.length, name.text);
        if (c->is_defined && given && given->kind == TW_EXPR_NONE && !(usual && usual->kind == TW_EXPR_NONE))
            return CALL_ERROR(definition, c, "needs a value for '%.*s', not None", name.length, name.text);
        TW_TRY(tw_define(definition, &name, given ? given : usual));
        TW_TRY(tw_parse_separator(definition, &open));
    }
    for (int i = 0; i < c->count; i++) {
        if (c->arguments[i].value && c->arguments[i].name.length)
            return refuse_argument(definition, c, &c->arguments[i].name);
        if (c->arguments[i].value)
            return CALL_ERROR(definition, c, "takes at most %d argument%s, not %d",
                              definition->variable_count, definition->variable_count == 1 ? "" : "s",
                              c->count);
    }
    return tw_advance(definition);
}

static tw_status apply_cat(tw_parser *definition, const call *c, const tw_expr **result) {
    const tw_expr *tensors = definition->variables[0].value;
    if (tensors->kind != TW_EXPR_TUPLE || tensors->arg_count == 0)
        return CALL_ERROR(definition, c, "takes a tuple of tensors, as in %s", "cat((a, b), 0)");
    if (tensors->arg_count > TW_MAX_JOINED)
        return CALL_ERROR(definition, c, "joins at most %d tensors", TW_MAX_JOINED);
    tw_expr_list args = { 0 };
    TW_TRY(tw_append_expr(definition, &args, definition->variables[1].value));
    for (int i = 0; i < tensors->arg_count; i++)
        TW_TRY(tw_append_expr(definition, &args, tensors->args[i]));
    const tw_expr expr = { TW_EXPR_CAT, .position = c->function.position, .arg_count = args.count,
                           .args = args.items };
    return tw_add_expr(definition, expr, result);
}

static tw_status apply_built_in(tw_parser *definition, const call *c, tw_expr expr, const tw_expr **result) {
    if (expr.kind == TW_EXPR_CAT)
        return apply_cat(definition, c, result);
    const tw_expr *args[MAX_ARGUMENTS];
    for (int i = 0; i < definition->variable_count; i++)
        args[i] = definition->variables[i].value;
    expr.arg_count = definition->variable_count;
    expr.args = args;
    return tw_add_expr(definition, expr, result);
}

static bool is_named_in(const char *signature, const tw_token *name) {
    return strncmp(signature, name->text, (size_t)name->length) == 0 && signature[name->length] == '(';
}

/* Reads the call's arguments. Leaves `definition` after the signature, with a variable for each parameter. */
static tw_status enter_definition(tw_parser *p, call *c, const char *signature, tw_parser *definition) {
    TW_TRY(parse_arguments(p, c));
    *definition =
        (tw_parser){ .graph = p->graph, .rest = signature + c->function.length, .call = &c->function };
    TW_TRY(tw_advance(definition));
    return bind_parameters(definition, c);
}

tw_status tw_parse_call(tw_parser *p, const tw_token *name, const tw_expr **result) {
    call c = { .function = *name };
    tw_type type = TW_F32;
    if (tw_type_parse(name->text, (size_t)name->length, &type)) {
        TW_TRY(parse_arguments(p, &c));
        return apply_primitive(p, &c, TW_OP_CAST, type, result);
    }
    for (int op = 0; op < TW_ELEMENTWISE_COUNT; op++)
        if (!tw_ops[op].symbol && tw_token_is(name, tw_ops[op].name)) {
            TW_TRY(parse_arguments(p, &c));
            return apply_primitive(p, &c, (tw_op)op, type, result);
        }
    tw_parser definition;
    for (int i = 0; i < TW_COUNT(definitions); i++)
        if (is_named_in(definitions[i], name)) {
            c.is_defined = true;
            TW_TRY(enter_definition(p, &c, definitions[i], &definition));
            TW_TRY(tw_advance(&definition));
            return tw_parse_expression(&definition, result);
        }
    for (int i = 0; i < TW_COUNT(built_ins); i++)
        if (is_named_in(built_ins[i].signature, name)) {
            TW_TRY(enter_definition(p, &c, built_ins[i].signature, &definition));
            const tw_expr expr = { built_ins[i].kind, .position = name->position,
                                   .is_implied = p->call != NULL, .op = built_ins[i].op };
            return apply_built_in(&definition, &c, expr, result);
        }
    return TW_SYNTAX_ERROR(p, *name, "unknown function '%.*s'", name->length, name->text);
}
