/* A child that copies a convolution's input with each group's channels last, so that its runs are long. */
#pragma once
#include "solver/solver.h"

/* A candidate with that child, and a problem that reads its result. */
tw_candidate tw_reorder_input(const tw_problem *p, tw_offers *offers);
