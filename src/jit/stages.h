/* Reductions as passes over a row: one for each stage, which is the reductions that need only earlier ones.
 */
#pragma once
#include "jit/epilogue.h"

int tw_stage_count(const tw_problem *problem);

/* Defines REDUCING_STAGES, and EACH_REDUCTION(X) as X(node, wide type, kind, pass). The kinds are amax,
 * float_sum and integer_sum. */
void tw_render_stages(tw_text *source, const tw_problem *problem, const tw_dialect *dialect);
