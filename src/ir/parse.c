/* The notation's grammar, by recursive descent. Each function is headed by the rule that it reads. */
#include <math.h>
#include <string.h>

#include "ir/parser.h"

static bool at(const tw_parser *p, const char *text) { return tw_token_is(&p->token, text); }

static tw_status unexpected(tw_parser *p, const char *wanted) {
    if (p->token.kind == TW_TOKEN_END || p->token.kind == TW_TOKEN_BREAK)
        return TW_SYNTAX_ERROR(p, p->token, "expected %s, but the statement ends", wanted);
    if (at(p, "and") || at(p, "or") || at(p, "not") || at(p, "if"))
        return TW_SYNTAX_ERROR(p, p->token, "'%.*s' is not part of the notation: use &, |, ~ or where()",
                               p->token.length, p->token.text);
    return TW_SYNTAX_ERROR(p, p->token, "expected %s, but found '%.*s'", wanted, p->token.length,
                           p->token.text);
}

static tw_status require_value(tw_parser *p, const tw_expr *expr) {
    if (expr->kind < TW_EXPR_TUPLE)
        return TW_OK;
    return TW_SYNTAX_ERROR(p, *expr, "expected a tensor or a number, but found %s",
                           expr->kind == TW_EXPR_TUPLE  ? "a tuple"
                           : expr->kind == TW_EXPR_NONE ? "None"
                           : expr->kind == TW_EXPR_SAME ? "a string"
                                                        : "'...'");
}

/* How many of the first arguments must be values. The rest may also be tuples, slices or None. */
static int value_count(const tw_expr *expr) {
    if (tw_is_convolution(expr->kind))
        return expr->args[2]->kind == TW_EXPR_NONE ? 2 : 3;
    switch (expr->kind) {
    case TW_EXPR_REDUCE:
    case TW_EXPR_INDEX: return 1;
    case TW_EXPR_DEQUANT: return 3;
    default: return expr->kind < TW_EXPR_TUPLE ? expr->arg_count : 0;
    }
}

static tw_expr_kind origin_of(const tw_expr *expr) {
    if (expr->kind != TW_EXPR_CAT)
        return expr->kind >= TW_EXPR_T && expr->kind <= TW_EXPR_RESHAPE ? expr->args[0]->origin : expr->kind;
    for (int i = 2; i < expr->arg_count; i++)
        if (expr->args[i]->origin != expr->args[1]->origin)
            return expr->kind;
    return expr->args[1]->origin;
}

tw_status tw_add_expr(tw_parser *p, tw_expr expr, const tw_expr **result) {
    tw_graph *graph = p->graph;
    if (graph->expr_count == TW_MAX_EXPRESSIONS)
        return TW_SYNTAX_ERROR(p, expr, "the program has more than %d operations", TW_MAX_EXPRESSIONS);
    const bool is_arithmetic = expr.kind == TW_EXPR_APPLY || expr.kind == TW_EXPR_FLOOR_DIV;
    expr.is_static = is_arithmetic || expr.kind == TW_EXPR_LITERAL || expr.kind == TW_EXPR_SIZE;
    for (int i = 0; i < expr.arg_count; i++) {
        if (i < value_count(&expr))
            TW_TRY(require_value(p, expr.args[i]));
        expr.is_static &= !is_arithmetic || expr.args[i]->is_static;
    }
    graph->has_convolutions |= tw_is_convolution(expr.kind);
    graph->has_products |=
        expr.kind == TW_EXPR_MATMUL || expr.kind == TW_EXPR_GROUPED || graph->has_convolutions;
    graph->has_reductions |= expr.kind == TW_EXPR_REDUCE;
    expr.origin = origin_of(&expr);
    expr.id = graph->expr_count;
    expr.args = tw_arena_copy(&graph->arena, expr.args, (size_t)expr.arg_count * sizeof *expr.args);
    *result = tw_arena_copy(&graph->arena, &expr, sizeof expr);
    if (!expr.args || !*result)
        return TW_OUT_OF_MEMORY();
    TW_TRY(TW_GROW(&graph->arena, graph->exprs, graph->expr_count));
    graph->exprs[graph->expr_count++] = *result;
    return TW_OK;
}

