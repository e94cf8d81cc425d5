/* Python's tokens, as far as the notation has them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ir/parser.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool tw_token_is(const tw_token *token, const char *text) {
    return strncmp(token->text, text, (size_t)token->length) == 0 && text[token->length] == '\0';
}

bool tw_tokens_equal(const tw_token *a, const tw_token *b) {
    return a->length == b->length && memcmp(a->text, b->text, (size_t)a->length) == 0;
}

static const char *skip_space(const char *at, bool in_brackets) {
    for (;;) {
        at += strspn(at, in_brackets ? " \t\r\f\n" : " \t\r\f");
        if (*at == '#')
            at += strcspn(at, "\n");
        else if (strncmp(at, "\\\n", 2) == 0 || strncmp(at, "\\\r\n", 3) == 0)
            at = strchr(at, '\n') + 1;
        else
            return at;
    }
}

bool tw_at_assignment(const tw_parser *parser) {
    const char *next = skip_space(parser->rest, parser->open_brackets > 0);
    return parser->token.kind == TW_TOKEN_NAME && next[0] == '=' && next[1] != '=';
}

static tw_status read_number(tw_parser *parser, tw_token *token) {
    char digits[128] = { 0 }, *end;
    int count = 0;
    for (const char *c = token->text; count < TW_COUNT(digits) - 1; c++, token->length++) {
        const bool exponent_sign = (*c == '+' || *c == '-') && (c[-1] == 'e' || c[-1] == 'E');
        if (!is_digit(*c) && !is_letter(*c) && *c != '.' && !exponent_sign)
            break;
        if (*c != '_' || !is_digit(c[-1]) || !is_digit(c[1]))
            digits[count++] = *c;
    }
    token->kind = TW_TOKEN_NUMBER;
    token->type = strpbrk(digits, ".eE") ? TW_F64 : TW_I64;
    errno = 0;
    if (token->type == TW_F64) {
        const locale_t hosts = uselocale(tw_c_locale());
        token->value.real = strtod(digits, &end);
        uselocale(hosts);
    } else {
        token->value.integer = strtoll(digits, &end, 10);
        if (errno == ERANGE)
            return TW_SYNTAX_ERROR(parser, *token, "this integer does not fit in 64 bits");
    }
    if (*end || strpbrk(digits, "xX"))
        return TW_SYNTAX_ERROR(parser, *token, "'%s' is not a decimal number", digits);
    return TW_OK;
}

static tw_status read_string(tw_parser *parser, tw_token *token) {
    token->kind = TW_TOKEN_STRING;
    token->length = sizeof "'same'" - 1;
    if (strncmp(token->text + 1, "same", 4) != 0 || token->text[token->length - 1] != token->text[0])
        return TW_SYNTAX_ERROR(parser, *token, "the only string in the notation is the padding \"same\"");
    return TW_OK;
}

static tw_status read_symbol(tw_parser *parser, tw_token *token) {
    static const char *const long_symbols[] = { "...", "**", "//", "<=", ">=", "==", "!=" };
    const char first = token->text[0];
    token->kind = TW_TOKEN_SYMBOL;
    for (int i = 0; i < TW_COUNT(long_symbols); i++)
        if (strncmp(token->text, long_symbols[i], strlen(long_symbols[i])) == 0) {
            token->length = (int)strlen(long_symbols[i]);
            return TW_OK;
        }
    token->length = 1;
    parser->open_brackets += (first == '(' || first == '[') - (first == ')' || first == ']');
    if (strchr("+-*/@&|^~<>=()[],:.", first))
        return TW_OK;
    if (first > ' ' && first <= '~')
        return TW_SYNTAX_ERROR(parser, *token, "'%c' is not part of the notation", first);
    return TW_SYNTAX_ERROR(parser, *token, "outside comments, a program holds only printable ASCII");
}

tw_status tw_advance(tw_parser *parser) {
    const char *at = skip_space(parser->rest, parser->open_brackets > 0);
    tw_token token = { .text = at,
                       .position = parser->call ? parser->call->position : (int)(at - parser->graph->text) };
    if (*at == ';' || *at == '\n') {
        token.kind = TW_TOKEN_BREAK;
        token.length = 1;
    } else if (is_letter(*at)) {
        token.kind = TW_TOKEN_NAME;
        while (is_letter(at[token.length]) || is_digit(at[token.length]))
            token.length++;
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        TW_TRY(read_number(parser, &token));
    } else if (*at == '"' || *at == '\'') {
        TW_TRY(read_string(parser, &token));
    } else if (*at) {
        TW_TRY(read_symbol(parser, &token));
    }
    parser->token = token;
    parser->rest = at + token.length;
    return TW_OK;
}
