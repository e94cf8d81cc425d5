/* Making terms, and the simplifications that never change a result. */
#include "ir/term.h"

#include "ir/memory_format.h"

static bool moves_data(tw_op op) { return op == TW_OP_VIEW || op == TW_OP_RESHAPE || op == TW_OP_CAT; }

static tw_digest digest_of(const tw_term *term) {
    tw_digest digest = { 0 };
    tw_digest_add_integer(&digest, term->op | term->type << 8 | term->is_weak << 16 | term->is_size << 17);
    tw_digest_add_integer(&digest, term->value.integer);
    tw_digest_add(&digest, term->shape.sizes, (size_t)term->shape.rank * sizeof(int64_t));
    if (term->view)
        tw_digest_add(&digest, term->view, (size_t)term->args[0]->shape.rank * sizeof(tw_coordinate));
    if (term->coding)
        tw_digest_add(&digest, term->coding, sizeof *term->coding);
    if (term->window)
        tw_digest_add(&digest, term->window, sizeof *term->window);
    for (int i = 0; i < term->arg_count; i++)
        tw_digest_add(&digest, &term->args[i]->digest, sizeof(tw_digest));
    return digest;
}

static void derive(const tw_bound *bound, tw_term *term) {
    const bool is_load = term->op == TW_OP_LOAD;
    const bool computes = term->op < TW_OP_CAST || term->op == TW_OP_PRODUCT || tw_is_reduction(term->op);
    term->id = bound->term_count;
    term->is_number = is_load ? term->is_weak : tw_is_elementwise(term->op) || term->op == TW_OP_LITERAL;
    term->is_constant = is_load ? bound->constant_mask >> term->value.integer & 1 : !term->is_size;
    term->is_exact = !computes || term->type == tw_wide(term->type) || term->type == TW_BOOL;
    if (term->op == TW_OP_LOOKUP)
        term->is_exact = term->args[TW_TABLE_ARG]->is_exact;
    term->moves = 0;
    for (int i = 0; i < term->arg_count; i++) {
        const tw_term *arg = term->args[i];
        term->is_number &= arg->is_number;
        term->is_constant &= arg->is_constant;
        if (moves_data(term->op)) {
            term->is_exact &= arg->is_exact && (arg->type == term->type || term->type == tw_wide(term->type));
            term->moves = (int)tw_max(term->moves, arg->moves + 1);
        }
    }
}

static tw_status check_limits(const tw_bound *bound, const tw_term *term) {
    if (!tw_shape_fits(&term->shape))
        return TW_FAIL_AT(TW_BAD_VALUE, bound->graph, bound->position, "a value of shape %s is too large",
                          tw_name_shape(&term->shape).text);
    if (term->moves > TW_MAX_NESTING)
        return TW_FAIL_AT(TW_BAD_VALUE, bound->graph, bound->position,
                          "reshape and cat are nested more than %d deep", TW_MAX_NESTING);
    if (term->op == TW_OP_PRODUCT && bound->product_count == TW_MAX_PROGRAM_PRODUCTS)
        return TW_FAIL_AT(TW_BAD_VALUE, bound->graph, bound->position,
                          "the program has more than %d products", TW_MAX_PROGRAM_PRODUCTS);
    return TW_OK;
}

tw_status tw_make_term(tw_bound *bound, tw_term term, const tw_term **result) {
    term.digest = digest_of(&term);
    const tw_term **bucket = &bound->buckets[term.digest.low % TW_COUNT(bound->buckets)];
    for (const tw_term *old = *bucket; old; old = old->next_in_bucket)
        if (tw_digest_equal(old->digest, term.digest)) {
            *result = old;
            return TW_OK;
        }
    derive(bound, &term);
    TW_TRY(check_limits(bound, &term));
    tw_derive_format(bound, &term);
    term.next_in_bucket = *bucket;
    term.args = tw_arena_copy(bound->arena, term.args, (size_t)term.arg_count * sizeof *term.args);
    if (term.view && !(term.view = tw_arena_copy(bound->arena, term.view, sizeof *term.view)))
        return TW_OUT_OF_MEMORY();
    if (term.coding && !(term.coding = tw_arena_copy(bound->arena, term.coding, sizeof *term.coding)))
        return TW_OUT_OF_MEMORY();
    if (term.window && !(term.window = tw_arena_copy(bound->arena, term.window, sizeof *term.window)))
        return TW_OUT_OF_MEMORY();
    const tw_term *made = tw_arena_copy(bound->arena, &term, sizeof term);
    if (!term.args || !made)
        return TW_OUT_OF_MEMORY();
    TW_TRY(TW_GROW(bound->arena, bound->terms, bound->term_count));
    bound->product_count += term.op == TW_OP_PRODUCT;
    *result = *bucket = bound->terms[bound->term_count++] = made;
    return TW_OK;
}

