/* Gives each expression its type and shape: promotion, broadcasting, and the rules of `@`. */
#include <inttypes.h>
#include <stdio.h>

#include "ir/quantised.h"

tw_arg_name tw_name_arg(const tw_binder *b, int index) {
    const tw_expr *expr = b->expr->args[index];
    const tw_term *term = tw_arg(b, index);
    const char *suffix = expr->kind == TW_EXPR_T ? ".T" : expr->kind == TW_EXPR_MT ? ".mT" : "";
    if (*suffix)
        expr = expr->args[0];
    const bool named = expr->kind == TW_EXPR_INPUT;
    tw_arg_name name;
    snprintf(name.text, sizeof name.text, "%.100s%s (%s %s)",
             named ? b->bound->graph->input_names[expr->input] : "a value", named ? suffix : "",
             tw_type_name(term->type), tw_name_shape(&term->shape).text);
    return name;
}

static int category(tw_type type) { return tw_is_float(type) ? 2 : type != TW_BOOL; }

/* PyTorch's rule: tensors with axes outrank those without, which outrank numbers. The lesser decides only
 * where it is of a higher category, as a float is to an integer. */
static tw_type promoted_type(const tw_term *const *values, int count, bool *is_weak) {
    enum { WITH_AXES, WITHOUT_AXES, NUMBER, TIERS };
    tw_type by_tier[TIERS] = { TW_BOOL, TW_BOOL, TW_BOOL };
    for (int i = 0; i < count; i++) {
        const int tier = values[i]->is_weak ? NUMBER : values[i]->shape.rank ? WITH_AXES : WITHOUT_AXES;
        by_tier[tier] = tw_promote(by_tier[tier], values[i]->type);
        *is_weak &= values[i]->is_weak;
    }
    if (!*is_weak && by_tier[NUMBER] == TW_F64)
        by_tier[NUMBER] = TW_F32;
    tw_type type = by_tier[WITH_AXES];
    for (int tier = WITHOUT_AXES; tier < TIERS; tier++)
        if (category(by_tier[tier]) > category(type))
            type = by_tier[tier];
    return type;
}

static const char *spelling(tw_op op) { return tw_ops[op].symbol ? tw_ops[op].symbol : tw_ops[op].name; }

static tw_status broadcast_shape(tw_binder *b, tw_shape *shape) {
    for (int i = 0; i < b->expr->arg_count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            if (!tw_shape_broadcast(&tw_arg(b, earlier)->shape, &tw_arg(b, i)->shape, &(tw_shape){ 0 }))
                return TW_BIND_ERROR(TW_BAD_VALUE, b, "the shapes of %s and %s do not broadcast",
                                     tw_name_arg(b, earlier).text, tw_name_arg(b, i).text);
        tw_shape_broadcast(shape, &tw_arg(b, i)->shape, shape);
    }
    return TW_OK;
}

static tw_status check_bools(tw_binder *b, tw_op op) {
    const tw_typing typing = tw_ops[op].typing;
    const int needed = typing == TW_NEEDS_BOOL ? tw_ops[op].arity : typing == TW_SELECTS;
    for (int i = 0; i < needed; i++)
        if (tw_arg(b, i)->type != TW_BOOL)
            return TW_BIND_ERROR(TW_BAD_TYPE, b, "'%s' needs a bool, such as (x > 0), but is given %s",
                                 spelling(op), tw_name_arg(b, i).text);
    return TW_OK;
}

static tw_status adapt_to_bools(tw_binder *b, tw_op *op) {
    if (*op == TW_OP_SUB || *op == TW_OP_NEG || *op == TW_OP_POW)
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "'%s' is not defined on bools: cast them first", spelling(*op));
    if (*op == TW_OP_ADD)
        *op = TW_OP_OR;
    return TW_OK;
}

static bool is_negative_literal(const tw_term *term) {
    return term->op == TW_OP_LITERAL && term->type == TW_I64 && term->value.integer < 0;
}

static tw_status bind_elementwise(tw_binder *b, const tw_term **result) {
    const tw_op_info *info = &tw_ops[b->expr->op];
    const tw_term *args[TW_MAX_ARITY];
    tw_term term = { b->expr->op, .arg_count = info->arity, .args = args, .is_weak = true };
    TW_TRY(broadcast_shape(b, &term.shape));
    TW_TRY(check_bools(b, term.op));
    for (int i = 0; i < term.arg_count; i++)
        args[i] = tw_arg(b, i);

    const int first_value = info->typing == TW_SELECTS;
    term.is_weak = tw_arg(b, 0)->is_weak;
    tw_type type = promoted_type(args + first_value, term.arg_count - first_value, &term.is_weak);
    const bool is_reciprocal = term.op == TW_OP_POW && term.is_weak && is_negative_literal(tw_arg(b, 1));
    if ((info->typing == TW_MAKES_FLOAT || is_reciprocal) && !tw_is_float(type))
        type = term.is_weak ? TW_F64 : TW_F32;
    if (type == TW_BOOL)
        TW_TRY(adapt_to_bools(b, &term.op));
    term.type = info->typing == TW_COMPARES ? TW_BOOL : type;

    for (int i = 0; i < term.arg_count; i++) {
        if (i >= first_value)
            TW_TRY(tw_widen(b->bound, args[i], type, &args[i]));
        TW_TRY(tw_make_broadcast(b->bound, args[i], &term.shape, &args[i]));
    }
    return tw_make_elementwise(b->bound, term, result);
}

