#include "jit/stages.h"

/* Sets each node's stage: how many passes must have ended before it has its value. Returns the last. */
static int find_stages(const tw_problem *p, int *stages) {
    int last = 0;
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        int stage = 0;
        for (int arg = 0; arg < tw_ops[node->op].arity; arg++)
            stage = (int)tw_max(stage, stages[node->args[arg]]);
        stages[i] = stage + tw_is_reduction(node->op);
        last = (int)tw_max(last, stages[i]);
    }
    return last;
}

int tw_stage_count(const tw_problem *p) { return find_stages(p, (int[TW_MAX_NODES]){ 0 }); }

static const char *kind_of(const tw_node *reduction) {
    return reduction->op == TW_OP_AMAX ? "amax" : tw_is_float(reduction->type) ? "float_sum" : "integer_sum";
}

void tw_render_stages(tw_text *source, const tw_problem *p, const tw_dialect *dialect) {
    int stages[TW_MAX_NODES] = { 0 };
    tw_text_printf(source, "#define REDUCING_STAGES %d\n#define EACH_REDUCTION(X)", find_stages(p, stages));
    for (int i = 0; i < p->node_count; i++)
        if (tw_is_reduction(p->nodes[i].op))
            tw_text_printf(source, " X(%d, %s, %s, %d)", i, dialect->types[tw_wide(p->nodes[i].type)],
                           kind_of(&p->nodes[i]), stages[i] - 1);
    tw_text_put(source, "\n");
}
