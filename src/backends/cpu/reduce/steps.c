#include "backends/cpu/reduce/steps.h"

enum { NOT_A_LINK = -1, PASS_WORK = 3, MOST_LINKS_PER_ITEM = 3 };

/* A pass, a fold or a copy past the caches, with the places that it reads and writes. */
typedef struct {
    tw_stage_step step;
    int link; /* what it does between its load and its store; a copy is TW_LINK_LOAD */
    bool is_dropped;
} item;

typedef struct {
    const tw_stage *stage;
    const tw_epilogue *epilogue;
    int shared, count;
    item *items;
    tw_stage_steps *steps;
    tw_stage_step *chain; /* the last step, if more links may join it */
} joiner;

static bool is_same_place(tw_spot a, tw_spot b) { return a.origin == b.origin && a.offset == b.offset; }

static int count_reads(const tw_instruction *pass, tw_spot place) {
    int reads = 0;
    for (int i = 0; i < pass->arity; i++)
        reads += is_same_place(pass->in[i], place);
    return reads;
}

/* Items */

static tw_spot spot_of(const joiner *j, int tensor) {
    const tw_block *strides = &j->epilogue->tensors[tensor];
    return (tw_spot){ tensor, 0, strides->row_stride, strides->column_stride };
}

static int link_of(const tw_instruction *pass, const tw_loops *loops) {
    static const struct {
        tw_op op;
        tw_link_op link;
    } links[] = { { TW_OP_ADD, TW_LINK_ADD },
                  { TW_OP_SUB, TW_LINK_SUB },
                  { TW_OP_MUL, TW_LINK_MUL },
                  { TW_OP_DIV, TW_LINK_DIV },
                  { TW_OP_EXP, TW_LINK_EXP } };
    for (int i = 0; i < TW_COUNT(links); i++)
        if (pass->loop == loops->on_f32[links[i].op])
            return (int)links[i].link;
    const int64_t from = pass->in[0].column_stride, size = sizeof(float);
    return pass->loop == loops->copy_32 && pass->out.column_stride == size && (from == size || from == 0)
               ? TW_LINK_LOAD
               : NOT_A_LINK;
}

/* A value that is the same in every row is computed only for one, which a chain cannot do. */
static void add_pass(joiner *j, const tw_instruction *pass, const tw_loops *loops) {
    item *it = &j->items[j->count++];
    const bool has_every_row = pass->out.row_stride || j->epilogue->size.rows == 1;
    *it = (item){ { TW_STEP_PASS, PASS_WORK, *pass }, has_every_row ? link_of(pass, loops) : NOT_A_LINK };
    for (int op = 0; op < TW_ELEMENTWISE_COUNT; op++)
        if (pass->loop == loops->on_f32[op])
            it->step.work = (float)tw_max(PASS_WORK, tw_ops[op].cost);
}

static void add_fold(joiner *j, const tw_totals *t) {
    const tw_instruction places = { .arity = t->input_count,
                                    .out = spot_of(j, t->tensor),
                                    .in = { spot_of(j, t->inputs[0]), spot_of(j, t->inputs[1]) } };
    const int link = t->op == TW_OP_AMAX ? TW_LINK_AMAX : TW_LINK_SUM;
    j->items[j->count++] = (item){ { TW_STEP_FOLD, PASS_WORK, places, t },
                                   t->type == TW_F32 && !j->stage->is_across ? link : NOT_A_LINK };
}

static void add_bypass(joiner *j, const tw_bypass *b) {
    const tw_instruction places = { .arity = 1,
                                    .out = spot_of(j, b->output),
                                    .in = { spot_of(j, b->patch) } };
    const bool is_link = !b->runs_down && j->stage->problem.tensors[b->output].type == TW_F32;
    j->items[j->count++] =
        (item){ { TW_STEP_BYPASS, PASS_WORK, places, .bypass = b }, is_link ? TW_LINK_BYPASS : NOT_A_LINK };
}

/* A link can read a row's one value itself, so a pass that spreads it may have nothing left to do. */
static void read_by_row(joiner *j, item *spread) {
    const tw_spot from = spread->step.pass.in[0], to = spread->step.pass.out;
    if (spread->link != TW_LINK_LOAD || from.column_stride != 0 || to.origin != TW_AT_SCRATCH)
        return;
    spread->is_dropped = true;
    for (item *it = spread + 1; it < j->items + j->count; it++) {
        tw_instruction *pass = &it->step.pass;
        for (int i = 0; i < pass->arity && it->link != NOT_A_LINK; i++)
            pass->in[i] = is_same_place(pass->in[i], to) ? from : pass->in[i];
        spread->is_dropped &= count_reads(pass, to) == 0;
        if (is_same_place(pass->out, to))
            return;
    }
}

/* Chains */

