#include "solver/gemm.h"

/* Matrices */

enum { ALIGNED_LEADING = 16 };

/* A lone line has no stride, so it gets one that suits every kernel. */
static int64_t leading_dimension(int64_t lines, int64_t line_stride, int64_t length, int64_t step) {
    if (step != 1 && length > 1)
        return 0;
    if (lines == 1)
        return tw_round_up(length, ALIGNED_LEADING);
    return line_stride >= length ? line_stride : 0;
}

static tw_blas_matrix matrix(int tensor, int64_t rows, int64_t row_stride, int64_t columns,
                             int64_t column_stride) {
    const int64_t by_rows = leading_dimension(rows, row_stride, columns, column_stride);
    if (by_rows)
        return (tw_blas_matrix){ tensor, false, rows, columns, by_rows };
    return (tw_blas_matrix){ tensor, true, columns, rows,
                             leading_dimension(columns, column_stride, rows, row_stride) };
}

tw_blas_matrix tw_matrix_a(const tw_problem *p) {
    const tw_operand *a = &p->products[0].a;
    return matrix(a->tensor, tw_rows(p), tw_row_stride(p, a->tensor), p->depth, a->depth_stride);
}

tw_blas_matrix tw_matrix_b(const tw_problem *p) {
    const tw_operand *b = &p->products[0].b;
    return matrix(b->tensor, p->depth, b->depth_stride, tw_columns(p), tw_column_stride(p, b->tensor));
}

tw_blas_matrix tw_matrix_of(const tw_problem *p, int tensor) {
    return matrix(tensor, tw_rows(p), tw_row_stride(p, tensor), tw_columns(p), tw_column_stride(p, tensor));
}

/* The epilogue */

typedef struct {
    const tw_problem *p;
    tw_gemm_form *form;
    bool has_product;
} matcher;

static const tw_scale one = { TW_NONE, 1 };

/* A cast to the type of the sums changes nothing that was computed in that type. */
static const tw_node *argument(const tw_problem *p, const tw_node *node, int index) {
    const tw_node *arg = &p->nodes[node->args[index]];
    const bool is_idle_cast = arg->op == TW_OP_CAST && arg->type == tw_sum_type(p);
    return is_idle_cast ? argument(p, arg, 0) : arg;
}

static bool computes_as_the_sums_do(const tw_problem *p) {
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (tw_wide(node->type) != tw_sum_type(p))
            return false;
    return true;
}

static bool match_scale(const tw_problem *p, const tw_node *node, tw_scale *scale) {
    if (node->op == TW_OP_LITERAL && node->literal.real != 0)
        *scale = (tw_scale){ TW_NONE, node->literal.real };
    else if (node->op == TW_OP_LOAD && p->tensors[node->index].role == TW_BY_VALUE)
        *scale = (tw_scale){ p->tensors[node->index].buffer };
    else
        return false;
    return true;
}

static bool is_row_major(const tw_problem *p, int tensor) { return !tw_matrix_of(p, tensor).is_transposed; }

/* With one row, a bias could be the output itself, which libraries allow only of c. */
static bool is_bias(const tw_problem *p, int tensor) {
    for (int axis = 0; axis < p->rank - 1; axis++)
        if (p->tensors[tensor].strides[axis] != 0)
            return false;
    return tw_column_stride(p, tensor) == 1 && tw_rows(p) > 1;
}

static bool match_addend(const matcher *m, int tensor, tw_scale scale) {
    const tw_tensor_info *info = &m->p->tensors[tensor];
    tw_gemm_form *form = m->form;
    if (info->role == TW_BY_VALUE || info->type != m->p->tensors[form->d].type)
        return false;
    if (form->c == TW_NONE && is_row_major(m->p, tensor)) {
        form->c = tensor;
        form->beta = scale;
        return true;
    }
    if (form->bias != TW_NONE || scale.literal != 1 || !is_bias(m->p, tensor))
        return false;
    form->bias = tensor;
    return true;
}

/* term := [scale '*'] (product | load), in either order */
static bool match_term(matcher *m, const tw_node *node) {
    tw_scale scale = one;
    if (node->op == TW_OP_MUL) {
        const tw_node *left = argument(m->p, node, 0), *right = argument(m->p, node, 1);
        if (match_scale(m->p, left, &scale))
            node = right;
        else if (match_scale(m->p, right, &scale))
            node = left;
    }
    if (node->op == TW_OP_LOAD)
        return match_addend(m, node->index, scale);
    if (node->op != TW_OP_PRODUCT || m->has_product)
        return false;
    m->form->alpha = scale;
    m->has_product = true;
    return true;
}

/* sum := sum '+' sum | term. Each '+' must add to the product: (c + bias) + product may cancel first. */
static bool match_sum(matcher *m, const tw_node *node) {
    if (node->op != TW_OP_ADD)
        return match_term(m, node);
    return !m->has_product && match_sum(m, argument(m->p, node, 0)) &&
           match_sum(m, argument(m->p, node, 1)) && m->has_product;
}

static bool match_epilogue(const tw_problem *p, tw_gemm_form *form) {
    const tw_node *store = &p->nodes[p->node_count - 1], *result = argument(p, store, 0);
    *form = (tw_gemm_form){ one, { TW_NONE, 0 }, .c = TW_NONE, .bias = TW_NONE, .d = store->index };
    if (store[-1].op == TW_OP_STORE || p->reduced_axes || !computes_as_the_sums_do(p))
        return false;
    if (!tw_is_float(tw_sum_type(p)))
        return result->op == TW_OP_PRODUCT;
    matcher m = { p, form };
    form->has_gelu_tanh = result->op == TW_OP_GELU_TANH;
    return match_sum(&m, form->has_gelu_tanh ? argument(p, result, 0) : result) && m.has_product;
}

bool tw_match_gemm(const tw_problem *p, tw_offers *offers) {
    tw_gemm_form form;
    if (p->product_count != 1)
        return tw_object(offers, "takes one product, and this kernel has %d", p->product_count);
    if (!tw_require_plain(p, offers))
        return false;
    if (!match_epilogue(p, &form))
        return tw_object(offers, "this epilogue is not alpha * product + beta * c + bias, in one type");
    if (!is_row_major(p, form.d))
        return tw_object(offers, "needs an output whose rows are adjacent elements, in ascending order");
    return true;
}

tw_gemm_form tw_gemm_form_of(const tw_problem *p) {
    tw_gemm_form form;
    match_epilogue(p, &form);
    return form;
}

/* Zeros */

static bool is_supplied_as_zero(tw_scale scale, const tw_value *buffers) {
    return scale.buffer != TW_NONE && buffers[scale.buffer].real == 0;
}

bool tw_needs_understudy(const tw_gemm_form *form) {
    return form->alpha.buffer != TW_NONE || form->beta.buffer != TW_NONE;
}

bool tw_supplies_zero(const tw_gemm_form *form, const tw_value *buffers) {
    return is_supplied_as_zero(form->alpha, buffers) || is_supplied_as_zero(form->beta, buffers);
}

tw_candidate tw_understudy(const tw_solver *solver, const tw_problem *p, const tw_target *target) {
    tw_arena arena = { 0 };
    tw_offers offers = { solver, &arena };
    solver->propose(solver, p, target, &offers);
    const tw_candidate first = offers.count ? offers.candidates[0] : (tw_candidate){ 0 };
    tw_arena_free(&arena);
    return first;
}
