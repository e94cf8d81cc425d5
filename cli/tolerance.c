#include "tolerance.h"

#include <math.h>

#include "ir/term.h"

#define FUNCTION_ULPS 4
#define TF32_EPSILON 0x1p-10
#define SHORT_ACCUMULATOR_EPSILON 0x1p-13 /* of fp8 tensor cores */

static const struct {
    double epsilon, least_normal;
} floats[TW_TYPE_COUNT] = {
    [TW_F64] = { 0x1p-52, 0x1p-1022 }, [TW_F32] = { 0x1p-23, 0x1p-126 }, [TW_F16] = { 0x1p-10, 0x1p-14 },
    [TW_BF16] = { 0x1p-7, 0x1p-126 },  [TW_F8E4M3] = { 0x1p-3, 0x1p-6 }, [TW_F8E5M2] = { 0x1p-2, 0x1p-14 },
};

double ulp_at(double magnitude, tw_type type) {
    return ldexp(floats[type].epsilon, ilogb(fmax(magnitude, floats[type].least_normal)));
}

/* Each of a sum's steps rounds, and the errors add up as a random walk does. */
static double product_error(const tw_term *product, const request *asked) {
    const tw_term *left = product->args[0];
    const double depth = (double)(product->window ? tw_window_depth(product->window)
                                                  : left->shape.sizes[left->shape.rank - 1]);
    const tw_options *options = &asked->options;
    const bool is_promoted =
        asked->device.kind == TW_CUDA && !options->invariant && depth >= TW_LEAST_PROMOTED_TERMS;
    const double short_terms = !tw_is_product_of_fp8(product)  ? 0
                               : options->math == TW_MATH_FAST ? depth
                               : is_promoted                   ? TW_FP8_RUN_TERMS
                                                               : 0;
    return 2 * floats[tw_wide(product->type)].epsilon * sqrt(depth) +
           2 * SHORT_ACCUMULATOR_EPSILON * sqrt(short_terms) +
           (options->math != TW_MATH_EXACT && left->type == TW_F32 ? 4 * TF32_EPSILON : 0);
}

/* Short runs are summed in the wide type, and their sums in f64. */
static double reduction_error(const tw_term *sum) {
    const int64_t length =
        tw_shape_elements(&sum->args[0]->shape) / tw_max(tw_shape_elements(&sum->shape), 1);
    return 2 * floats[TW_F64].epsilon * sqrt((double)length) +
           2 * floats[tw_wide(sum->type)].epsilon * sqrt((double)tw_min(length, TW_LONGEST_NARROW_SUM));
}

static bool is_function(tw_op op) {
    return op == TW_OP_POW || (op < TW_OP_CAST && op != TW_OP_DIV && tw_ops[op].typing == TW_MAKES_FLOAT);
}

static tolerance tolerance_of(const tw_term *term, const tolerance *by_term, const request *asked) {
    tolerance t = { 0 };
    for (int i = term->op == TW_OP_DECODE ? TW_STORED_ARG : 0; i < term->arg_count; i++) {
        const tolerance arg = by_term[term->args[i]->id];
        t = (tolerance){ fmax(t.rounding, arg.rounding), fmax(t.flips, arg.flips),
                         t.has_function || arg.has_function };
    }
    if (!tw_is_float(term->type))
        return t;
    if (term->op == TW_OP_PRODUCT)
        t.rounding += product_error(term, asked);
    else if (term->op == TW_OP_DECODE) /* its elements may be rounded, or the scale may wait for the sums */
        t.rounding += 2 * floats[term->type].epsilon;
    else if (term->op == TW_OP_SUM || term->op == TW_OP_MEAN)
        t.rounding += reduction_error(term);
    else if (term->op == TW_OP_CAST && t.rounding > 0)
        t.flips += floats[term->type].epsilon;
    else if (term->op < TW_OP_CAST)
        t.rounding += floats[tw_wide(term->type)].epsilon * (is_function(term->op) ? FUNCTION_ULPS : 1);
    t.has_function |= is_function(term->op);
    return t;
}

tw_status find_tolerances(call *c, tolerance *tolerances) {
    tw_tensor tensors[TW_MAX_INPUTS];
    for (int i = 0; i < c->graph.input_count; i++)
        tensors[i] = c->inputs[i].tensor;
    tw_bound bound;
    tolerance *by_term;
    TW_TRY(tw_bind(&c->graph, tensors, 0, &c->arena, &bound));
    TW_TRY(TW_NEW(&c->arena, by_term, bound.term_count));
    for (int id = 0; id < bound.term_count; id++)
        by_term[id] = tolerance_of(bound.terms[id], by_term, c->request);
    for (int i = 0; i < c->graph.result_count; i++)
        tolerances[i] = by_term[bound.results[i]->id];
    return TW_OK;
}
