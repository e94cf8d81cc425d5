#include "ir/positions.h"

static bool rearranges(const tw_term *term, int input) {
    while (term->op == TW_OP_VIEW || term->op == TW_OP_RESHAPE || term->op == TW_OP_CAST)
        term = term->args[0];
    return term->op == TW_OP_LOAD && term->value.integer == input;
}

tw_positions tw_positions_in(const tw_bound *bound, int input) {
    tw_positions found = { 0 };
    for (int id = 0; id < bound->term_count; id++) {
        const tw_term *term = bound->terms[id], *offsets = tw_offsets_of(term);
        if (term->op == TW_OP_LOOKUP && rearranges(term->args[TW_INDICES_ARG], input)) {
            const int64_t entries = term->args[TW_TABLE_ARG]->shape.sizes[0];
            found.entries = found.entries ? tw_min(found.entries, entries) : entries;
        } else if (offsets && rearranges(offsets, input) &&
                   (!found.groups || term->shape.sizes[0] < found.rows)) {
            found.rows = term->shape.sizes[0];
            found.groups = offsets->shape.sizes[0];
        }
    }
    return found;
}

int64_t tw_make_up_position(const tw_positions *p, int64_t i, uint64_t random) {
    if (!p->groups)
        return (int64_t)(random % (uint64_t)p->entries);
    const int64_t groups = tw_min(i + 1, p->groups);
    return p->rows / p->groups * groups + tw_min(groups, p->rows % p->groups);
}
