#include "backends/cpu/reduce/assign.h"

/* A reduction needs a tensor for its totals, and perhaps one for each input. */
enum { TENSORS_PER_REDUCTION = 3 };

static bool is_scalar(const tw_problem *p, const tw_node *node) {
    return node->op == TW_OP_LITERAL ||
           (node->op == TW_OP_LOAD && p->tensors[node->index].role == TW_BY_VALUE);
}

bool tw_is_dense_load(const tw_problem *p, int node, bool is_across) {
    const tw_node *load = &p->nodes[node];
    return load->op == TW_OP_LOAD && load->type == tw_wide(load->type) &&
           (is_across ? tw_row_stride(p, load->index) : tw_column_stride(p, load->index)) == 1;
}

int tw_inputs_of_reduction(const tw_problem *p, const tw_assignment *by_node, int node, int inputs[2]) {
    inputs[0] = p->nodes[node].args[0];
    const tw_node *value = &p->nodes[inputs[0]];
    if (p->nodes[node].op == TW_OP_AMAX || value->op != TW_OP_MUL || tw_wide(value->type) != TW_F32 ||
        by_node[inputs[0]].users > 1)
        return 1;
    inputs[0] = value->args[0];
    inputs[1] = value->args[1];
    return 2;
}

/* Gives the highest level. */
static int find_levels(const tw_problem *p, tw_assignment *by_node) {
    int highest = 0;
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        tw_assignment *a = &by_node[i];
        for (int arg = 0; arg < tw_ops[node->op].arity; arg++) {
            tw_assignment *from = &by_node[node->args[arg]];
            from->users++;
            a->level = (int)tw_max(a->level, from->level);
            a->varies |= from->varies && !tw_is_reduction(node->op);
        }
        if (tw_reads_tensor(node->op) || node->op == TW_OP_STORE)
            a->varies = tw_varies_along_reduced(p, node->index);
        a->level += tw_is_reduction(node->op);
        highest = (int)tw_max(highest, a->level);
    }
    return highest;
}

/* Such as x - mean(x). Computing that again is quicker than storing it, and leaves the caches more room. */
static bool is_shifted_load(const tw_problem *p, const tw_assignment *by_node, int node) {
    const tw_node *value = &p->nodes[node];
    return value->op == TW_OP_SUB && tw_is_dense_load(p, value->args[0], false) &&
           !by_node[value->args[1]].varies;
}

/* Across, even a dense load is: its lines are far apart, and would fall into few of a cache's sets. */
static bool is_worth_saving(const tw_problem *p, tw_sweep_choice choice, int node,
                            const tw_assignment *by_node) {
    const tw_assignment *a = &by_node[node];
    const uint32_t sweeps = a->wanted_by & 0xAAAAAAAA;
    const tw_node *value = &p->nodes[node];
    if (is_scalar(p, value))
        return false;
    if (!a->varies)
        return sweeps && (value->op != TW_OP_LOAD || value->type != tw_wide(value->type));
    return choice.keeps && (sweeps & (sweeps - 1)) &&
           (choice.is_across || !(tw_is_dense_load(p, node, false) || is_shifted_load(p, by_node, node)));
}

static void want_arguments(const tw_problem *p, tw_assignment *by_node, int node) {
    const tw_assignment *a = &by_node[node];
    if (!tw_is_reduction(p->nodes[node].op)) {
        for (int arg = 0; arg < tw_ops[p->nodes[node].op].arity; arg++)
            by_node[p->nodes[node].args[arg]].wanted_by |= a->computed_by;
        return;
    }
    int inputs[2];
    for (int i = tw_inputs_of_reduction(p, by_node, node, inputs); i > 0; i--)
        by_node[inputs[i - 1]].wanted_by |= 1U << tw_feeding_stage(a);
}

/* Stores come last, since one may overwrite an input. With no tensor left to save a value in, each stage that
 * wants it computes it. */
int tw_assign_nodes(const tw_problem *p, tw_sweep_choice choice, tw_assignment *by_node) {
    const int stages = 2 * find_levels(p, by_node) + 3;
    int spare_tensors = TW_MAX_TENSORS - p->tensor_count;
    for (int i = 0; i < p->node_count; i++)
        spare_tensors -= tw_is_reduction(p->nodes[i].op) ? TENSORS_PER_REDUCTION : 0;
    for (int i = p->node_count - 1; i >= 0; i--) {
        tw_assignment *a = &by_node[i];
        a->is_saved = spare_tensors > 0 && is_worth_saving(p, choice, i, by_node);
        spare_tensors -= a->is_saved;
        if (p->nodes[i].op == TW_OP_STORE)
            a->computed_by = 1U << (stages - 1 - a->varies);
        else if (a->is_saved)
            a->computed_by = a->varies ? a->wanted_by & -a->wanted_by : 1U << 2 * a->level;
        else
            a->computed_by = a->wanted_by;
        want_arguments(p, by_node, i);
    }
    return stages;
}
