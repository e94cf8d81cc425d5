/* Writes one kernel as a problem. Views dissolve on the way: each term is visited with its coordinates as
 * a function of the kernel's, and they become strides at the loads. */
#include <string.h>

#include "fuse/cutter.h"

/* Long chains are cut at multiples of this depth, where they are narrow. Cutting only where a kernel fills
 * up would strand a term at each level of the way down, each in a kernel that computes the chain again. */
enum { BAND = 64 };

/* How large a kernel may be, and how large it may grow by work that another kernel could do instead. */
typedef struct {
    int nodes, tensors, optional_nodes, optional_tensors;
} room;

static const room usual_room = { TW_MAX_NODES, TW_MAX_TENSORS, TW_MAX_NODES / 2,
                                 TW_MAX_TENSORS - TW_MAX_PRODUCTS };
/* A solver of reductions needs the rest, for the values that pass between its stages. */
static const room room_with_reductions = { TW_MAX_NODES * 3 / 4, TW_MAX_TENSORS / 2, TW_MAX_NODES / 4,
                                           TW_MAX_TENSORS / 3 };

typedef struct {
    const tw_term *term;
    tw_view view;
    int node;
} visit;

typedef struct {
    tw_cutter *cutter;
    const tw_draft *draft;
    int draft_index;
    room room;
    tw_problem problem;
    tw_tensor_info *tensors;
    tw_node *nodes;
    int visit_count;
    visit *visits;
    int band;                     /* of the term being stored */
    int owed_nodes, owed_tensors; /* promised to terms whose visit has begun or is still to come */
} lowering;

static tw_status add_node(lowering *l, tw_node node, int *index) {
    TW_TRY(TW_GROW(l->cutter->arena, l->nodes, l->problem.node_count));
    *index = l->problem.node_count++;
    l->nodes[*index] = node;
    return TW_OK;
}

static tw_status add_tensor(lowering *l, tw_tensor_info tensor, int *index) {
    TW_TRY(TW_GROW(l->cutter->arena, l->tensors, l->problem.tensor_count));
    *index = l->problem.tensor_count++;
    l->tensors[*index] = tensor;
    return TW_OK;
}

/* `view` gives the coordinates of what is at `place`, from the kernel's. */
static tw_status add_memory(lowering *l, tw_place place, const tw_view *view, int *index) {
    const tw_job *job = l->cutter->job;
    const int inputs = job->bound->graph->input_count;
    const tw_buffer *buffer = &l->cutter->cut->buffers[place.buffer];
    const tw_layout layout = tw_layout_view(&place.layout, view);
    uintptr_t address = (uintptr_t)(layout.offset * tw_type_size(place.type));
    if (buffer->role == TW_CALLERS)
        address += (uintptr_t)(place.buffer < inputs ? job->bound->inputs[place.buffer].data
                                                     : job->outputs[place.buffer - inputs].data);
    address |= (uintptr_t)job->alignment;
    const bool is_constant =
        place.buffer < inputs ? job->bound->constant_mask >> place.buffer & 1 : buffer->role == TW_KEPT;
    tw_tensor_info tensor = { is_constant ? TW_CONSTANT : TW_VARIABLE, place.type, place.buffer,
                              .alignment = (int)(address & -address), .offset = layout.offset };
    memcpy(tensor.strides, layout.strides, sizeof tensor.strides);
    return add_tensor(l, tensor, index);
}

static const tw_window *window_of(const lowering *l) {
    return l->draft->product_count ? l->draft->products[0]->window : NULL;
}

static const tw_term *offsets_of(const lowering *l) {
    return l->draft->product_count ? tw_offsets_of(l->draft->products[0]) : NULL;
}

/* `side` is 0 for a, whose last axis is the depth, and 1 for b, whose last but one is. A convolution's have
 * the images or the output channels first, and then the channels that are summed. */
