/* Puts operands in the form that the register tile reads. */
#pragma once
#include "backends/cpu/isas.h"
#include "backends/cpu/source.h"
#include "base/machine.h"

/* B is cut into panels of `width` columns, one after another. A panel has a row for each step, and then, if
 * it is quantised, a row of scales for each group of terms, and then perhaps as many rows of zeros. */
typedef struct {
    tw_form form;
    int64_t width, group_terms;
    bool has_zeros;
} tw_panels;

/* For every B of the problem. `group_terms` is 0 unless the form is quantised, and their scales suit it. */
tw_panels tw_panels_for(const tw_problem *p, const tw_isa *isa, tw_form form);

static inline int64_t tw_steps(tw_form form, int64_t terms) {
    return tw_forms[form].terms == 1 ? terms : tw_ceil_div(terms, tw_forms[form].terms);
}

static inline int64_t tw_step_bytes(const tw_panels *panels) {
    return panels->width * tw_forms[panels->form].b_bytes;
}

/* An odd number of the cache's lines, so that neighbours fall in different sets. */
static inline int64_t tw_odd_lines(int64_t bytes) {
    return (tw_ceil_div(bytes, TW_CACHE_LINE) | 1) * TW_CACHE_LINE;
}

/* Of a panel with this many terms. */
int64_t tw_panel_bytes(const tw_panels *panels, int64_t terms);
/* For a strip that starts at term `first` of such a panel. */
tw_widening tw_widening_of(const tw_problem *p, const tw_operand *b, const tw_panels *panels, int64_t first,
                           int64_t terms);

/* Whether packing flips the top bit of each of B's integers, since the form has the other sign. */
bool tw_flips_sign(const tw_problem *p, const tw_operand *b, tw_form form);

/* Whether this filter is read in the order of its memory if all of its terms are packed at once. */
bool tw_can_sort_taps(const tw_problem *p, const tw_operand *b, tw_form form);

/* Its first term begins a step, and a group. */
void tw_pack_panels(const tw_loops *loops, const tw_source *source, tw_region region, const tw_panels *panels,
                    char *data);
