/* Gives each product and reduction a kernel, and ties to it the elementwise terms that follow from it. */
#include <string.h>

#include "fuse/cutter.h"

enum { MAX_ANCHORED_TERMS = 128 };

static void mark_live_terms(tw_cutter *c) {
    const tw_bound *bound = c->job->bound;
    for (int i = 0; i < bound->graph->result_count; i++)
        c->notes[bound->results[i]->id].is_live = true;
    for (int id = bound->term_count - 1; id >= 0; id--)
        for (int i = 0; c->notes[id].is_live && i < bound->terms[id]->arg_count; i++) {
            tw_note *arg = &c->notes[bound->terms[id]->args[i]->id];
            arg->is_live = true;
            arg->is_reduced |= tw_is_reduction(bound->terms[id]->op);
        }
}

/* Work on constants is over before anything else begins. */
static int stage_of_arg(const tw_cutter *c, const tw_term *term, int arg) {
    const tw_term *value = term->args[arg];
    return value->is_constant && !term->is_constant ? TW_NONE : c->notes[value->id].stage;
}

static const tw_term *operand_of(const tw_term *product, int side, tw_fusion fusion) {
    const tw_term *operand = product->args[side];
    return operand->op == TW_OP_DECODE && tw_writes_out(fusion) ? operand->args[TW_WRITTEN_ARG] : operand;
}

static bool are_stored_alike(const tw_term *a, const tw_term *b) {
    if (a->op != TW_OP_DECODE || b->op != TW_OP_DECODE)
        return a->type == b->type && !a->coding && !b->coding;
    bool alike = a->arg_count == b->arg_count && memcmp(a->coding, b->coding, sizeof *a->coding) == 0;
    for (int i = 0; alike && i < a->arg_count; i++)
        alike = tw_stored_type(a->args[i]) == tw_stored_type(b->args[i]) &&
                tw_is_inline_literal(a->args[i]) == tw_is_inline_literal(b->args[i]);
    return alike;
}

static bool can_join(const tw_draft *draft, const tw_term *product, const tw_term *const operands[2]) {
    const tw_term *first = draft->products[0], *const *its = draft->operands[0];
    const int other = its[0] == operands[0];
    if (tw_offsets_of(first) != tw_offsets_of(product) || (tw_offsets_of(first) && its[0] != operands[0]))
        return false;
    return !first->window && !product->window && its[!other] == operands[!other] &&
           first->is_constant == product->is_constant && are_stored_alike(its[other], operands[other]) &&
           tw_shape_equal(&first->shape, &product->shape);
}

static bool may_pair(tw_fusion fusion) {
    return tw_looseness(fusion) == TW_FUSED || tw_looseness(fusion) == TW_REDUCED;
}

static tw_status anchor_product(tw_cutter *c, const tw_term *product, int number, const tw_fusion *fusions) {
    const tw_fusion fusion = fusions[number];
    const tw_term *const operands[] = { operand_of(product, 0, fusion), operand_of(product, 1, fusion) };
    tw_note *note = &c->notes[product->id];
    tw_draft *draft = NULL;
    for (int i = c->draft_count - 1; i > note->stage && !draft && may_pair(fusion); i--) {
        tw_draft *earlier = c->drafts[i];
        if (earlier->product_count == 1 && !earlier->reduction_count &&
            may_pair(fusions[earlier->product_numbers[0]]) && can_join(earlier, product, operands))
            draft = earlier;
    }
    c->cut->decoding |= (uint64_t)(operands[0]->coding || operands[1]->coding) << number;
    if (draft)
        c->cut->paired |= UINT64_C(1) << number;
    else
        TW_TRY(tw_add_draft(
            c, (tw_draft){ &product->shape, .stage = c->draft_count, .once = product->is_constant }, &draft));
    memcpy(draft->operands[draft->product_count], operands, sizeof operands);
    draft->product_numbers[draft->product_count] = number;
    draft->products[draft->product_count++] = product;
    note->stage = note->anchor = draft->stage;
    note->view = tw_view_identity(&product->shape);
    return TW_OK;
}

