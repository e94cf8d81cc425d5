/* Problems and calls in words, for explanations, errors and the log. */
#pragma once
#include "ir/term.h"
#include "solver/problem.h"

/* "f16 512x3072x768", as M x N x K, or "elementwise 512x3072"; a batch comes first, as in "12 of ". */
void tw_describe_sizes(tw_text *text, const tw_problem *problem);
/* "out = gelu((x @ w.T) + b)". Of views, only an operand's transposition is shown. */
void tw_describe_formula(tw_text *text, const tw_bound *bound, const tw_problem *problem);
/* The inputs as the command line takes them: " x=f16:512x768 w=f16:3072x768:const". */
void tw_describe_inputs(tw_text *text, const tw_graph *graph, const tw_tensor *inputs,
                        uint64_t constant_mask);