tw_status tw_append_expr(tw_parser *p, tw_expr_list *list, const tw_expr *expr) {
    TW_TRY(TW_GROW(&p->graph->arena, list->items, list->count));
    list->items[list->count++] = expr;
    return TW_OK;
}

static tw_status add(tw_parser *p, tw_expr_kind kind, const tw_token *token, tw_expr_list args,
                     const tw_expr **result) {
    const tw_expr expr = { kind, .position = token->position, .arg_count = args.count, .args = args.items };
    return tw_add_expr(p, expr, result);
}

tw_status tw_define(tw_parser *p, const tw_token *name, const tw_expr *value) {
    TW_TRY(TW_GROW(&p->graph->arena, p->variables, p->variable_count));
    p->variables[p->variable_count++] = (tw_variable){ *name, value };
    return TW_OK;
}

static tw_status check_not_reserved(tw_parser *p, const tw_token *name) {
    static const char *const reserved[] = { "out", "inf", "None", "True", "False" };
    for (int i = 0; i < TW_COUNT(reserved); i++)
        if (tw_token_is(name, reserved[i]))
            return TW_SYNTAX_ERROR(p, *name, "'%s' is reserved: choose another name", reserved[i]);
    return TW_OK;
}

/* A name that has not been assigned is an input. */
static tw_status look_up(tw_parser *p, const tw_token *name, const tw_expr **result) {
    for (int i = p->variable_count - 1; i >= 0; i--)
        if (tw_tokens_equal(&p->variables[i].name, name)) {
            *result = p->variables[i].value;
            return TW_OK;
        }
    tw_graph *graph = p->graph;
    TW_TRY(check_not_reserved(p, name));
    if (graph->input_count == TW_MAX_INPUTS)
        return TW_SYNTAX_ERROR(p, *name, "the program has more than %d inputs", TW_MAX_INPUTS);
    char *copy;
    TW_TRY(TW_NEW(&graph->arena, copy, name->length + 1));
    graph->input_names[graph->input_count] = memcpy(copy, name->text, (size_t)name->length);
    const tw_expr input = { TW_EXPR_INPUT, .position = name->position, .input = graph->input_count++ };
    TW_TRY(tw_add_expr(p, input, result));
    return tw_define(p, name, *result);
}

static const char *closer_of(const tw_token *open) { return tw_token_is(open, "(") ? ")" : "]"; }

tw_status tw_parse_separator(tw_parser *p, const tw_token *open) {
    if (at(p, ","))
        return tw_advance(p);
    if (at(p, closer_of(open)))
        return TW_OK;
    if (p->token.kind == TW_TOKEN_END || p->token.kind == TW_TOKEN_BREAK)
        return TW_SYNTAX_ERROR(p, *open, "this '%c' is never closed", open->text[0]);
    return unexpected(p, tw_token_is(open, "(") ? "an operator, ',' or ')'" : "an operator, ',' or ']'");
}

/* group := '(' [expression {',' expression} [',']] ')', or the same in '[' and ']' */
static tw_status parse_group(tw_parser *p, const tw_expr **result) {
    const tw_token open = p->token;
    tw_expr_list items = { 0 };
    bool is_tuple = at(p, "[");
    TW_TRY(tw_advance(p));
    while (!at(p, closer_of(&open))) {
        TW_TRY(tw_parse_expression(p, result));
        TW_TRY(tw_append_expr(p, &items, *result));
        is_tuple |= at(p, ",");
        TW_TRY(tw_parse_separator(p, &open));
    }
    if (is_tuple || items.count == 0)
        TW_TRY(add(p, TW_EXPR_TUPLE, &open, items, result));
    return tw_advance(p);
}

/* atom := number | 'inf' | 'True' | 'False' | 'None' | '...' | string | group | name | name '(' arguments ')'
 */