/* A kernel can take another reduction over the same axes, of what it has in registers or can read. */
static bool can_reduce_too(const tw_cutter *c, const tw_draft *draft, const tw_term *reduction) {
    const tw_term *value = reduction->args[0];
    const tw_note *note = &c->notes[value->id];
    const tw_view identity = tw_view_identity(&value->shape);
    if (draft->reduced_axes != reduction->value.integer || !tw_shape_equal(draft->shape, &value->shape) ||
        draft->once != reduction->is_constant || draft->reduction_count == TW_MAX_REDUCTIONS)
        return false;
    return note->stage < draft->stage ||
           (note->anchor == draft->stage && tw_view_equal(&note->view, &identity));
}

/* Lets the kernel of the products that a reduction follows from take it, if that is of whole rows, and the
 * cut says so. */
static void open_product(tw_cutter *c, const tw_term *reduction, const tw_fusion *fusions) {
    const tw_term *value = reduction->args[0];
    if (c->notes[value->id].stage == TW_NONE)
        return;
    tw_draft *draft = c->drafts[c->notes[value->id].stage], opened = *draft;
    opened.reduced_axes = UINT32_C(1) << draft->shape->rank >> 1;
    const bool has_rows = draft->product_count && !draft->products[0]->window &&
                          !tw_offsets_of(draft->products[0]) &&
                          draft->operands[draft->product_count - 1][0] == draft->operands[0][0];
    if (!has_rows || opened.reduced_axes != reduction->value.integer)
        return;
    c->cut->reducible |= UINT64_C(1) << draft->product_numbers[0];
    if (tw_looseness(fusions[draft->product_numbers[0]]) == TW_REDUCED &&
        can_reduce_too(c, &opened, reduction))
        *draft = opened;
}

static tw_status anchor_reduction(tw_cutter *c, const tw_term *reduction, const tw_fusion *fusions) {
    tw_note *note = &c->notes[reduction->id];
    tw_draft *draft = NULL;
    if (!c->parts_reductions)
        open_product(c, reduction, fusions);
    for (int i = c->draft_count - 1; i >= 0 && !draft && !c->parts_reductions; i--)
        if (can_reduce_too(c, c->drafts[i], reduction))
            draft = c->drafts[i];
    const tw_draft fresh = { &reduction->args[0]->shape, .reduced_axes = (uint32_t)reduction->value.integer,
                             .stage = c->draft_count, .once = reduction->is_constant };
    if (!draft)
        TW_TRY(tw_add_draft(c, fresh, &draft));
    draft->reduction_count++;
    note->stage = note->anchor = draft->stage;
    note->view = tw_view_identity(&reduction->shape);
    return TW_OK;
}

/* If a view spreads a value for each row over as many elements as the row has, pairs its new axes with the
 * reduced ones, and gives its coordinates from the kernel's. */
static bool spreads_over_rows(const tw_cutter *c, const tw_term *term, tw_view *view) {
    const tw_term *viewed = term->args[0];
    const tw_draft *draft = c->drafts[c->notes[viewed->id].anchor];
    tw_shape unspread = { term->shape.rank };
    for (int axis = 0; axis < unspread.rank; axis++)
        unspread.sizes[axis] = 1;
    for (const tw_coordinate *at = term->view->at; at < term->view->at + viewed->shape.rank; at++)
        if (at->step)
            unspread.sizes[at->axis] = term->shape.sizes[at->axis];
    if (!draft->reduced_axes || !tw_view_invert(term->view, &viewed->shape, &unspread, view) ||
        tw_shape_elements(&term->shape) != tw_shape_elements(draft->shape))
        return false;
    *view = tw_view_compose(view, &c->notes[viewed->id].view);
    for (int axis = 0, reduced = 0; axis < unspread.rank; axis++) {
        if (unspread.sizes[axis] == term->shape.sizes[axis])
            continue;
        while (reduced < draft->shape->rank && !(draft->reduced_axes >> reduced & 1))
            reduced++;
        if (reduced == draft->shape->rank || draft->shape->sizes[reduced] != term->shape.sizes[axis])
            return false;
        view->at[axis] = tw_along(reduced++, term->shape.sizes[axis], 1, 0);
    }
    return true;
}

