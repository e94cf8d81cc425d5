/* A problem with reductions, as a list of stages that have none. A thread takes a group of rows through them
 * all: work on a value for each row, then a sweep over the rows' elements that feeds some totals, and so on.
 * The last sweep stores elements, and the last stage stores values for each row. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/reduce/totals.h"
#include "base/arena.h"

enum { TW_MAX_STAGES = 2 * TW_MAX_REDUCTIONS + 3, TW_MAX_BYPASSES = 2 };

/* What is chosen. */
typedef struct {
    bool is_across; /* a vector holds an element of several rows, and not several of one row */
    bool keeps;     /* values that several sweeps need are kept, and not computed again */
    bool bypasses;  /* the last sweep stores past the caches */
    int64_t group;  /* rows */
} tw_sweep_choice;

/* How many of the problem's rows and columns a stage takes at a time. */
typedef struct {
    int64_t rows, columns;
} tw_patch;

/* The stage stores to a patch of scratch, which is then copied to the output. Both are tensors. */
typedef struct {
    int patch, output;
    bool runs_down; /* adjacent elements are in one column of the stage's problem */
    /* Where a run goes on in the next patch's rows: each column's unfinished line, in scratch. Or TW_NONE. */
    int64_t ends;
} tw_bypass;

typedef struct {
    /* Elementwise, of two axes: rows and columns, or columns and rows if it is across. Its tensors are the
     * shared ones, and then some that hold one patch. */
    tw_problem problem;
    tw_patch patch;
    bool is_across;
    int totals_count, bypass_count;
    tw_bypass bypasses[TW_MAX_BYPASSES];
    tw_totals totals[TW_MAX_REDUCTIONS];
} tw_stage;

typedef struct {
    tw_sweep_choice choice;
    /* The given problem, with more tensors. Their buffer is TW_NONE, they hold one group, and their offsets
     * lead into a thread's scratch. The totals come first there. */
    tw_problem shared;
    int64_t totals_bytes, scratch_bytes;
    int count;
    tw_stage at[TW_MAX_STAGES];
} tw_stages;

static inline bool tw_is_sweep(int stage) { return stage % 2; }

/* A patch, in the axes of its stage's problem. */
static inline tw_block_size tw_block_of(const tw_stage *stage, tw_patch patch) {
    return stage->is_across ? (tw_block_size){ patch.columns, patch.rows }
                            : (tw_block_size){ patch.rows, patch.columns };
}

/* Whether a vector would gather this tensor's elements, though those along the other axis are nearer. */
bool tw_is_against_grain(const tw_problem *p, int tensor, bool is_across);

/* The stages live in the arena, and share nothing with `p`. */
tw_status tw_cut_stages(const tw_problem *p, tw_sweep_choice choice, tw_arena *arena, tw_stages **stages);
