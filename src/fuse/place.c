/* Finds terms in memory, or puts them there with as few copies as their views allow. */
#include "fuse/cutter.h"
#include "ir/memory_format.h"

enum { MAX_STORES = TW_MAX_OUTPUTS };

static bool is_output(const tw_cutter *c, tw_place place) {
    return c->cut->buffers[place.buffer].role == TW_CALLERS;
}
static bool is_kept(const tw_cutter *c, tw_place place) {
    return c->cut->buffers[place.buffer].role == TW_KEPT;
}
static bool is_anchored(const tw_cutter *c, const tw_term *term) {
    return c->notes[term->id].anchor != TW_NONE;
}
static bool is_copied(const tw_term *term) { return term->op == TW_OP_RESHAPE || term->op == TW_OP_CAT; }

static tw_status add_store(tw_cutter *c, tw_draft *draft, const tw_term *term, tw_place place) {
    TW_TRY(TW_GROW(c->arena, draft->stores, draft->store_count));
    draft->stores[draft->store_count++] = (tw_store_order){ term, place };
    return TW_OK;
}

/* The last reductions' kernel, if it can store this output too, as it can the sum that a norm is of. */
static tw_draft *host_of_output(const tw_cutter *c, const tw_term *term) {
    tw_draft *last = NULL;
    for (int i = 0; i < c->draft_count && tw_is_anchor(c->drafts[i]); i++)
        last = c->drafts[i];
    const bool suits = last && last->reduction_count && !last->once && !c->parts_reductions &&
                       c->notes[term->id].stage < last->stage && last->store_count < MAX_STORES &&
                       tw_shape_equal(last->shape, &term->shape);
    return suits ? last : NULL;
}

/* Nothing reads an output, so those of one shape share a kernel at the very end. */
static tw_status store_elementwise(tw_cutter *c, const tw_term *term, tw_place place) {
    tw_draft fresh = { &term->shape, .root_id = term->id, .once = is_kept(c, place) };
    tw_draft *draft = is_output(c, place) ? host_of_output(c, term) : NULL;
    if (draft)
        return add_store(c, draft, term, place);
    fresh.stage = is_output(c, place)                ? TW_LAST_STAGE
                  : term->is_constant && !fresh.once ? TW_NONE
                                                     : c->notes[term->id].stage;
    for (int i = 0; i < c->draft_count && fresh.stage == TW_LAST_STAGE; i++) {
        draft = c->drafts[i];
        if (draft->stage == TW_LAST_STAGE && draft->store_count < MAX_STORES &&
            tw_shape_equal(draft->shape, &term->shape))
            return add_store(c, draft, term, place);
    }
    TW_TRY(tw_add_draft(c, fresh, &draft));
    return add_store(c, draft, term, place);
}

/* If storing the term's argument at some other place does the same, moves `place` there. */
static bool can_store_argument(const tw_cutter *c, const tw_term *term, tw_place *place) {
    if (is_anchored(c, term) || term->is_number || term->arg_count != 1)
        return false;
    const tw_term *arg = term->args[0];
    if (term->op == TW_OP_CAST)
        return term->type == place->type;
    if (term->op == TW_OP_RESHAPE)
        return tw_layout_reshape(&place->layout, &term->shape, &arg->shape, &place->layout);
    tw_view inverse;
    if (term->op != TW_OP_VIEW || !is_copied(arg) ||
        !tw_view_invert(term->view, &arg->shape, &term->shape, &inverse))
        return false;
    place->layout = tw_layout_view(&place->layout, &inverse);
    return true;
}

static bool can_store_from(const tw_draft *draft, const tw_note *note, const tw_place *place) {
    const tw_layout layout = tw_layout_view(&place->layout, &note->view);
    return draft->store_count < MAX_STORES && (!draft->product_count || !draft->products[0]->window ||
                                               tw_pixels_fold(draft->shape, layout.strides));
}