static tw_status parse_atom(tw_parser *p, const tw_expr **result) {
    const tw_token token = p->token;
    tw_expr expr = { TW_EXPR_LITERAL, .position = token.position, .type = token.type, .value = token.value };
    if (at(p, "(") || at(p, "["))
        return parse_group(p, result);
    if (at(p, "inf")) {
        expr.type = TW_F64;
        expr.value.real = INFINITY;
    } else if (at(p, "True") || at(p, "False")) {
        expr.type = TW_BOOL;
        expr.value.integer = at(p, "True");
    } else if (at(p, "None") || at(p, "...")) {
        expr.kind = at(p, "None") ? TW_EXPR_NONE : TW_EXPR_ELLIPSIS;
    } else if (token.kind == TW_TOKEN_STRING) {
        expr.kind = TW_EXPR_SAME;
    } else if (token.kind == TW_TOKEN_NAME && !at(p, "not")) {
        TW_TRY(tw_advance(p));
        return at(p, "(") ? tw_parse_call(p, &token, result) : look_up(p, &token, result);
    } else if (token.kind != TW_TOKEN_NUMBER) {
        return unexpected(p, "a value");
    }
    TW_TRY(tw_add_expr(p, expr, result));
    return tw_advance(p);
}

/* item := expression | [expression] ':' [expression] [':' [expression]] */
static tw_status parse_item(tw_parser *p, const tw_expr **result) {
    const tw_token first = p->token;
    const tw_expr *parts[3];
    for (int i = 0; i < 3; i++) {
        if (at(p, ":") || (i > 0 && (at(p, ",") || at(p, "]"))))
            TW_TRY(add(p, TW_EXPR_NONE, &first, (tw_expr_list){ 0 }, &parts[i]));
        else
            TW_TRY(tw_parse_expression(p, &parts[i]));
        if (i == 0 && !at(p, ":")) {
            *result = parts[0];
            const bool is_misplaced = parts[0]->kind == TW_EXPR_SAME || parts[0]->kind == TW_EXPR_TUPLE;
            return is_misplaced ? require_value(p, parts[0]) : TW_OK;
        }
        if (i < 2 && at(p, ":"))
            TW_TRY(tw_advance(p));
    }
    return add(p, TW_EXPR_SLICE, &first, (tw_expr_list){ 3, parts }, result);
}

/* subscript := '[' item {',' item} [','] ']' */
static tw_status parse_subscript(tw_parser *p, tw_expr_kind kind, const tw_expr **value) {
    const tw_token open = p->token;
    tw_expr_list args = { 0 };
    TW_TRY(tw_append_expr(p, &args, *value));
    TW_TRY(tw_advance(p));
    do {
        TW_TRY(parse_item(p, value));
        TW_TRY(tw_append_expr(p, &args, *value));
        TW_TRY(tw_parse_separator(p, &open));
    } while (!at(p, "]"));
    if (kind == TW_EXPR_SIZE && (args.count != 2 || !args.items[1]->is_static))
        return TW_SYNTAX_ERROR(p, open, "shape takes one axis, as in x.shape[0]");
    for (int i = 1; i < args.count; i++)
        if (args.items[i]->kind < TW_EXPR_TUPLE && !args.items[i]->is_static)
            kind = TW_EXPR_LOOKUP;
    if (kind == TW_EXPR_LOOKUP && args.count != 2)
        return TW_SYNTAX_ERROR(
            p, open, "a lookup takes the indices alone, along the first axis, as in table[indices]");
    TW_TRY(add(p, kind, &open, args, value));
    return tw_advance(p);
}

/* attribute := 'T' | 'mT' | 'shape' subscript | ('permute' | 'reshape') group */
static tw_status parse_attribute(tw_parser *p, const tw_expr **value) {
    const tw_token name = p->token;
    const bool transposes = at(p, "T") || at(p, "mT");
    if (!transposes && !at(p, "shape") && !at(p, "permute") && !at(p, "reshape"))
        return unexpected(p, "T, mT, shape, permute or reshape");
    TW_TRY(tw_advance(p));
    if (tw_token_is(&name, "shape"))
        return at(p, "[") ? parse_subscript(p, TW_EXPR_SIZE, value) : unexpected(p, "'['");
    tw_expr_list args = { 0 };
    TW_TRY(tw_append_expr(p, &args, *value));
    if (transposes)
        return add(p, tw_token_is(&name, "T") ? TW_EXPR_T : TW_EXPR_MT, &name, args, value);
    if (!at(p, "("))
        return unexpected(p, "'('");
    const tw_expr *group;
    TW_TRY(parse_group(p, &group));
    for (int i = 0; i < tw_item_count(group); i++)
        TW_TRY(tw_append_expr(p, &args, tw_item(group, i)));
    return add(p, tw_token_is(&name, "permute") ? TW_EXPR_PERMUTE : TW_EXPR_RESHAPE, &name, args, value);
}

