/* What a solver calls while it proposes. */
#pragma once
#include "base/arena.h"
#include "solver/problem.h"

static inline bool tw_is_own(const tw_solver *solver) {
    return solver->kind == TW_OWN || solver->kind == TW_LAST_RESORT;
}

/* Sets a candidate's waves and padding, for tiles of this size shared out among `cores`. */
void tw_count_waves(tw_candidate *candidate, int64_t tile_rows, int64_t tile_columns, int cores);

double tw_cost_seconds(const tw_cost *cost);
/* The first of those with the lowest estimate. There must be one at least. */
tw_candidate *tw_fastest(tw_candidate *candidates, int count);

/* What one solver says about one problem. Running out of memory is remembered, and fails the call. */
struct tw_offers {
    const tw_solver *solver;
    tw_arena *arena;
    bool failed;
    const char *objection;
    int count;
    tw_candidate *candidates;
    int first_buffer, buffer_count;
    size_t *buffer_bytes;
};

void tw_offer(tw_offers *offers, const tw_candidate *candidate);
/* Says why the solver does not apply. Returns false, for `return tw_object(...)` in a check. */
bool tw_object(tw_offers *offers, const char *format, ...) TW_PRINTF(2);
/* Objects unless every operand is strided, and is used as it is stored. */
bool tw_require_plain(const tw_problem *p, tw_offers *offers);
/* The same, but `b` may be grouped. */
bool tw_require_matrices(const tw_problem *p, tw_offers *offers);
/* A copy that lives as long as the candidates, or NULL. */
void *tw_offers_keep(tw_offers *offers, const void *data, size_t bytes);
/* Gives the candidate a copy of its problem, and of its tensors, to rewrite. NULL if there is no memory. */
tw_problem *tw_edit_problem(tw_candidate *candidate, tw_offers *offers, tw_tensor_info **tensors);
/* The number of a new buffer, aligned to 64 bytes. Candidates may share it; unused ones cost nothing. */
int tw_offers_buffer(tw_offers *offers, size_t bytes);
