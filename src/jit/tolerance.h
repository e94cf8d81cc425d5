/* Decides which functions may take a cheaper, rougher form: those whose errors, all together, move no
 * stored float by more than one ulp of max(|result|, 1). */
#pragma once
#include "solver/problem.h"

typedef struct {
    bool is_rough[TW_MAX_NODES];
    int cost; /* as tw_epilogue_cost, with those forms */
} tw_roughness;

void tw_choose_rough_forms(const tw_problem *problem, tw_roughness *roughness);
