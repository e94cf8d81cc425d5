/* Puts operands in the form that the register tile reads. */
#pragma once
#include "backends/cpu/isa.h"
#include "solver/solver.h"

/* A block of any float type up to f32. */
typedef struct {
    tw_block block;
    tw_type type;
    int64_t rows, columns;
} tw_source;

/* Copies it into dense rows of f32, `row_stride` floats apart. */
void tw_pack_rows(const tw_loops *loops, const tw_source *from, float *to, int64_t row_stride);

/* Cuts it into panels of `width` columns, one after another, each of them dense rows of f32. The last is
 * padded with zeros to whole vectors. */
void tw_pack_panels(const tw_isa *isa, const tw_source *from, float *to, int64_t width);

/* The ISA's panel, unless the whole of B is narrower. */
int64_t tw_panel_width(const tw_isa *isa, int64_t columns);

/* Asks for a constant B to be packed whole, by a child that is the same for any number of rows, and makes
 * `b` (a copy of its tensor in `p`) describe the result. Only its batch strides then say where anything is.
 */
tw_child tw_prepack(const tw_problem *p, const tw_operand *operand, const tw_isa *isa, tw_offers *offers,
                    tw_tensor_info *b);
