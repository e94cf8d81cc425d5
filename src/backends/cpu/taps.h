/* A depthwise filter as its kernel reads it: f32, with a dense row of channels for each term. */
#pragma once
#include "solver/solver.h"

/* In elements. */
int64_t tw_tap_stride(const tw_problem *p);

/* A candidate whose child decodes the filter and lays it out, and whose problem reads the result. */
tw_candidate tw_lay_out_taps(const tw_problem *p, tw_offers *offers);