tw_status tw_make_literal(tw_bound *bound, tw_type type, tw_value value, const tw_term **result) {
    return tw_make_term(bound, (tw_term){ TW_OP_LITERAL, type, .value = value, .is_weak = true }, result);
}

static bool fold_literals(tw_term *term) {
    tw_value values[TW_MAX_ARITY] = { 0 };
    tw_term folded = { TW_OP_LITERAL, term->type, .is_weak = term->is_weak };
    for (int i = 0; i < term->arg_count; i++) {
        if (term->args[i]->op != TW_OP_LITERAL)
            return false;
        values[i] = term->args[i]->value;
        folded.is_size |= term->args[i]->is_size;
    }
    folded.value = tw_evaluate(term->op, term->type, term->args[term->arg_count - 1]->type, values);
    /* A literal is exact, so an unrounded f16 stays as it is. */
    if (term->op != TW_OP_CAST && term->type != tw_wide(term->type) && term->type != TW_BOOL)
        return false;
    *term = folded;
    return true;
}

int64_t tw_window_depth(const tw_window *window) {
    return window->axes[0].taps * window->axes[1].taps * window->axes[2].taps * window->channels;
}

static bool holds_fp8(const tw_term *operand) {
    return tw_is_fp8(operand->op == TW_OP_DECODE ? operand->args[TW_STORED_ARG]->type : operand->type);
}

bool tw_is_product_of_fp8(const tw_term *term) {
    return term->op == TW_OP_PRODUCT && holds_fp8(term->args[0]) && holds_fp8(term->args[1]);
}

bool tw_is_literal(const tw_term *term, int value) {
    if (term->op != TW_OP_LITERAL || term->is_size)
        return false;
    return tw_is_float(term->type) ? term->value.real == value : term->value.integer == value;
}

tw_status tw_make_elementwise(tw_bound *bound, tw_term term, const tw_term **result) {
    if (fold_literals(&term) || term.op != TW_OP_POW)
        return tw_make_term(bound, term, result);
    const bool squares = tw_is_literal(term.args[1], 2), cubes = tw_is_literal(term.args[1], 3);
    const tw_term *factors[] = { term.args[0], term.args[0] };
    if (squares || cubes) {
        term.op = TW_OP_MUL;
        term.args = factors;
    }
    if (cubes)
        TW_TRY(tw_make_term(bound, term, &factors[1]));
    return tw_make_term(bound, term, result);
}

tw_status tw_make_binary(tw_bound *bound, tw_op op, tw_type type, const tw_term *left, const tw_term *right,
                         const tw_term **result) {
    const tw_term *args[2];
    tw_term term = { op, type, .arg_count = 2, .args = args };
    tw_shape_broadcast(&left->shape, &right->shape, &term.shape);
    TW_TRY(tw_make_broadcast(bound, left, &term.shape, &args[0]));
    TW_TRY(tw_make_broadcast(bound, right, &term.shape, &args[1]));
    return tw_make_elementwise(bound, term, result);
}

tw_status tw_make_zeros(tw_bound *bound, tw_type type, const tw_shape *shape, const tw_term **result) {
    TW_TRY(tw_make_term(bound, (tw_term){ TW_OP_LITERAL, type }, result));
    return tw_make_view(bound, *result, shape, &(tw_view){ 0 }, result);
}

tw_status tw_widen(tw_bound *bound, const tw_term *value, tw_type type, const tw_term **result) {
    *result = value;
    return tw_wide(value->type) == tw_wide(type) ? TW_OK : tw_make_cast(bound, value, tw_wide(type), result);
}