/* primary := atom {subscript | '.' attribute} */
static tw_status parse_primary(tw_parser *p, const tw_expr **result) {
    TW_TRY(parse_atom(p, result));
    while (at(p, "[") || at(p, ".")) {
        if (at(p, "[")) {
            TW_TRY(parse_subscript(p, TW_EXPR_INDEX, result));
        } else {
            TW_TRY(tw_advance(p));
            TW_TRY(parse_attribute(p, result));
        }
    }
    return TW_OK;
}

typedef enum { COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT, PREFIX, POWER } precedence;

typedef struct {
    const char *symbol;
    precedence binds;
    tw_expr_kind kind;
    tw_op op;
    bool mirrored; /* a > b is b < a */
} infix;

static const infix *infix_at(const tw_parser *p) {
    static const infix operators[] = {
        { "+", SUM, TW_EXPR_APPLY, TW_OP_ADD },
        { "-", SUM, TW_EXPR_APPLY, TW_OP_SUB },
        { "*", PRODUCT, TW_EXPR_APPLY, TW_OP_MUL },
        { "/", PRODUCT, TW_EXPR_APPLY, TW_OP_DIV },
        { "@", PRODUCT, TW_EXPR_MATMUL },
        { "//", PRODUCT, TW_EXPR_FLOOR_DIV },
        { "**", POWER, TW_EXPR_APPLY, TW_OP_POW },
        { "&", BIT_AND, TW_EXPR_APPLY, TW_OP_AND },
        { "^", BIT_XOR, TW_EXPR_APPLY, TW_OP_XOR },
        { "|", BIT_OR, TW_EXPR_APPLY, TW_OP_OR },
        { "<", COMPARISON, TW_EXPR_APPLY, TW_OP_LT },
        { "<=", COMPARISON, TW_EXPR_APPLY, TW_OP_LE },
        { ">", COMPARISON, TW_EXPR_APPLY, TW_OP_LT, true },
        { ">=", COMPARISON, TW_EXPR_APPLY, TW_OP_LE, true },
        { "==", COMPARISON, TW_EXPR_APPLY, TW_OP_EQ },
        { "!=", COMPARISON, TW_EXPR_APPLY, TW_OP_NE },
    };
    for (int i = 0; i < TW_COUNT(operators); i++)
        if (at(p, operators[i].symbol))
            return &operators[i];
    return NULL;
}

static tw_status parse_operators(tw_parser *p, precedence loosest, const tw_expr **result);

/* prefixed := ('-' | '+' | '~') operators | primary */
static tw_status parse_prefixed(tw_parser *p, const tw_expr **result) {
    const tw_token sign = p->token;
    if (!at(p, "-") && !at(p, "+") && !at(p, "~"))
        return parse_primary(p, result);
    TW_TRY(tw_advance(p));
    TW_TRY(parse_operators(p, PREFIX, result));
    if (tw_token_is(&sign, "+"))
        return require_value(p, *result);
    const tw_expr *operand = *result;
    const tw_op op = tw_token_is(&sign, "-") ? TW_OP_NEG : TW_OP_NOT;
    const tw_expr expr = { TW_EXPR_APPLY, .position = sign.position, .op = op, .arg_count = 1,
                           .args = &operand };
    return tw_add_expr(p, expr, result);
}

/* operators := prefixed {infix operators}, with Python's precedence */
static tw_status parse_operators(tw_parser *p, precedence loosest, const tw_expr **result) {
    if (++p->nesting > TW_MAX_NESTING && !p->call)
        return TW_SYNTAX_ERROR(p, p->token, "the program is nested more than %d deep", TW_MAX_NESTING);
    TW_TRY(parse_prefixed(p, result));
    bool compared = false;
    for (const infix *next; (next = infix_at(p)) && next->binds >= loosest;) {
        const tw_expr *args[2];
        const tw_expr expr = { next->kind, .position = p->token.position, .op = next->op, .arg_count = 2,
                               .args = args };
        if (compared)
            return TW_SYNTAX_ERROR(p, p->token, "comparisons cannot be chained: write (a < b) & (b < c)");
        compared = next->binds == COMPARISON;
        args[next->mirrored] = *result;
        TW_TRY(tw_advance(p));
        TW_TRY(parse_operators(p, next->binds == POWER ? PREFIX : next->binds + 1, &args[!next->mirrored]));
        if (!p->call || args[!next->mirrored]->kind != TW_EXPR_NONE) /* a weight or a bias may be left out */
            TW_TRY(tw_add_expr(p, expr, result));
    }
    p->nesting--;
    return TW_OK;
}

