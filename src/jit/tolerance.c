#include "jit/tolerance.h"

#include <math.h>

/* Two bounds on one quantity, either of which may be infinite: against an absolute error, and against a
 * relative one. */
typedef struct {
    double absolute, relative;
} bounds;

#define UNBOUNDED ((bounds){ INFINITY, INFINITY })

/* The largest errors of the rough forms, with room to spare over those measured on every f32. */
static const struct {
    bounds error;
    int cost;
} rough_forms[TW_ELEMENTWISE_COUNT] = {
    [TW_OP_DIV] = { { INFINITY, 2e-7 }, 1 }, /* by a literal, as a multiplication */
    [TW_OP_EXP] = { { INFINITY, 2e-5 }, 4 },  [TW_OP_TANH] = { { 2e-5, 2e-5 }, 4 },
    [TW_OP_SIGMOID] = { { 1e-6, 2e-5 }, 9 },  [TW_OP_SILU] = { { INFINITY, 2e-5 }, 10 },
    [TW_OP_GELU] = { { 8e-5, INFINITY }, 9 }, [TW_OP_GELU_TANH] = { { 5e-5, INFINITY }, 7 },
};

/* Ulps of the stored value for each unit of error in what is stored. */
static bounds sensitivity_of_store(tw_type type) {
    const double ulps = type == TW_F16 ? 2048 : type == TW_BF16 ? 256 : tw_is_fp8(type) ? 16 : INFINITY;
    return (bounds){ ulps, ulps };
}

/* NaN unless the node is a literal of ordinary size. */
static double literal_magnitude(const tw_problem *p, int node) {
    const double magnitude = p->nodes[node].op == TW_OP_LITERAL ? fabs(p->nodes[node].literal.real) : 0;
    return magnitude > 1e-30 && magnitude < 1e30 ? magnitude : NAN;
}

static bounds scaled(bounds sensitivity, double factor) {
    return (bounds){ isnan(factor) ? INFINITY : sensitivity.absolute * factor, sensitivity.relative };
}

/* Carries a node's sensitivity back to one of its arguments. */
static bounds sensitivity_of_arg(const tw_problem *p, const tw_node *node, int arg, bounds own) {
    if (node->op == TW_OP_STORE)
        return sensitivity_of_store(node->type);
    if (tw_wide(node->type) != TW_F32)
        return UNBOUNDED;
    switch (node->op) {
    case TW_OP_NEG:
    case TW_OP_ABS:
    case TW_OP_MINIMUM:
    case TW_OP_MAXIMUM:
    case TW_OP_WHERE: return own;
    case TW_OP_ADD:
    case TW_OP_SUB: return (bounds){ own.absolute, INFINITY };
    case TW_OP_MUL: return scaled(own, literal_magnitude(p, node->args[1 - arg]));
    case TW_OP_DIV: return scaled(own, arg == 0 ? 1 / literal_magnitude(p, node->args[1]) : NAN);
    case TW_OP_TANH: return (bounds){ own.absolute, fmin(own.absolute, own.relative) };
    case TW_OP_SIGMOID: return (bounds){ own.absolute / 4, own.absolute / 4 };
    default: return UNBOUNDED;
    }
}

/* Not every kernel has them, so they would make invariant bits depend on the choice of one. */
static bool has_rough_form(const tw_problem *p, const tw_node *node) {
    return !p->invariant && node->op < TW_OP_CAST && rough_forms[node->op].cost &&
           tw_wide(node->type) == TW_F32 &&
           (node->op != TW_OP_DIV || !isnan(literal_magnitude(p, node->args[1])));
}

void tw_choose_rough_forms(const tw_problem *p, tw_roughness *roughness) {
    bounds sensitivities[TW_MAX_NODES] = { 0 };
    roughness->cost = tw_epilogue_cost(p);
    double ulps_left = 0.5;
    for (int i = p->node_count - 1; i >= 0; i--) {
        const tw_node *node = &p->nodes[i];
        for (int arg = 0; arg < tw_ops[node->op].arity; arg++) {
            const bounds more = sensitivity_of_arg(p, node, arg, sensitivities[i]);
            sensitivities[node->args[arg]].absolute += more.absolute;
            sensitivities[node->args[arg]].relative += more.relative;
        }
        roughness->is_rough[i] = false;
        if (!has_rough_form(p, node))
            continue;
        const bounds error = rough_forms[node->op].error;
        const double ulps =
            fmin(error.absolute * sensitivities[i].absolute, error.relative * sensitivities[i].relative);
        if (ulps <= ulps_left) {
            ulps_left -= ulps;
            roughness->is_rough[i] = true;
            roughness->cost -= tw_ops[node->op].cost - rough_forms[node->op].cost;
        }
    }
}
