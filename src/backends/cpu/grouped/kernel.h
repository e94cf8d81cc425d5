/* Runs a grouped product on another solver's kernels. Those are bound to their number of rows, and a group's
 * is known only at run time. So there is one for each of a ladder of heights, and a group takes a few of
 * them. */
#pragma once
#include "solver/solver.h"

/* The same work as a plain product of so many batches and rows. It shares `p`'s tensors and nodes. */
tw_problem tw_ungrouped(const tw_problem *p, int64_t batches, int64_t rows);

/* What the rows after the last group need. */
size_t tw_ungrouped_rows_bytes(const tw_problem *p);

/* The candidate's knobs are `inner`'s. */
tw_status tw_make_grouped_kernel(const tw_solver *inner, const tw_candidate *candidate,
                                 const tw_target *target, tw_device *device, tw_kernel **kernel);