/* A vector becomes one row on the left, or one column on the right. */
static tw_status as_matrix(tw_binder *b, int side, tw_factor_form *form) {
    const tw_shape *shape = &tw_arg(b, side)->shape;
    if (shape->rank == 0)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "'@' needs vectors or matrices, but is given %s: use '*'",
                             tw_name_arg(b, side).text);
    *form = (tw_factor_form){ side, .shape = *shape, .view = tw_view_identity(shape) };
    if (shape->rank == 1) {
        form->shape = (tw_shape){ 2, { 1, 1 } };
        form->shape.sizes[1 - side] = shape->sizes[0];
        form->view.at[0] = tw_along(1 - side, shape->sizes[0], 1, 0);
    }
    form->line_axis = form->shape.rank - 2 + side;
    form->depth_axis = form->shape.rank - 1 - side;
    return TW_OK;
}

/* Splits off the last two sizes, and leaves the batch. */
static tw_shape batch_of(tw_shape matrix, int64_t *rows, int64_t *columns) {
    matrix.rank -= 2;
    *rows = matrix.sizes[matrix.rank];
    *columns = matrix.sizes[matrix.rank + 1];
    matrix.sizes[matrix.rank] = matrix.sizes[matrix.rank + 1] = 0;
    return matrix;
}

static tw_status bind_product(tw_binder *b, const tw_term **result) {
    tw_factor_form forms[2];
    tw_term product = { TW_OP_PRODUCT };
    TW_TRY(as_matrix(b, 0, &forms[0]));
    TW_TRY(as_matrix(b, 1, &forms[1]));
    int64_t rows, depth, right_depth, columns;
    const tw_shape left = batch_of(forms[0].shape, &rows, &depth);
    const tw_shape right = batch_of(forms[1].shape, &right_depth, &columns);
    if (depth != right_depth)
        return TW_BIND_ERROR(TW_BAD_VALUE, b,
                             "cannot multiply %s by %s: the inner sizes, %" PRId64 " and %" PRId64 ", differ",
                             tw_name_arg(b, 0).text, tw_name_arg(b, 1).text, depth, right_depth);
    if (!tw_shape_broadcast(&left, &right, &product.shape))
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "cannot multiply %s by %s: their batches do not broadcast",
                             tw_name_arg(b, 0).text, tw_name_arg(b, 1).text);
    TW_TRY(tw_type_factors(b, "@", forms, &product.type));

    tw_shape shape = product.shape; /* the result has no axis for a vector */
    product.shape.sizes[product.shape.rank++] = rows;
    product.shape.sizes[product.shape.rank++] = columns;
    if (tw_arg(b, 0)->shape.rank > 1)
        shape.sizes[shape.rank++] = rows;
    if (tw_arg(b, 1)->shape.rank > 1)
        shape.sizes[shape.rank++] = columns;
    tw_factor factors[2];
    for (int side = 0; side < 2; side++)
        TW_TRY(tw_make_factor(b, &forms[side], &factors[side]));
    TW_TRY(tw_multiply_factors(b->bound, product, factors, depth, result));
    return tw_make_reshape(b->bound, *result, &shape, result);
}

static tw_status bind_input(tw_binder *b, const tw_term **result) {
    const tw_tensor *tensor = &b->bound->inputs[b->expr->input];
    const tw_term load = { TW_OP_LOAD, tensor->type, tw_shape_of(tensor), .value.integer = b->expr->input,
                           .is_weak = tensor->device.kind == TW_NUMBER };
    return tw_make_term(b->bound, load, result);
}

static tw_status bind_expr(tw_binder *b, const tw_term **result) {
    const tw_expr *expr = b->expr;
    switch (expr->kind) {
    case TW_EXPR_INPUT: return bind_input(b, result);
    case TW_EXPR_LITERAL: return tw_make_literal(b->bound, expr->type, expr->value, result);
    case TW_EXPR_MATMUL: return bind_product(b, result);
    case TW_EXPR_UNPACK_I4:
    case TW_EXPR_UNPACK_U4: return tw_bind_unpack(b, result);
    case TW_EXPR_DEQUANT: return tw_bind_dequant(b, result);
    case TW_EXPR_CONV1D:
    case TW_EXPR_CONV2D:
    case TW_EXPR_CONV3D: return tw_bind_convolution(b, result);
    case TW_EXPR_GROUPED: return tw_bind_grouped(b, result);
    case TW_EXPR_LOOKUP: return tw_bind_lookup(b, result);
    case TW_EXPR_REDUCE: return tw_bind_reduction(b, result);
    case TW_EXPR_APPLY:
        if (expr->op == TW_OP_CAST)
            return tw_make_cast(b->bound, tw_arg(b, 0), expr->type, result);
        return bind_elementwise(b, result);
    default: return expr->kind < TW_EXPR_TUPLE ? tw_bind_view(b, result) : TW_OK;
    }
}

tw_status tw_bind(const tw_graph *graph, const tw_tensor *inputs, uint64_t constant_mask, tw_arena *arena,
                  tw_bound *bound) {
    *bound = (tw_bound){ .graph = graph, .inputs = inputs, .constant_mask = constant_mask, .arena = arena };
    tw_binder binder = { .bound = bound };
    TW_TRY(TW_NEW(arena, binder.terms, graph->expr_count));
    TW_TRY(TW_NEW(arena, binder.views, graph->expr_count));
    for (int id = 0; id < graph->expr_count; id++) {
        binder.expr = graph->exprs[id];
        bound->position = binder.expr->position;
        TW_TRY(bind_expr(&binder, &binder.terms[id]));
    }
    for (int i = 0; i < graph->result_count; i++) {
        const tw_term *result = bound->results[i] = binder.terms[graph->results[i]->id];
        if (result->is_weak && result->type == TW_F64)
            TW_TRY(tw_make_cast(bound, result, TW_F32, &bound->results[i]));
    }
    return TW_OK;
}
