/* Each work-item finishes elements alone, and sums any products straight from global memory, in the order of
 * k. A work-group takes a run of elements, in which neighbouring items take neighbours. */
#include "tensors.cl"

typedef struct {
    place at;
#if PRODUCTS
    SUM sums[PRODUCTS];
#endif
} element;

#define is_due(e, tensor) true
INLINE void epilogue(element *e);

#if PRODUCTS
#include "operands.cl"

INLINE void add_term(element *e, a_row row, term k) {
    const SUM a = read_a(&e->at, row, k);
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
        e->sums[p] = multiply_add(a, read_b(&e->at, p, e->at.column, k), e->sums[p]);
}

INLINE void multiply(element *e) {
    constant tw_problem_layout *layout = e->at.layout;
    const a_row row = locate_row(layout, e->at.row);
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
        e->sums[p] = 0;
#if IS_WINDOWED
    i64 taps[TW_LAYOUT_WINDOW_AXES];
    for (taps[0] = 0; taps[0] < layout->window[0].taps; taps[0]++)
        for (taps[1] = 0; taps[1] < layout->window[1].taps; taps[1]++)
            for (taps[2] = 0; taps[2] < layout->window[2].taps; taps[2]++)
                for (i64 channel = 0; channel < layout->channels; channel++)
                    add_term(e, row, term_of_tap(layout, taps, channel));
#else
    for (i64 k = 0; k < layout->depth; k++)
        add_term(e, row, locate_term(layout, k));
#endif
}
#else
INLINE void multiply(element *e) {}
#endif

KERNEL tw_plain(PARAMETERS) {
    const place first = FIRST_PLACE;
    const i64 start = (i64)get_group_id(0) * layout->share;
    const i64 end = min(start + layout->share, layout->batches * layout->rows * layout->columns);
    for (i64 index = start + this_item(); index < end;) {
        const i64 line = index / layout->columns, line_start = line * layout->columns;
        element e = { in_batch(&first, line / layout->rows) };
        e.at.row = line % layout->rows;
        for (; index < min(end, line_start + layout->columns); index += ITEMS) {
            e.at.column = index - line_start;
            multiply(&e);
            epilogue(&e);
        }
    }
}
