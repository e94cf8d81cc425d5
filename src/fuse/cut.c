/* Asks for the results, then writes kernels from the last to the first: each asks earlier ones for what
 * it reads. */
#include "fuse/cutter.h"

tw_status tw_add_buffer(tw_arena *arena, tw_cut *cut, tw_buffer buffer, int *index) {
    if (cut->buffer_count == TW_FAULT_BUFFER)
        return TW_FAIL(TW_BAD_VALUE, "the program needs more than %d buffers", TW_FAULT_BUFFER);
    TW_TRY(TW_GROW(arena, cut->buffers, cut->buffer_count));
    *index = cut->buffer_count++;
    cut->buffers[*index] = buffer;
    return TW_OK;
}

tw_status tw_add_draft(tw_cutter *c, tw_draft draft, tw_draft **result) {
    if (c->draft_count == TW_MAX_KERNELS)
        return TW_FAIL(TW_BAD_VALUE, "the program needs more than %d kernels", TW_MAX_KERNELS);
    TW_TRY(TW_GROW(c->arena, c->drafts, c->draft_count));
    TW_TRY(TW_NEW(c->arena, *result, 1));
    **result = draft;
    c->drafts[c->draft_count++] = *result;
    return TW_OK;
}

static bool runs_after(const tw_draft *a, const tw_draft *b) {
    if (a->once != b->once)
        return b->once;
    if (a->stage != b->stage)
        return a->stage > b->stage;
    if (tw_is_anchor(a) != tw_is_anchor(b))
        return tw_is_anchor(b);
    return a->root_id > b->root_id;
}

static int last_unwritten(const tw_cutter *c) {
    int last = TW_NONE;
    for (int i = 0; i < c->draft_count; i++) {
        const tw_draft *draft = c->drafts[i];
        if (!draft->is_written && draft->store_count &&
            (last == TW_NONE || runs_after(draft, c->drafts[last])))
            last = i;
    }
    return last;
}

static tw_status write_kernels(tw_cutter *c, bool *reductions_fit) {
    tw_cut *cut = c->cut;
    for (int next; (next = last_unwritten(c)) != TW_NONE; cut->piece_count++) {
        c->drafts[next]->is_written = true;
        TW_TRY(TW_GROW(c->arena, cut->pieces, cut->piece_count));
        cut->pieces[cut->piece_count].once = c->drafts[next]->once;
        TW_TRY(tw_lower(c, next, &cut->pieces[cut->piece_count].problem));
        *reductions_fit &= cut->pieces[cut->piece_count].problem || !c->drafts[next]->reduction_count;
    }
    for (int i = 0, j = cut->piece_count - 1; i < j; i++, j--) {
        const tw_piece piece = cut->pieces[i];
        cut->pieces[i] = cut->pieces[j];
        cut->pieces[j] = piece;
    }
    return TW_OK;
}

static tw_status list_number_steps(tw_cutter *c) {
    const tw_bound *bound = c->job->bound;
    for (int id = bound->term_count - 1; id >= 0; id--)
        for (int i = 0; c->notes[id].number_buffer != TW_NONE && i < bound->terms[id]->arg_count; i++)
            TW_TRY(tw_buffer_of_number(c, bound->terms[id]->args[i], &(int){ 0 }));
    for (int id = 0; id < bound->term_count; id++) {
        const tw_term *term = bound->terms[id];
        if (c->notes[id].number_buffer == TW_NONE || term->op == TW_OP_LOAD)
            continue;
        tw_number_step step = { term->op, term->type, .result = c->notes[id].number_buffer,
                                .literal = term->value };
        for (int i = 0; i < term->arg_count; i++) {
            step.args[i] = c->notes[term->args[i]->id].number_buffer;
            step.from = term->args[i]->type;
        }
        TW_TRY(TW_GROW(c->arena, c->cut->numbers, c->cut->number_count));
        c->cut->numbers[c->cut->number_count++] = step;
    }
    return TW_OK;
}

static tw_status cut_graph(const tw_job *job, const tw_fusion *fusions, bool parts_reductions, tw_cut *cut,
                           bool *reductions_fit) {
    const tw_graph *graph = job->bound->graph;
    tw_cutter c = {
        .job = job, .arena = job->bound->arena, .cut = cut, .parts_reductions = parts_reductions
    };
    *cut = (tw_cut){ 0 };
    for (int i = 0; i < graph->input_count + graph->result_count; i++)
        TW_TRY(
            tw_add_buffer(c.arena, cut, (tw_buffer){ TW_CALLERS, .identity.low = (uint64_t)i }, &(int){ 0 }));
    TW_TRY(tw_anchor_terms(&c, fusions));
    for (int i = 0; i < graph->result_count; i++) {
        const tw_place output = { graph->input_count + i, job->outputs[i].type,
                                  tw_layout_of(&job->outputs[i]) };
        TW_TRY(tw_deliver(&c, job->bound->results[i], output));
    }
    TW_TRY(write_kernels(&c, reductions_fit));
    return list_number_steps(&c);
}

tw_status tw_cut_graph(const tw_job *job, const tw_fusion *fusions, tw_cut *cut) {
    bool reductions_fit = true;
    TW_TRY(cut_graph(job, fusions, false, cut, &reductions_fit));
    return reductions_fit ? TW_OK : cut_graph(job, fusions, true, cut, &reductions_fit);
}
