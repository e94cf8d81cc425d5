/* cuda.reduce: every problem with reductions. kernels/reduce.cuh describes the algorithm. */
#pragma once
#include "solver/solver.h"

enum {
    TW_REDUCE_ACROSS,
    TW_REDUCE_WIDTH,
    TW_REDUCE_THREADS,
    TW_REDUCE_TEAM,
    TW_REDUCE_HELD,
    TW_REDUCE_PARTS,
    TW_REDUCE_TILED,
    TW_REDUCE_TURNS,
    TW_REDUCE_AHEAD,
    TW_REDUCE_CLUSTER,
    TW_REDUCE_SKEWED
};

/* A problem's knobs, and what follows from them. */
typedef struct {
    const tw_problem *problem;
    int across, width, threads, team, held, parts, tiled, turns, ahead, cluster, skewed;
    int teams, band, span;      /* a block's teams and rows, and the positions in one round */
    int64_t rows, line, length; /* all rows; a line's and a row's positions, padded to whole strips */
    int64_t bands, blocks, rounds, part_rounds;
    bool is_resident;              /* a row is read once, into registers */
    int sharing_bytes, tile_bytes; /* shared memory: for the warps' totals, and for results that are turned */
    int cluster_bytes;             /* and for the blocks' totals */
    int64_t partial_bytes;         /* of workspace, for each reduction */
} tw_reduce_layout;

/* reduce_layout.c */

tw_reduce_layout tw_lay_out_reduction(const tw_problem *p, const int32_t *knobs);
static inline int tw_reduce_shared_bytes(const tw_reduce_layout *l) {
    return l->sharing_bytes + l->tile_bytes + l->cluster_bytes;
}
/* How many blocks the kernel is compiled to fit on one multiprocessor. */
int tw_reduce_resident_blocks(const tw_reduce_layout *l, const tw_target *target);
static inline int64_t tw_reduce_wave(const tw_reduce_layout *l, const tw_target *target) {
    return (int64_t)target->cores * tw_reduce_resident_blocks(l, target);
}
/* Whether the node reads weights, which are fetched strip by strip as they are used. */
bool tw_fetches_late(const tw_reduce_layout *l, const tw_node *node);

/* Whether the node moves a tensor that has an element for each position, and is not shared by all rows. */
bool tw_moves_bulk(const tw_problem *p, const tw_node *node);
bool tw_stores_elements(const tw_problem *p);
/* The registers that one position of a held row takes. */
double tw_registers_per_element(const tw_problem *p);

/* A tensor whose rows start as far past whole strips as those of all others do, or -1 if they differ. */
int tw_skew_model(const tw_problem *p, int width);

/* Whether the node stores elements whose neighbours in memory cross the strips. */
bool tw_stores_crosswise(const tw_problem *p, const tw_node *node, bool across);
/* For such a store: the elements in one of its packets, and the bytes of its tile. */
int tw_tile_run(const tw_reduce_layout *l, int tensor);
int tw_tile_bytes(const tw_reduce_layout *l, int tensor);

/* The axis that the strips lie along. */
static inline int tw_strip_axis(const tw_problem *p, bool across) { return p->rank - 1 - across; }

/* reduce_cost.c */

tw_cost tw_reduce_cost(const tw_reduce_layout *l, const tw_target *target);

/* reduce_propose.c */

void tw_propose_reduce(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers);
