/* Chooses how cpu.packed cuts a product into tasks. */
#pragma once
#include "backends/cpu/product.h"

/* Fills in the sizes, given the packings and the most threads to use. */
tw_blocking tw_choose_blocks(const tw_problem *p, const tw_target *target, tw_blocking wanted);