static tw_status add_matrix(lowering *l, const tw_term *matrix, int side, int *tensor,
                            int64_t *depth_stride) {
    const tw_shape *shape = &matrix->shape;
    tw_view view = { 0 };
    tw_place place;
    TW_TRY(tw_place_of(l->cutter, matrix, &place));
    if (shape->rank > 0 && window_of(l)) {
        view.at[0] = tw_along(side, shape->sizes[0], 1, 0);
        *depth_stride = place.layout.strides[1];
    } else if (shape->rank > 0 && side == 1 && offsets_of(l)) {
        view.at[0] = tw_along(TW_GROUP_AXIS, shape->sizes[0], 1, 0);
        view.at[2] = tw_along(1, shape->sizes[2], 1, 0);
        *depth_stride = place.layout.strides[1];
    } else if (shape->rank > 0) {
        view = tw_view_broadcast(shape, l->problem.rank);
        view.at[shape->rank - 1 - side] = (tw_coordinate){ 0 };
        *depth_stride = place.layout.strides[shape->rank - 1 - side];
    }
    return add_memory(l, place, &view, tensor);
}

static tw_status add_blockwise(lowering *l, const tw_term *values, tw_block_shape block, int side,
                               tw_blockwise *blockwise) {
    *blockwise = (tw_blockwise){ TW_NONE, .lines = block.lines,
                                 .terms = window_of(l) ? l->problem.depth : block.terms };
    if (!tw_is_inline_literal(values))
        return add_matrix(l, values, side, &blockwise->tensor, &blockwise->depth_stride);
    blockwise->literal = values->value.real;
    return TW_OK;
}

static const tw_term *stored_part(const tw_term *operand) {
    return operand->coding ? operand->args[TW_STORED_ARG] : operand;
}

static tw_status add_operand(lowering *l, const tw_term *matrix, int side, tw_operand *operand) {
    const tw_coding *coding = matrix->coding;
    *operand = (tw_operand){ .fetch = side == 1 && offsets_of(l) ? TW_GROUPED : TW_STRIDED };
    TW_TRY(add_matrix(l, stored_part(matrix), side, &operand->tensor, &operand->depth_stride));
    if (!coding)
        return TW_OK;
    operand->type = matrix->type;
    operand->nibbles = (tw_nibbles){ (int)coding->nibble_axis, coding->are_signed };
    operand->decode = matrix->arg_count > TW_SCALE_ARG ? TW_DEQUANTISED : TW_UNPACKED;
    if (operand->decode == TW_UNPACKED) {
        operand->zero = operand->scale = (tw_blockwise){ TW_NONE, .lines = 1, .terms = l->problem.depth };
        operand->scale.literal = 1;
        return TW_OK;
    }
    TW_TRY(add_blockwise(l, matrix->args[TW_SCALE_ARG], coding->scale, side, &operand->scale));
    return add_blockwise(l, matrix->args[TW_ZERO_ARG], coding->zero, side, &operand->zero);
}

static tw_status add_window(lowering *l) {
    tw_window *window = &l->problem.window;
    tw_place input, filter;
    TW_TRY(tw_place_of(l->cutter, l->draft->operands[0][0], &input));
    TW_TRY(tw_place_of(l->cutter, stored_part(l->draft->operands[0][1]), &filter));
    *window = *window_of(l);
    for (int back = 1; back <= window->rank; back++) {
        window->axes[TW_WINDOW_AXES - back].input_stride = input.layout.strides[l->problem.rank - back];
        window->axes[TW_WINDOW_AXES - back].filter_stride = filter.layout.strides[l->problem.rank - back];
    }
    l->problem.depth = tw_window_depth(window);
    return TW_OK;
}

static tw_status add_offsets(lowering *l) {
    const int64_t groups = l->problem.extents[TW_GROUP_AXIS] = offsets_of(l)->shape.sizes[0];
    const tw_view view = { { tw_along(TW_GROUP_AXIS, groups, 1, 0) } };
    tw_place place;
    TW_TRY(tw_place_of(l->cutter, offsets_of(l), &place));
    return add_memory(l, place, &view, &l->problem.offsets);
}

/* A second product differs from the first in one operand. */
static tw_status add_products(lowering *l) {
    const tw_term *const *first = l->draft->operands[0], *const *second = l->draft->operands[1];
    tw_product *products = l->problem.products;
    if (l->draft->product_count == 0)
        return TW_OK;
    if (window_of(l))
        TW_TRY(add_window(l));
    else
        l->problem.depth = first[0]->shape.sizes[first[0]->shape.rank - 1];
    if (offsets_of(l))
        TW_TRY(add_offsets(l));
    TW_TRY(add_operand(l, first[0], 0, &products[0].a));
    TW_TRY(add_operand(l, first[1], 1, &products[0].b));
    if (l->draft->product_count == 1)
        return TW_OK;
    products[1] = products[0];
    const int side = second[0] == first[0];
    return add_operand(l, second[side], side, side ? &products[1].b : &products[1].a);
}

