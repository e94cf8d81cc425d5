/* A graph bound to one call: terms with types and shapes. Conversions and broadcasts are explicit, so an
 * elementwise term's arguments have its shape (numbers aside) and share one wide type. */
#pragma once
#include "base/digest.h"
#include "ir/graph.h"
#include "ir/layout.h"

enum { TW_MAX_PROGRAM_PRODUCTS = 64 };

/* A TW_OP_DECODE is a product's quantised operand. Its arguments are the same values written out, and then
 * the parts that a solver may read instead. Nibbles that are only unpacked have no scale or zero. */
enum { TW_WRITTEN_ARG, TW_STORED_ARG, TW_SCALE_ARG, TW_ZERO_ARG };

enum { TW_TABLE_ARG, TW_INDICES_ARG }; /* of a TW_OP_LOOKUP */
enum { TW_OFFSETS_ARG = 2 };           /* of a grouped product, whose operands are M x K and G x K x N */

typedef struct {
    int64_t lines, terms;
} tw_block_shape;

/* What tw_operand says, apart from memory. It has no padding, so that equal codings have equal bytes. */
typedef struct {
    int64_t nibble_axis, are_signed;
    tw_block_shape scale, zero;
} tw_coding;

typedef struct tw_term tw_term;
struct tw_term {
    tw_op op;
    tw_type type; /* its value is in the wide form of this type, and unrounded unless `is_exact` */
    tw_shape shape;
    int arg_count;
    const tw_term **args; /* a product's are batch x M x K and batch x K x N, or broadcast to that */
    tw_value value; /* a literal's value, a load's input, a cat's axis, or a bit for each reduced axis */
    const tw_view *view;
    const tw_coding *coding;
    const tw_window *window; /* of a product that is a convolution, whose arguments are x and w; no strides */
    bool is_weak;            /* a Python number: it adopts the type of the tensor that it meets */
    bool is_size;            /* a literal that came from a shape, and so stays out of generated source */

    /* What follows is derived from the above. */
    int id;
    bool is_number;    /* made of numbers alone: the host computes it */
    bool is_constant;  /* made of constants and literals alone */
    bool is_exact;     /* its value is one of its type's */
    int moves;         /* how many views, reshapes and cats in a row lead to it */
    int inner_axis;    /* where there are convolutions: the one with adjacent elements, or TW_NONE */
    bool is_convolved; /* it follows from a convolution, and its channels are still axis 1 */
    tw_digest digest;  /* equal terms have equal digests, in any call of the program */
    const tw_term *next_in_bucket;
};

typedef struct {
    const tw_graph *graph;
    const tw_tensor *inputs; /* one for each of the graph's, constants included */
    uint64_t constant_mask;
    tw_arena *arena;
    int position; /* in the text, of the expression being bound */
    int term_count, product_count;
    const tw_term **terms; /* arguments come before their users */
    const tw_term *buckets[64];
    const tw_term *results[TW_MAX_OUTPUTS];
} tw_bound;

/* Checks every type and shape. The terms live in `arena`, and `inputs` must live as long. */
tw_status tw_bind(const tw_graph *graph, const tw_tensor *inputs, uint64_t constant_mask, tw_arena *arena,
                  tw_bound *bound);

/* A bit for each input that reaches the results only through elementwise operations. */
tw_status tw_inputs_read_elementwise(const tw_bound *bound, uint64_t *mask);

/* NULL unless the term is a grouped product. */
static inline const tw_term *tw_offsets_of(const tw_term *term) {
    return term->op == TW_OP_PRODUCT && term->arg_count > TW_OFFSETS_ARG ? term->args[TW_OFFSETS_ARG] : NULL;
}

bool tw_is_product_of_fp8(const tw_term *term);

/* The number of terms in each of a convolution's sums. */
int64_t tw_window_depth(const tw_window *window);

bool tw_is_literal(const tw_term *term, int value);

/* Makers of terms, which simplify as they go. An equal term is made only once. */
tw_status tw_make_term(tw_bound *bound, tw_term term, const tw_term **result);
tw_status tw_make_literal(tw_bound *bound, tw_type type, tw_value value, const tw_term **result);
tw_status tw_make_elementwise(tw_bound *bound, tw_term term, const tw_term **result);
/* Broadcasts both arguments, which share a wide type. */
tw_status tw_make_binary(tw_bound *bound, tw_op op, tw_type type, const tw_term *left, const tw_term *right,
                         const tw_term **result);
tw_status tw_make_zeros(tw_bound *bound, tw_type type, const tw_shape *shape, const tw_term **result);
/* Converts a value for work in `type`. Only the wide type changes, so nothing is rounded narrow. */
tw_status tw_widen(tw_bound *bound, const tw_term *value, tw_type type, const tw_term **result);
tw_status tw_make_cast(tw_bound *bound, const tw_term *value, tw_type type, const tw_term **result);
tw_status tw_make_view(tw_bound *bound, const tw_term *value, const tw_shape *shape, const tw_view *view,
                       const tw_term **result);
/* A number stays as it is. */
tw_status tw_make_broadcast(tw_bound *bound, const tw_term *value, const tw_shape *shape,
                            const tw_term **result);
tw_status tw_make_slice(tw_bound *bound, const tw_term *value, tw_coordinate along, int64_t size,
                        const tw_term **result);
tw_status tw_make_reshape(tw_bound *bound, const tw_term *value, const tw_shape *shape,
                          const tw_term **result);