/* Whether anything but the next item may read what this one gives. */
static bool outlives_next(const joiner *j, const item *maker, const item *next) {
    const tw_spot place = maker->step.pass.out;
    if (place.origin < j->shared)
        return true;
    for (const item *it = next + 1; it < j->items + j->count; it++) {
        if (!it->is_dropped && count_reads(&it->step.pass, place))
            return true;
        if (!it->is_dropped && is_same_place(it->step.pass.out, place))
            break;
    }
    return false;
}

static void add_link(joiner *j, int op, tw_spot place) {
    op += op < TW_LINK_BY_ROW && place.column_stride == 0 ? TW_LINK_BY_ROW : 0;
    j->chain->links[j->chain->link_count++] = (tw_link){ op, place.origin, place.offset, place.row_stride };
    j->chain->work += op == TW_LINK_EXP ? (float)tw_ops[TW_OP_EXP].cost : 1;
}

/* A chain finishes one row before the next, so it must not store where a later row is still to read. */
static bool can_extend(const joiner *j, const tw_instruction *pass) {
    if (!j->chain || j->chain->link_count + MOST_LINKS_PER_ITEM > TW_MAX_LINKS)
        return false;
    for (const tw_link *link = j->chain->links; link < j->chain->links + j->chain->link_count; link++)
        if (link->origin == pass->out.origin && link->offset == pass->out.offset &&
            link->row_stride != pass->out.row_stride)
            return false;
    return true;
}

/* Across, a patch is many short runs, which hide the order of memory from the hardware. */
static int64_t lead_of(const joiner *j, tw_spot place) {
    const bool is_far = j->stage->is_across && place.origin < j->shared && place.column_stride;
    return is_far ? j->epilogue->size.rows * place.row_stride : 0;
}

/* Leaves the item's first argument as the running value. It may trade places with the second. */
static void start_item(joiner *j, item *it, const item *before) {
    tw_instruction *pass = &it->step.pass;
    if (!can_extend(j, pass)) {
        j->chain = &j->steps->at[j->steps->count++];
        j->chain->kind = TW_STEP_CHAIN;
        before = NULL;
    }
    const bool commutes = pass->arity == 2 && it->link != TW_LINK_SUB && it->link != TW_LINK_DIV;
    if (before && commutes && is_same_place(pass->in[1], before->step.pass.out)) {
        pass->in[1] = pass->in[0];
        pass->in[0] = before->step.pass.out;
    }
    if (!before || !is_same_place(pass->in[0], before->step.pass.out)) {
        if (j->chain->link_count == 0)
            j->chain->lead = lead_of(j, pass->in[0]);
        add_link(j, TW_LINK_LOAD, pass->in[0]);
        return;
    }
    const bool reads_it_again =
        count_reads(pass, pass->in[0]) > 1 && it->link != TW_LINK_MUL && it->link != TW_LINK_SUM;
    if (!reads_it_again && !outlives_next(j, before, it))
        j->chain->link_count--; /* its store */
}

static void join(joiner *j, item *it, const item *before) {
    const tw_instruction *pass = &it->step.pass;
    start_item(j, it, before);
    const int op = it->link == TW_LINK_SUM ? TW_LINK_MUL : it->link;
    if (pass->arity == 2)
        add_link(j, op == TW_LINK_MUL && is_same_place(pass->in[0], pass->in[1]) ? TW_LINK_SQUARE : op,
                 pass->in[1]);
    else if (op == TW_LINK_EXP)
        add_link(j, op, pass->in[0]);
    add_link(j, it->link > TW_LINK_STORE ? it->link : TW_LINK_STORE, pass->out);
    if (it->link > TW_LINK_STORE)
        j->chain = NULL;
}

tw_status tw_list_steps(const tw_stage *stage, const tw_epilogue *e, const tw_loops *loops, int shared,
                        tw_arena *arena, tw_stage_steps *steps) {
    const int most = e->instruction_count + stage->totals_count + stage->bypass_count;
    joiner j = { stage, e, shared, .steps = steps };
    TW_TRY(TW_NEW(arena, j.items, most));
    TW_TRY(TW_NEW(arena, steps->at, most));
    for (int i = 0; i < e->instruction_count; i++)
        add_pass(&j, &e->instructions[i], loops);
    for (int i = 0; i < stage->totals_count; i++)
        add_fold(&j, &stage->totals[i]);
    for (int i = 0; i < stage->bypass_count; i++)
        add_bypass(&j, &stage->bypasses[i]);
    const item *before = NULL;
    for (item *it = j.items; it < j.items + j.count; it++) {
        read_by_row(&j, it);
        if (it->is_dropped)
            continue;
        if (it->link == NOT_A_LINK) {
            steps->at[steps->count++] = it->step;
            j.chain = NULL;
        } else {
            join(&j, it, before);
        }
        before = it;
    }
    return TW_OK;
}
