/* What the lexer (lex.c), the grammar (parse.c) and the function calls (functions.c) share. */
#pragma once
#include "ir/graph.h"

typedef struct {
    enum {
        TW_TOKEN_END,
        TW_TOKEN_BREAK,
        TW_TOKEN_NAME,
        TW_TOKEN_NUMBER,
        TW_TOKEN_STRING,
        TW_TOKEN_SYMBOL
    } kind;
    const char *text;
    int length, position;
    tw_type type; /* a number's */
    tw_value value;
} tw_token;

typedef struct {
    tw_token name;
    const tw_expr *value;
} tw_variable;

typedef struct {
    int count;
    const tw_expr **items;
} tw_expr_list;

typedef struct {
    tw_graph *graph;
    tw_token token;    /* the next one to be parsed */
    const char *rest;  /* the text after it */
    int open_brackets; /* inside brackets, a new line is only a space */
    int nesting;
    const tw_token *call; /* while reading a function's definition, the call that errors point at */
    int variable_count;
    tw_variable *variables;
} tw_parser;

#define TW_SYNTAX_ERROR(parser, token, ...) \
    TW_FAIL_AT(TW_BAD_VALUE, (parser)->graph, (token).position, __VA_ARGS__)

tw_status tw_advance(tw_parser *parser);
bool tw_token_is(const tw_token *token, const char *text);
bool tw_tokens_equal(const tw_token *a, const tw_token *b);
/* Whether the next tokens are `name =`. */
bool tw_at_assignment(const tw_parser *parser);

tw_status tw_parse_expression(tw_parser *parser, const tw_expr **result);
/* Takes a comma, or stops before the bracket that closes `open`. */
tw_status tw_parse_separator(tw_parser *parser, const tw_token *open);
/* Reads the arguments after a function's name. */
tw_status tw_parse_call(tw_parser *parser, const tw_token *name, const tw_expr **result);

/* Adds a copy of `expr` and of its list of arguments to the graph. */
tw_status tw_add_expr(tw_parser *parser, tw_expr expr, const tw_expr **result);
tw_status tw_append_expr(tw_parser *parser, tw_expr_list *list, const tw_expr *expr);
tw_status tw_define(tw_parser *parser, const tw_token *name, const tw_expr *value);
