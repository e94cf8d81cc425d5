/* Copies between layouts. Each ISA has its own for elements of 32 bits, and the other sizes share these. */
#pragma once
#include "backends/cpu/isa.h"

/* Moves elements of this type between any two layouts. */
tw_loop *tw_copy_loop(const tw_loops *loops, tw_type type);
