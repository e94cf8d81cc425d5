/* Quantised weights against 16-bit activations. A child reorders them, with their scales and zeros, into the
 * blocks of kernels/packed.cuh, which a kernel decodes in registers as the tensor cores' A operand. */
#pragma once
#include "solver/solver.h"

/* A block's lines and terms. The lines are padded to an even number of blocks. */
enum { TW_PACKED_LINES = 64, TW_PACKED_TERMS = 128 };

typedef struct {
    tw_type element, type; /* as stored (u8 for nibbles), and as multiplied */
    int bits, group;       /* a line has one scale and zero for each `group` terms of a block */
    bool is_signed, has_zeros;
    bool in_halves; /* 16-bit arithmetic decodes it with one rounding, so scales and zeros have that type */
    int block_bytes;
} tw_packing;

/* Objects unless a dequantised operand can be packed. */
bool tw_can_pack(const tw_problem *problem, const tw_operand *operand, tw_offers *offers);
/* The same before and after tw_pack_operand. */
tw_packing tw_packing_of(const tw_problem *problem, const tw_operand *operand);

/* Adds the child, and makes `tensor`, which is the operand's, its result, of bytes. Each batch holds the
 * blocks of the first 64 lines along `axis` in the order of k, then those of the next 64. */
void tw_pack_operand(tw_candidate *candidate, tw_tensor_info *tensor, const tw_operand *operand, int axis,
                     tw_offers *offers);

/* Defines what kernels/packed.cuh needs. */
void tw_render_packing(tw_text *source, const tw_packing *packing);
