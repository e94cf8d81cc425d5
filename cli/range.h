/* Ranges in the shapes of random inputs, such as x=f16:1..8192x768. All of a call's advance together. */
#pragma once
#include "request.h"

enum { MAX_CALLS = 1 << 20 }; /* of one range, and of a whole workload */

/* How many shapes the inputs stand for; 0 if they have no range. */
tw_status count_steps(const request *r, int64_t *steps);

bool has_range(const char *input);
/* An input that count_steps has accepted, with each range replaced by its value at this step. */
void print_step(tw_text *text, const char *input, int64_t step);
