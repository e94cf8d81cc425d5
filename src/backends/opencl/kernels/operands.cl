/* The elements of a product's operands. A row of `a` and a term of the sum are each located once, and then an
 * element is the sum of two offsets: so a convolution's window costs no division for each element. */
#pragma once
#include "tensors.cl"

/* Integers are summed unsigned, so that they wrap. */
#if SUMS_FLOATS
#define multiply_add(a, b, sum) fma(a, b, sum)
#else
#define multiply_add(a, b, sum) ((a) * (b) + (sum))
#endif

#if IS_WINDOWED

/* `positions` are along the axes of the input. A row's and a term's add up. */
typedef struct {
    i64 offset, positions[TW_LAYOUT_WINDOW_AXES];
} a_row;

typedef struct {
    i64 in_a, in_b[1], positions[TW_LAYOUT_WINDOW_AXES];
} term;

INLINE a_row locate_row(constant tw_problem_layout *layout, i64 row) {
    a_row found = { 0 };
    UNROLLED_FOR (int axis = TW_LAYOUT_WINDOW_AXES - 1; axis >= 0; axis--) {
        constant tw_window_layout *along = &layout->window[axis];
        found.positions[axis] = row % along->output * along->stride - along->padding;
        found.offset += found.positions[axis] * along->input_stride;
        row /= along->output;
    }
    found.offset += row * layout->image_stride;
    return found;
}

INLINE term term_of_tap(constant tw_problem_layout *layout, const i64 *taps, i64 channel) {
    term found = { channel * layout->a_depth_stride, { channel * layout->b_depth_strides[0] } };
    UNROLLED_FOR (int axis = 0; axis < TW_LAYOUT_WINDOW_AXES; axis++) {
        constant tw_window_layout *along = &layout->window[axis];
        found.positions[axis] = taps[axis] * along->dilation;
        found.in_a += found.positions[axis] * along->input_stride;
        found.in_b[0] += taps[axis] * along->filter_stride;
    }
    return found;
}

INLINE term locate_term(constant tw_problem_layout *layout, i64 k) {
    i64 taps[TW_LAYOUT_WINDOW_AXES], tap = k / layout->channels;
    UNROLLED_FOR (int axis = TW_LAYOUT_WINDOW_AXES - 1; axis >= 0; axis--) {
        taps[axis] = tap % layout->window[axis].taps;
        tap /= layout->window[axis].taps;
    }
    return term_of_tap(layout, taps, k % layout->channels);
}

INLINE bool is_inside(constant tw_problem_layout *layout, a_row row, term k) {
    bool inside = true;
    UNROLLED_FOR (int axis = 0; axis < TW_LAYOUT_WINDOW_AXES; axis++)
        inside &= (ulong)(row.positions[axis] + k.positions[axis]) < (ulong)layout->window[axis].input;
    return inside;
}

#else

typedef struct {
    i64 offset;
} a_row;

typedef struct {
    i64 in_a, in_b[2];
} term;

INLINE a_row locate_row(constant tw_problem_layout *layout, i64 row) {
    return (a_row){ row * layout->tensors[A_TENSOR].row_stride };
}

INLINE term locate_term(constant tw_problem_layout *layout, i64 k) {
    return (term){ k * layout->a_depth_stride,
                   { k * layout->b_depth_strides[0], k * layout->b_depth_strides[1] } };
}

INLINE bool is_inside(constant tw_problem_layout *layout, a_row row, term k) { return true; }

#endif

INLINE SUM read_a(const place *at, a_row row, term k) {
    return is_inside(at->layout, row, k)
               ? JOIN(widen_, A_TYPE)(at->JOIN(tensor, A_TENSOR)[row.offset + k.in_a])
               : 0;
}

INLINE SUM read_b(const place *at, int product, i64 column, term k) {
    global B_TYPE *b = product ? at->JOIN(tensor, LAST_B_TENSOR) : at->JOIN(tensor, FIRST_B_TENSOR);
    const i64 stride = at->layout->tensors[product ? LAST_B_TENSOR : FIRST_B_TENSOR].column_stride;
    return JOIN(widen_, B_TYPE)(b[column * stride + k.in_b[product]]);
}
