#include "solver/solver.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

double tw_cost_seconds(const tw_cost *cost) {
    return cost->launch_s + fmax(cost->math_s, cost->memory_s) + cost->epilogue_s;
}

tw_candidate *tw_fastest(tw_candidate *candidates, int count) {
    tw_candidate *best = candidates;
    for (tw_candidate *other = best + 1; other < candidates + count; other++)
        best = tw_cost_seconds(&other->cost) < tw_cost_seconds(&best->cost) ? other : best;
    return best;
}

void tw_count_waves(tw_candidate *candidate, int64_t tile_rows, int64_t tile_columns, int cores) {
    const tw_problem *p = candidate->problem;
    const double tiles =
        (double)tw_row_tiles(p, tile_rows) * (double)tw_ceil_div(tw_columns(p), tile_columns);
    candidate->waves = tiles / cores;
    candidate->padding = 1 - (double)tw_result_elements(p) / (tiles * (double)(tile_rows * tile_columns));
}

void *tw_offers_keep(tw_offers *offers, const void *data, size_t bytes) {
    void *copy = tw_arena_copy(offers->arena, data, bytes);
    offers->failed |= !copy;
    return copy;
}

tw_problem *tw_edit_problem(tw_candidate *candidate, tw_offers *offers, tw_tensor_info **tensors) {
    tw_problem *p = tw_offers_keep(offers, candidate->problem, sizeof *p);
    *tensors = p ? tw_offers_keep(offers, p->tensors, (size_t)p->tensor_count * sizeof **tensors) : NULL;
    if (!*tensors)
        return NULL;
    p->tensors = *tensors;
    candidate->problem = p;
    return p;
}

void tw_offer(tw_offers *offers, const tw_candidate *candidate) {
    offers->failed = offers->failed || TW_GROW(offers->arena, offers->candidates, offers->count) != TW_OK;
    if (offers->failed)
        return;
    offers->candidates[offers->count] = *candidate;
    offers->candidates[offers->count++].solver = offers->solver;
}

bool tw_object(tw_offers *offers, const char *format, ...) {
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    offers->objection = tw_offers_keep(offers, reason, strlen(reason) + 1);
    return false;
}

bool tw_require_matrices(const tw_problem *p, tw_offers *offers) {
    if (tw_is_windowed(p))
        return tw_object(offers, "takes no convolutions");
    for (int i = 0; i < p->product_count; i++)
        if (!tw_is_plain(&p->products[i].a) || !tw_is_stored_matrix(&p->products[i].b))
            return tw_object(offers, "takes only strided operands, as they are stored");
    return true;
}

bool tw_require_plain(const tw_problem *p, tw_offers *offers) {
    return tw_is_grouped(p) ? tw_object(offers, "takes no grouped products") : tw_require_matrices(p, offers);
}

int tw_offers_buffer(tw_offers *offers, size_t bytes) {
    offers->failed =
        offers->failed || TW_GROW(offers->arena, offers->buffer_bytes, offers->buffer_count) != TW_OK;
    if (offers->failed)
        return TW_NONE;
    offers->buffer_bytes[offers->buffer_count] = bytes;
    return offers->first_buffer + offers->buffer_count++;
}
