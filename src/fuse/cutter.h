/* What the steps of a cut share: anchor.c ties terms to products and reductions, place.c gives terms memory
 * and the kernels that fill it, lower.c writes a kernel as a problem, and axes.c and window.c simplify its
 * axes. */
#pragma once
#include "fuse/cut.h"

typedef struct {
    int buffer;
    tw_type type;
    tw_layout layout; /* over the axes of the term that is there */
} tw_place;

typedef struct {
    const tw_term *term;
    tw_place place;
} tw_store_order;

/* A kernel before it is written out. Those with products or reductions come first in the list, and a kernel's
 * `stage` is the last of them that it is or needs. */
typedef struct {
    const tw_shape *shape;
    int product_count, reduction_count, store_count, term_count;
    uint32_t reduced_axes;
    const tw_term *products[TW_MAX_PRODUCTS];
    const tw_term *operands[TW_MAX_PRODUCTS][2]; /* as this cut reads them */
    int product_numbers[TW_MAX_PRODUCTS];        /* among the graph's */
    tw_store_order *stores;
    int stage, root_id;
    bool once, is_written;
} tw_draft;

/* A term is anchored to a kernel if it is computed there, from its products or reductions.
 * Any other elementwise term is computed again by each kernel that needs it. */
typedef struct {
    bool is_live, is_reduced;
    int stage, anchor; /* kernels, or TW_NONE */
    tw_view view;      /* where anchored: its coordinates, from the kernel's */
    tw_place place;    /* its buffer is TW_NONE until something asks for it in memory */
    int number_buffer;
    int depth; /* the longest chain of unanchored elementwise terms that ends with it */
} tw_note;

typedef struct {
    const tw_job *job;
    tw_arena *arena;
    tw_cut *cut;
    tw_note *notes; /* by term */
    int draft_count;
    tw_draft **drafts;
    bool parts_reductions; /* each has a kernel to itself, with no work after it */
} tw_cutter;

enum { TW_LAST_STAGE = TW_MAX_KERNELS };
/* Until its axes are simplified, a grouped product has its groups here, past its rank. */
enum { TW_GROUP_AXIS = 2 };

static inline bool tw_is_anchor(const tw_draft *draft) {
    return draft->product_count || draft->reduction_count;
}

/* Values between kernels stay wide unless they are rounded already. */
static inline tw_type tw_stored_type(const tw_term *term) {
    return term->is_exact ? term->type : tw_wide(term->type);
}
static inline bool tw_is_inline_literal(const tw_term *term) {
    return term->op == TW_OP_LITERAL && !term->is_size;
}

tw_status tw_add_draft(tw_cutter *cutter, tw_draft draft, tw_draft **result);
tw_status tw_anchor_terms(tw_cutter *cutter, const tw_fusion *fusions);

/* Where a term can be read, arranging for it to be stored if it is not in memory already. */
tw_status tw_place_of(tw_cutter *cutter, const tw_term *term, tw_place *place);
/* Arranges for a term to be stored at `place`. */
tw_status tw_deliver(tw_cutter *cutter, const tw_term *term, tw_place place);
/* The buffer that holds a number's value. */
tw_status tw_buffer_of_number(tw_cutter *cutter, const tw_term *number, int *buffer);

tw_status tw_lower(tw_cutter *cutter, int draft, const tw_problem **problem);
void tw_simplify_axes(tw_problem *problem, tw_tensor_info *tensors);

/* Whether strides over a convolution's result, of this shape, step evenly through the pixels of an image. */
bool tw_pixels_fold(const tw_shape *shape, const int64_t *strides);
/* As tw_simplify_axes, for a convolution. False if some tensor's pixels do not fold. */
bool tw_fold_window(tw_problem *problem, tw_tensor_info *tensors, const tw_shape *shape);