static void anchor_view(tw_cutter *c, const tw_term *term) {
    const tw_term *viewed = term->args[0];
    tw_view view;
    if (c->notes[viewed->id].anchor == TW_NONE)
        return;
    if (tw_view_invert(term->view, &viewed->shape, &term->shape, &view))
        view = tw_view_compose(&view, &c->notes[viewed->id].view);
    else if (!spreads_over_rows(c, term, &view))
        return;
    c->notes[term->id].anchor = c->notes[viewed->id].anchor;
    c->notes[term->id].view = view;
}

/* Whether this cut lets the kernel go on to the term. Records it, if so. */
static bool admit(tw_cutter *c, const tw_draft *draft, const tw_term *term, const tw_fusion *fusions) {
    if (draft->reduction_count)
        return !c->parts_reductions;
    const int number = draft->product_numbers[0];
    const bool is_square = term->op == TW_OP_MUL && term->args[0] == term->args[1];
    if (is_square && c->notes[term->id].is_reduced && tw_looseness(fusions[number]) != TW_REDUCED)
        return false; /* a norm reads the values anyway, so their squares need no memory */
    const bool only_rounds = term->op == TW_OP_CAST && term->type == draft->products[0]->type;
    if (tw_looseness(fusions[number]) == TW_UNFUSED && !only_rounds)
        return false;
    c->cut->with_epilogue |= (uint64_t)!only_rounds << number;
    return true;
}

/* Only the last kernel that a term needs can compute it, and only if that kernel's part of it is in
 * registers, all at the same position. */
static void anchor_elementwise(tw_cutter *c, const tw_term *term, const tw_fusion *fusions) {
    tw_note *note = &c->notes[term->id];
    tw_draft *draft = c->drafts[note->stage];
    const tw_view *view = NULL;
    for (int i = 0; i < term->arg_count; i++) {
        const tw_note *arg = &c->notes[term->args[i]->id];
        if (stage_of_arg(c, term, i) != note->stage)
            continue;
        if (arg->anchor == TW_NONE || (view && !tw_view_equal(view, &arg->view)))
            return;
        view = &arg->view;
    }
    if (!view || draft->term_count == MAX_ANCHORED_TERMS || !admit(c, draft, term, fusions))
        return;
    draft->term_count++;
    note->anchor = note->stage;
    note->view = *view;
}

static int depth_of(const tw_cutter *c, const tw_term *term) {
    const bool is_view = term->op == TW_OP_VIEW;
    if (c->notes[term->id].anchor != TW_NONE || term->is_number || !(is_view || tw_is_elementwise(term->op)))
        return 0;
    int deepest = 0;
    for (int i = 0; i < term->arg_count; i++)
        deepest = (int)tw_max(deepest, c->notes[term->args[i]->id].depth);
    return deepest + !is_view;
}

tw_status tw_anchor_terms(tw_cutter *c, const tw_fusion *fusions) {
    const tw_bound *bound = c->job->bound;
    TW_TRY(TW_NEW(c->arena, c->notes, bound->term_count));
    mark_live_terms(c);
    for (int id = 0, products = 0; id < bound->term_count; id++) {
        const tw_term *term = bound->terms[id];
        tw_note *note = &c->notes[id];
        note->stage = note->anchor = note->place.buffer = note->number_buffer = TW_NONE;
        products += term->op == TW_OP_PRODUCT;
        if (!note->is_live)
            continue;
        for (int i = 0; i < term->arg_count; i++)
            note->stage = (int)tw_max(note->stage, stage_of_arg(c, term, i));
        if (term->op == TW_OP_PRODUCT)
            TW_TRY(anchor_product(c, term, products - 1, fusions));
        else if (tw_is_reduction(term->op))
            TW_TRY(anchor_reduction(c, term, fusions));
        else if (term->op == TW_OP_VIEW)
            anchor_view(c, term);
        else if (tw_is_elementwise(term->op) && note->stage != TW_NONE)
            anchor_elementwise(c, term, fusions);
        note->depth = depth_of(c, term);
    }
    return TW_OK;
}