static tw_status emit_number(lowering *l, const tw_term *term, int *node) {
    const tw_type type = tw_wide(term->type);
    if (tw_is_inline_literal(term))
        return add_node(l, (tw_node){ TW_OP_LITERAL, type, .literal = term->value }, node);
    tw_tensor_info tensor = { TW_BY_VALUE, type };
    tw_node load = { TW_OP_LOAD, type };
    TW_TRY(tw_buffer_of_number(l->cutter, term, &tensor.buffer));
    TW_TRY(add_tensor(l, tensor, &load.index));
    return add_node(l, load, node);
}

static tw_status emit_load(lowering *l, const tw_term *term, const tw_view *view, int *node) {
    tw_place place;
    TW_TRY(tw_place_of(l->cutter, term, &place));
    tw_node load = { TW_OP_LOAD, place.type };
    TW_TRY(add_memory(l, place, view, &load.index));
    return add_node(l, load, node);
}

/* The term's first axes are those of the indices, and the rest are the table's after its first. */
static tw_status emit_lookup(lowering *l, const tw_term *term, const tw_view *view, int *node) {
    const tw_term *table = term->args[TW_TABLE_ARG], *indices = term->args[TW_INDICES_ARG];
    tw_view of_table = { 0 }, of_indices = { 0 };
    for (int axis = 0; axis < term->shape.rank; axis++) {
        const int64_t in_entry = axis - indices->shape.rank;
        *(in_entry < 0 ? &of_indices.at[axis] : &of_table.at[in_entry + 1]) = view->at[axis];
    }
    tw_place place;
    tw_table entries = { .entries = table->shape.sizes[0] };
    TW_TRY(tw_place_of(l->cutter, indices, &place));
    TW_TRY(add_memory(l, place, &of_indices, &entries.indices));
    TW_TRY(tw_place_of(l->cutter, table, &place));
    entries.entry_stride = place.layout.strides[0];
    tw_node lookup = { TW_OP_LOOKUP, place.type };
    TW_TRY(add_memory(l, place, &of_table, &lookup.index));
    l->tensors[lookup.index].is_table = l->problem.has_lookups = true;
    l->tensors[lookup.index].table = entries;
    return add_node(l, lookup, node);
}

/* Of the kernels with products, only the CPU's for `@` alone can. */
static bool can_look_up(const lowering *l) {
    return l->draft->product_count == 0 ||
           (l->cutter->job->kind == TW_CPU && !window_of(l) && !offsets_of(l) && !l->draft->reduction_count);
}

static bool is_computed_here(const lowering *l, const tw_term *term) {
    const int anchor = l->cutter->notes[term->id].anchor;
    if (anchor != TW_NONE)
        return anchor == l->draft_index;
    if (term->op == TW_OP_LOOKUP ? !can_look_up(l) : !tw_is_elementwise(term->op))
        return false;
    const int depth = l->cutter->notes[term->id].depth;
    if (depth >= BAND / 2 && depth / BAND < l->band)
        return false;
    /* Work on constants is done once, but a converted copy of one would save nothing. */
    const bool converts_input = term->op == TW_OP_CAST && term->args[0]->op == TW_OP_LOAD;
    if (term->is_constant && !l->draft->once && !converts_input)
        return false;
    return l->problem.node_count + l->owed_nodes + TW_MAX_ARITY <= l->room.optional_nodes &&
           l->problem.tensor_count + l->owed_tensors + TW_MAX_ARITY <= l->room.optional_tensors;
}

static void owe(lowering *l, const tw_term *term, int sign) {
    l->owed_nodes += sign;
    l->owed_tensors += tw_is_inline_literal(term) ? 0 : sign;
}

static tw_status emit(lowering *l, const tw_term *term, const tw_view *view, int *node);

