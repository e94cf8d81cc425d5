/* Finds the rows of a convolution's A in its input. A row is made of runs: terms that are evenly spaced
 * there, such as one tap's channels, or a whole row of taps if the channels are last. */
#pragma once
#include "backends/cpu/source.h"

tw_run_shape tw_input_run(const tw_problem *p);

/* Copies a region into dense rows, with zeros for the padding. Given a `list`, it leaves in place each row's
 * run that is whole in the input, and lists where every one is: `list_stride` addresses for each run. */
void tw_read_window(const tw_loops *loops, const tw_problem *p, tw_elements input, tw_region region,
                    tw_elements to, const char **list, int64_t list_stride);

/* The terms outside which all of these rows are padding, as far as the outermost axis says. */
tw_range tw_terms_inside(const tw_problem *p, tw_range rows);
