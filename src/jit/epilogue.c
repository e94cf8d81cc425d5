#include "jit/epilogue.h"

#include <inttypes.h>
#include <string.h>

static uint64_t bits_of(const tw_node *literal) {
    const float single = (float)literal->literal.real;
    uint32_t bits = (uint32_t)literal->literal.integer;
    if (literal->type == TW_F32)
        memcpy(&bits, &single, sizeof bits);
    return tw_type_size(literal->type) == 4 ? bits : (uint64_t)literal->literal.integer;
}

static void expand(tw_text *source, const char *spelling, const tw_problem *p, const tw_node *node,
                   const tw_dialect *dialect) {
    for (const char *mark; (mark = strchr(spelling, '$')); spelling = mark + 2) {
        tw_text_append(source, spelling, (size_t)(mark - spelling));
        switch (mark[1]) {
        case 'i': tw_text_printf(source, "%d", node->index); break;
        case 't': tw_text_put(source, dialect->types[node->type]); break;
        case 'w': tw_text_put(source, dialect->types[tw_wide(node->type)]); break;
        case 'a': tw_text_put(source, dialect->types[tw_wide(p->nodes[node->args[0]].type)]); break;
        case 'n': tw_text_printf(source, "%d", (int)(node - p->nodes)); break;
        case 'x': tw_text_printf(source, "0x%" PRIX64, bits_of(node)); break;
        default: tw_text_printf(source, "v%d", node->args[mark[1] - '0']); break;
        }
    }
    tw_text_put(source, spelling);
}

/* The formula is C, in which the names x and y are the arguments. */
static void expand_formula(tw_text *source, const tw_node *node) {
#define FORMULA(tag, name, symbol, arity, typing, cost, reals, integers) #reals,
    static const char *const formulas[] = { TW_ELEMENTWISE_OPS(FORMULA) };
    for (const char *word = formulas[node->op], *end; *word; word = end) {
        end = word + tw_max(1, (int64_t)strspn(word, "abcdefghijklmnopqrstuvwxyz_0123456789"));
        if (end == word + 1 && (*word == 'x' || *word == 'y'))
            tw_text_printf(source, "v%d", node->args[*word - 'x']);
        else
            tw_text_append(source, word, (size_t)(end - word));
    }
}

static const char *spelling_of(const tw_problem *p, const tw_node *node, const tw_dialect *dialect) {
    if (node->op == TW_OP_LITERAL)
        return dialect->literals[node->type];
    if (dialect->on_any[node->op])
        return dialect->on_any[node->op];
    return (tw_is_float(p->nodes[node->args[0]].type) ? dialect->on_floats : dialect->on_integers)[node->op];
}

void tw_render_statements(tw_text *source, const tw_problem *p, const tw_roughness *roughness,
                          const tw_dialect *dialect) {
    static const char *const argument_lists[TW_MAX_ARITY + 1] = { "()", "($0)", "($0, $1)", "($0, $1, $2)" };
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        const char *spelling =
            roughness && roughness->is_rough[i] ? dialect->rough[node->op] : spelling_of(p, node, dialect);
        if (node->op == TW_OP_STORE)
            tw_text_put(source, "    ");
        else
            tw_text_printf(source, "    const %s v%d = ", dialect->types[tw_wide(node->type)], i);
        if (spelling) {
            expand(source, spelling, p, node, dialect);
        } else if (node->op < TW_OP_CAST && tw_is_float(p->nodes[node->args[0]].type)) {
            expand_formula(source, node);
        } else {
            tw_text_printf(source, "tw_%s", tw_ops[node->op].name);
            expand(source, argument_lists[tw_ops[node->op].arity], p, node, dialect);
        }
        tw_text_put(source, ";\n");
    }
}