tw_status tw_make_cast(tw_bound *bound, const tw_term *value, tw_type type, const tw_term **result) {
    if (value->type == type && value->is_exact && !value->is_weak) {
        *result = value;
        return TW_OK;
    }
    /* Rounding before a view or reshape lets the kernel that made the value store it narrow. */
    if (value->op == TW_OP_VIEW || value->op == TW_OP_RESHAPE) {
        const tw_term *rounded = value->args[0];
        if (!rounded->is_exact) {
            TW_TRY(tw_make_cast(bound, rounded, type, &rounded));
            const tw_term moved = { value->op, type, value->shape, 1, &rounded, .view = value->view };
            return tw_make_term(bound, moved, result);
        }
    }
    return tw_make_elementwise(bound, (tw_term){ TW_OP_CAST, type, value->shape, 1, &value }, result);
}

tw_status tw_make_view(tw_bound *bound, const tw_term *value, const tw_shape *shape, const tw_view *view,
                       const tw_term **result) {
    tw_view whole = *view;
    if (value->op == TW_OP_VIEW) {
        whole = tw_view_compose(value->view, view);
        value = value->args[0];
    }
    const tw_view identity = tw_view_identity(shape);
    if (tw_shape_equal(shape, &value->shape) && tw_view_equal(&whole, &identity)) {
        *result = value;
        return TW_OK;
    }
    return tw_make_term(bound, (tw_term){ TW_OP_VIEW, value->type, *shape, 1, &value, .view = &whole },
                        result);
}

tw_status tw_make_broadcast(tw_bound *bound, const tw_term *value, const tw_shape *shape,
                            const tw_term **result) {
    const tw_view view = tw_view_broadcast(&value->shape, shape->rank);
    *result = value;
    return value->is_number ? TW_OK : tw_make_view(bound, value, shape, &view, result);
}

tw_status tw_make_slice(tw_bound *bound, const tw_term *value, tw_coordinate along, int64_t size,
                        const tw_term **result) {
    tw_shape shape = value->shape;
    tw_view view = tw_view_identity(&shape);
    shape.sizes[along.axis] = size;
    view.at[along.axis] = tw_along(along.axis, size, along.step, along.start);
    return tw_make_view(bound, value, &shape, &view, result);
}

/* A reshape that only adds and drops axes of size one is a view. */
static bool reshape_as_view(const tw_shape *from, const tw_shape *to, tw_view *view) {
    *view = (tw_view){ 0 };
    for (int i = 0, axis = 0; i < from->rank; i++) {
        if (from->sizes[i] == 1)
            continue;
        while (axis < to->rank && to->sizes[axis] == 1)
            axis++;
        if (axis == to->rank || to->sizes[axis] != from->sizes[i])
            return false;
        view->at[i] = tw_along(axis++, from->sizes[i], 1, 0);
    }
    return true;
}

tw_status tw_make_reshape(tw_bound *bound, const tw_term *value, const tw_shape *shape,
                          const tw_term **result) {
    if (value->op == TW_OP_RESHAPE)
        value = value->args[0];
    tw_view view;
    if (reshape_as_view(&value->shape, shape, &view))
        return tw_make_view(bound, value, shape, &view, result);
    return tw_make_term(bound, (tw_term){ TW_OP_RESHAPE, value->type, *shape, 1, &value }, result);
}

tw_status tw_inputs_read_elementwise(const tw_bound *bound, uint64_t *mask) {
    enum { UNREAD, IN_PLACE, MOVED } * reads;
    TW_TRY(TW_NEW(bound->arena, reads, bound->term_count));
    for (int i = 0; i < bound->graph->result_count; i++)
        reads[bound->results[i]->id] = IN_PLACE;
    *mask = UINT64_MAX;
    for (int id = bound->term_count - 1; id >= 0; id--) {
        const tw_term *term = bound->terms[id];
        for (int i = 0; reads[id] != UNREAD && i < term->arg_count; i++)
            if (reads[term->args[i]->id] != MOVED)
                reads[term->args[i]->id] = tw_is_elementwise(term->op) ? reads[id] : MOVED;
        if (term->op == TW_OP_LOAD && reads[id] == MOVED)
            *mask &= ~(UINT64_C(1) << term->value.integer);
    }
    return TW_OK;
}