/* A cat within a cat gets its own memory: splitting those too could take exponential time. */
static tw_status deliver(tw_cutter *c, const tw_term *term, tw_place place, bool may_split) {
    if (tw_shape_elements(&term->shape) == 0)
        return TW_OK;
    const bool once = is_kept(c, place);
    while (term->is_constant == once && can_store_argument(c, term, &place))
        term = term->args[0];
    if (term->is_constant != once)
        return store_elementwise(c, term, place);
    if (term->op == TW_OP_CAT && may_split) {
        const int64_t axis = term->value.integer, stride = place.layout.strides[axis];
        for (int i = 0; i < term->arg_count; i++) {
            const int64_t size = term->args[i]->shape.sizes[axis];
            place.layout.strides[axis] = size > 1 ? stride : 0;
            TW_TRY(deliver(c, term->args[i], place, false));
            place.layout.offset += size * stride;
        }
        return TW_OK;
    }
    const tw_note *note = &c->notes[term->id];
    const bool is_home = note->place.buffer == place.buffer;
    if (is_anchored(c, term) && (is_home || can_store_from(c->drafts[note->anchor], note, &place)))
        return add_store(c, c->drafts[note->anchor], term, place);
    return store_elementwise(c, term, place);
}

tw_status tw_deliver(tw_cutter *c, const tw_term *term, tw_place place) {
    return deliver(c, term, place, true);
}

static tw_status make_home(tw_cutter *c, const tw_term *term) {
    tw_place *home = &c->notes[term->id].place;
    home->type = tw_stored_type(term);
    home->layout = (tw_has_channels_last(term) ? tw_layout_channels_last : tw_layout_dense)(&term->shape);
    const tw_buffer buffer = { term->is_constant ? TW_KEPT : TW_TEMPORARY,
                               (size_t)(tw_shape_elements(&term->shape) * tw_type_size(home->type)),
                               term->digest };
    TW_TRY(tw_add_buffer(c->arena, c->cut, buffer, &home->buffer));
    return tw_deliver(c, term, *home);
}

/* To see part of an elementwise term, compute only that part. */
static bool is_view_of_memory(const tw_cutter *c, const tw_term *term) {
    const tw_term *viewed = term->args[0];
    if (viewed->is_number)
        return false;
    return !tw_is_elementwise(viewed->op) || is_anchored(c, viewed) ||
           tw_shape_elements(&viewed->shape) <= tw_shape_elements(&term->shape);
}

/* A computed value that is not row-major is better stored in its new order than stored and then copied. */
static bool may_reshape_in_place(const tw_term *source) {
    if (source->op == TW_OP_VIEW)
        return source->args[0]->op == TW_OP_LOAD && !source->args[0]->is_number;
    return source->op == TW_OP_LOAD || !tw_has_channels_last(source);
}

static tw_status find_home(tw_cutter *c, const tw_term *term) {
    tw_place *home = &c->notes[term->id].place, source;
    if (term->op == TW_OP_LOAD && !term->is_number) {
        const int input = (int)term->value.integer;
        *home = (tw_place){ input, term->type, tw_layout_of(&c->job->bound->inputs[input]) };
        return TW_OK;
    }
    if (term->op == TW_OP_VIEW && is_view_of_memory(c, term)) {
        TW_TRY(tw_place_of(c, term->args[0], &source));
        *home = (tw_place){ source.buffer, source.type, tw_layout_view(&source.layout, term->view) };
        return TW_OK;
    }
    if (term->op == TW_OP_RESHAPE && may_reshape_in_place(term->args[0])) {
        TW_TRY(tw_place_of(c, term->args[0], &source));
        if (tw_layout_reshape(&source.layout, &term->args[0]->shape, &term->shape, &source.layout)) {
            *home = source;
            return TW_OK;
        }
    }
    return make_home(c, term);
}

tw_status tw_place_of(tw_cutter *c, const tw_term *term, tw_place *place) {
    if (c->notes[term->id].place.buffer == TW_NONE)
        TW_TRY(find_home(c, term));
    *place = c->notes[term->id].place;
    return TW_OK;
}

tw_status tw_buffer_of_number(tw_cutter *c, const tw_term *number, int *buffer) {
    int *known = &c->notes[number->id].number_buffer;
    if (number->op == TW_OP_LOAD)
        *known = (int)number->value.integer;
    else if (*known == TW_NONE)
        TW_TRY(tw_add_buffer(c->arena, c->cut, (tw_buffer){ TW_COMPUTED }, known));
    *buffer = *known;
    return TW_OK;
}