tw_status tw_parse_expression(tw_parser *p, const tw_expr **result) {
    return parse_operators(p, COMPARISON, result);
}

static bool at_statement_end(const tw_parser *p) { return p->token.kind <= TW_TOKEN_BREAK; }

/* values := expression {',' expression} [','] */
static tw_status parse_values(tw_parser *p, const tw_expr **result) {
    const tw_token first = p->token;
    tw_expr_list items = { 0 };
    bool is_tuple = false;
    do {
        TW_TRY(tw_parse_expression(p, result));
        TW_TRY(tw_append_expr(p, &items, *result));
        if (at_statement_end(p))
            break;
        if (!at(p, ","))
            return unexpected(p, "an operator or the end of the statement");
        is_tuple = true;
        TW_TRY(tw_advance(p));
    } while (!at_statement_end(p));
    return is_tuple ? add(p, TW_EXPR_TUPLE, &first, items, result) : TW_OK;
}

static tw_status skip_breaks(tw_parser *p) {
    while (p->token.kind == TW_TOKEN_BREAK)
        TW_TRY(tw_advance(p));
    return TW_OK;
}

/* statement := [name '='] values */
static tw_status parse_statement(tw_parser *p, const tw_expr **result) {
    const tw_token first = p->token;
    const bool assigns = tw_at_assignment(p);
    if (assigns) {
        TW_TRY(check_not_reserved(p, &first));
        TW_TRY(tw_advance(p));
        TW_TRY(tw_advance(p));
    }
    TW_TRY(parse_values(p, result));
    TW_TRY(skip_breaks(p));
    if (assigns)
        return tw_define(p, &first, *result);
    if (p->token.kind != TW_TOKEN_END)
        return TW_SYNTAX_ERROR(p, first, "this value is never used: only the last statement is the result");
    return TW_OK;
}

static tw_status set_results(tw_parser *p, const tw_expr *last) {
    tw_graph *graph = p->graph;
    graph->result_count = last->kind == TW_EXPR_TUPLE ? last->arg_count : 1;
    if (graph->result_count < 1 || graph->result_count > TW_MAX_OUTPUTS)
        return TW_SYNTAX_ERROR(p, *last, "a program has from 1 to %d results", TW_MAX_OUTPUTS);
    for (int i = 0; i < graph->result_count; i++) {
        graph->results[i] = last->kind == TW_EXPR_TUPLE ? last->args[i] : last;
        TW_TRY(require_value(p, graph->results[i]));
    }
    return TW_OK;
}

/* program := statement {(';' | new line) statement} */
tw_status tw_parse(const char *text, tw_graph *graph) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    *graph = (tw_graph){ 0 };
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    const size_t length = strnlen(text, TW_MAX_PROGRAM_BYTES + 1);
    if (length > TW_MAX_PROGRAM_BYTES)
        return TW_FAIL(TW_BAD_VALUE, "the program is longer than %d bytes", TW_MAX_PROGRAM_BYTES);
    graph->text = tw_arena_copy(&graph->arena, text, length + 1);
    if (!graph->text)
        return TW_OUT_OF_MEMORY();

    tw_parser parser = { .graph = graph, .rest = graph->text };
    TW_TRY(tw_advance(&parser));
    TW_TRY(skip_breaks(&parser));
    if (parser.token.kind == TW_TOKEN_END)
        return TW_SYNTAX_ERROR(&parser, parser.token, "the program is empty");
    const tw_expr *last;
    do
        TW_TRY(parse_statement(&parser, &last));
    while (parser.token.kind != TW_TOKEN_END);
    return set_results(&parser, last);
}
