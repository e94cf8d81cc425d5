/* cpu.pack: the private solver that packs a constant B once, for any number of rows. */
#pragma once
#include "backends/cpu/pack.h"
#include "solver/solver.h"

/* Not if it is broadcast, or would have to be written out dequantised. */
bool tw_is_prepacked(const tw_problem *p, const tw_operand *b, tw_form form);

/* Asks for B to be packed whole, and makes `packed` (a copy of its tensor in `p`) describe the result. Only
 * its batch strides then say where anything is. */
tw_child tw_prepack(const tw_problem *p, const tw_operand *b, const tw_panels *panels, tw_offers *offers,
                    tw_tensor_info *packed);