static tw_status emit_computed(lowering *l, const tw_term *term, const tw_view *view, int *node) {
    tw_node computed = { term->op, term->type };
    if (term->op == TW_OP_PRODUCT) {
        computed.index = term != l->draft->products[0];
        return add_node(l, computed, node);
    }
    if (term->op == TW_OP_LOOKUP)
        return emit_lookup(l, term, view, node);
    const tw_view identity = tw_view_identity(l->draft->shape);
    view = tw_is_reduction(term->op) ? &identity : view;
    l->owed_nodes++;
    for (int i = 0; i < term->arg_count; i++)
        owe(l, term->args[i], +1);
    for (int i = 0; i < term->arg_count; i++) {
        owe(l, term->args[i], -1);
        TW_TRY(emit(l, term->args[i], view, &computed.args[i]));
    }
    l->owed_nodes--;
    return add_node(l, computed, node);
}

static tw_status emit(lowering *l, const tw_term *term, const tw_view *view, int *node) {
    if (term->op == TW_OP_VIEW) {
        const tw_view whole = tw_view_compose(term->view, view);
        return emit(l, term->args[0], &whole, node);
    }
    for (int i = 0; i < l->visit_count; i++)
        if (l->visits[i].term == term && (term->is_number || tw_view_equal(&l->visits[i].view, view))) {
            *node = l->visits[i].node;
            return TW_OK;
        }
    if (term->is_number)
        TW_TRY(emit_number(l, term, node));
    else if (is_computed_here(l, term))
        TW_TRY(emit_computed(l, term, view, node));
    else
        TW_TRY(emit_load(l, term, view, node));
    TW_TRY(TW_GROW(l->cutter->arena, l->visits, l->visit_count));
    l->visits[l->visit_count++] = (visit){ term, *view, *node };
    return TW_OK;
}

static tw_status add_epilogue(lowering *l) {
    const tw_draft *draft = l->draft;
    const tw_view identity = tw_view_identity(draft->shape);
    tw_node *stores;
    TW_TRY(TW_NEW(l->cutter->arena, stores, draft->store_count));
    l->owed_nodes = l->owed_tensors = 2 * draft->store_count;
    for (int i = 0; i < draft->store_count; i++) {
        const tw_store_order *order = &draft->stores[i];
        const tw_note *note = &l->cutter->notes[order->term->id];
        const tw_view *view = note->anchor == l->draft_index ? &note->view : &identity;
        const tw_term *term = order->term;
        if (term->op == TW_OP_CAST && term->type == order->place.type && tw_is_anchor(draft))
            term = term->args[0]; /* the store rounds it */
        stores[i] = (tw_node){ TW_OP_STORE, order->place.type };
        l->owed_tensors -= 2;
        l->band = l->cutter->notes[term->id].depth / BAND;
        TW_TRY(add_memory(l, order->place, view, &stores[i].index));
        TW_TRY(emit(l, term, view, &stores[i].args[0]));
    }
    for (int i = 0; i < draft->store_count; i++)
        TW_TRY(add_node(l, stores[i], &(int){ 0 }));
    return TW_OK;
}

tw_status tw_lower(tw_cutter *c, int draft, const tw_problem **problem) {
    lowering l = { .cutter = c, .draft = c->drafts[draft], .draft_index = draft };
    l.problem = (tw_problem){ (int)l.draft->shape->rank, .product_count = l.draft->product_count,
                              .reduced_axes = l.draft->reduced_axes, .math = c->job->math,
                              .invariant = c->job->invariant };
    l.room = l.draft->reduction_count ? room_with_reductions : usual_room;
    memcpy(l.problem.extents, l.draft->shape->sizes, sizeof l.problem.extents);
    TW_TRY(add_products(&l));
    TW_TRY(add_epilogue(&l));
    *problem = NULL;
    if (l.problem.tensor_count > l.room.tensors || l.problem.node_count > l.room.nodes)
        return TW_OK;
    l.problem.tensors = l.tensors;
    l.problem.nodes = l.nodes;
    if (!window_of(&l))
        tw_simplify_axes(&l.problem, l.tensors);
    else if (!tw_fold_window(&l.problem, l.tensors, l.draft->shape))
        return TW_OK;
    *problem = tw_arena_copy(c->arena, &l.problem, sizeof l.problem);
    return *problem ? TW_OK : TW_OUT_OF_MEMORY();
}
