/* For a solver that runs another's kernels on some of a problem's rows at a time. */
#pragma once
#include "solver/solver.h"

/* Objects unless each row of the product's `a` is a stride from the last. */
bool tw_can_start_at_any_row(const tw_problem *p, tw_offers *offers);

/* So many rows of one batch. Each tensor, copied to `tensors`, gets a buffer of its own. */
tw_problem tw_some_rows(const tw_problem *p, int64_t rows, tw_tensor_info *tensors);
/* The buffers that make such a problem start at this row. */
void tw_find_starts(const tw_problem *p, const tw_value *buffers, int64_t batch, int64_t row,
                    tw_value *starts);
