#include "backends/cpu/convert.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/loop.h"

enum { CHUNK_ROWS = 16, CHUNK_COLUMNS = 64, MOST_STAGES = 3 };

/* The loops that lead from one type to another, and the type after each. */
typedef struct {
    int count;
    tw_loop *loops[MOST_STAGES];
    tw_type types[MOST_STAGES];
} route;

static void add_stage(route *r, tw_loop *loop, tw_type type) {
    r->loops[r->count] = loop;
    r->types[r->count] = type;
    r->count += loop != NULL;
}

static route find_route(const tw_loops *loops, tw_type from, tw_type to) {
    route r = { 0 };
    if (to == TW_I16) {
        add_stage(&r, from == TW_I8 ? loops->i8_to_i16 : loops->u8_to_i16, to);
    } else if (to == TW_F32 && tw_is_int8(from)) {
        add_stage(&r, from == TW_I8 ? loops->i8_to_f32 : loops->u8_to_f32, to);
    } else {
        add_stage(&r, loops->widen[from], tw_wide(from));
        add_stage(&r, tw_cast_loop(loops, tw_wide(from), to), tw_wide(to));
        add_stage(&r, loops->narrow[to], to);
    }
    return r;
}

tw_elements tw_dense_elements(void *data, tw_type type, int64_t rows, int64_t columns, bool runs_down) {
    const int64_t size = tw_element_size(type);
    return (tw_elements){ { data, runs_down ? size : columns * size, runs_down ? rows * size : size }, type };
}

static void copy(const tw_loops *loops, tw_block from, tw_elements to, int64_t rows, int64_t columns) {
    tw_loop *loop = tw_copy_loop(loops, to.type == TW_I16 ? TW_F16 : to.type);
    if (tw_runs_down(to.block))
        loop(&(tw_pass){ columns, rows, tw_transposed(to.block), { tw_transposed(from) } });
    else
        loop(&(tw_pass){ rows, columns, to.block, { from } });
}

static bool has_dense_rows(tw_elements e) { return e.block.column_stride == tw_element_size(e.type); }

/* Only elements that are side by side can be converted, so others pass through small buffers. */
static void convert_chunk(const tw_loops *loops, const route *r, tw_elements from, tw_elements to,
                          int64_t rows, int64_t columns) {
    int64_t buffers[2][CHUNK_ROWS * CHUNK_COLUMNS];
    if (!has_dense_rows(from)) {
        const tw_elements gathered = tw_dense_elements(buffers[1], from.type, rows, columns, false);
        copy(loops, from.block, gathered, rows, columns);
        from = gathered;
    }
    for (int i = 0; i < r->count; i++) {
        const tw_elements next = i == r->count - 1 && has_dense_rows(to)
                                     ? to
                                     : tw_dense_elements(buffers[i % 2], r->types[i], rows, columns, false);
        r->loops[i](&(tw_pass){ rows, columns, next.block, { from.block }, from.type, next.type });
        from = next;
    }
    if (!has_dense_rows(to))
        copy(loops, from.block, to, rows, columns);
}

static void convert_rows(const tw_loops *loops, tw_elements from, tw_elements to, int64_t rows,
                         int64_t columns) {
    const route r = find_route(loops, from.type, to.type);
    if (r.count == 1 && has_dense_rows(from) && has_dense_rows(to)) {
        r.loops[0](&(tw_pass){ rows, columns, to.block, { from.block }, from.type, to.type });
        return;
    }
    for (int64_t i = 0; i < rows; i += CHUNK_ROWS)
        for (int64_t j = 0; j < columns; j += CHUNK_COLUMNS)
            convert_chunk(loops, &r, tw_elements_from(from, i, j), tw_elements_from(to, i, j),
                          tw_min(CHUNK_ROWS, rows - i), tw_min(CHUNK_COLUMNS, columns - j));
}

void tw_convert(const tw_loops *loops, tw_elements from, tw_elements to, int64_t rows, int64_t columns) {
    if (from.type == to.type || (tw_is_int8(from.type) && tw_is_int8(to.type)))
        copy(loops, from.block, to, rows, columns);
    else if (tw_runs_down(from.block))
        convert_rows(loops, (tw_elements){ tw_transposed(from.block), from.type },
                     (tw_elements){ tw_transposed(to.block), to.type }, columns, rows);
    else
        convert_rows(loops, from, to, rows, columns);
}
