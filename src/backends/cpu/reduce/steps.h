/* What a stage does to one patch: its epilogue's passes, its folds and its copies, joined into chains
 * wherever they can be. */
#pragma once
#include "backends/cpu/reduce/stages.h"

typedef struct {
    enum { TW_STEP_PASS, TW_STEP_CHAIN, TW_STEP_FOLD, TW_STEP_BYPASS } kind;
    float work; /* for one element, in the units of the table of operations */
    tw_instruction pass;
    const tw_totals *totals;
    const tw_bypass *bypass;
    int link_count;
    int64_t lead; /* as in a chain */
    tw_link links[TW_MAX_LINKS];
} tw_stage_step;

typedef struct {
    int count;
    tw_stage_step *at;
} tw_stage_steps;

/* `e` is the stage's epilogue. The tensors after the `shared` ones last only for a patch. */
tw_status tw_list_steps(const tw_stage *stage, const tw_epilogue *e, const tw_loops *loops, int shared,
                        tw_arena *arena, tw_stage_steps *steps);
