/* Decides which stages compute each node of a problem with reductions, and which values pass between them. */
#pragma once
#include "backends/cpu/reduce/stages.h"

typedef struct {
    int level;     /* the longest chain of reductions that leads to it, itself included */
    bool varies;   /* along the reduced axes */
    bool is_saved; /* one stage computes it, and later ones load it */
    int users;
    uint32_t wanted_by, computed_by; /* a bit for each stage */
} tw_assignment;

/* Gives the number of stages. `by_node` starts as zeros. */
int tw_assign_nodes(const tw_problem *p, tw_sweep_choice choice, tw_assignment *by_node);

/* The sweep that feeds a reduction's totals. */
static inline int tw_feeding_stage(const tw_assignment *reduction) { return 2 * reduction->level - 1; }
/* The nodes that it feeds them with: the argument, or the two factors of that. Gives their number. */
int tw_inputs_of_reduction(const tw_problem *p, const tw_assignment *by_node, int node, int inputs[2]);
/* Whether a node is a load that vectors can read in place. */
bool tw_is_dense_load(const tw_problem *p, int node, bool is_across);
