/* What other solvers use of cuda.elementwise, whose threads each finish strips of a row. */
#pragma once
#include "backends/cuda/binary.h"

/* Of the epilogue, and of moving every tensor once. */
tw_cost tw_elementwise_cost(const tw_problem *problem, const tw_target *target);
int tw_strip_width(const tw_problem *problem, int most);

/* Neighbouring threads take the same strip of `rows` rows. */
void tw_render_strips(tw_text *source, const tw_problem *problem, int width, int rows);
tw_launcher tw_strips_launcher(const tw_problem *problem, int width, int rows);
