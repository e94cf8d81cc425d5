#include "backends/cpu/source.h"

enum { SHORT_SIDE = 16, LONG_SIDE = 64, CHUNK = SHORT_SIDE * LONG_SIDE };

static tw_elements elements_of(const tw_problem *p, int tensor, int64_t depth_stride, int line_axis,
                               const tw_value *buffers, int64_t batch) {
    const tw_tensor_info *t = &p->tensors[tensor];
    const int64_t size = tw_type_size(t->type);
    char *data = tw_address(t, buffers) + (batch ? tw_batch_offset(p, tensor, batch) * size : 0);
    return (tw_elements){ { data, t->strides[line_axis] * size, depth_stride * size }, t->type };
}

static void open_blocks(tw_blocks *blocks, const tw_problem *p, const tw_blockwise *wise, int line_axis,
                        const tw_value *buffers, int64_t batch) {
    const tw_tensor_info *t = wise->tensor < 0 ? NULL : &p->tensors[wise->tensor];
    if (t && t->role != TW_BY_VALUE) {
        *blocks = (tw_blocks){ elements_of(p, wise->tensor, wise->depth_stride, line_axis, buffers, batch),
                               wise->lines, wise->terms };
        return;
    }
    const double number = t ? tw_cast(buffers[t->buffer], t->type, TW_F32).real : wise->literal;
    *blocks = (tw_blocks){ { { (char *)&blocks->number }, TW_F32 }, 1, 1, (float)number };
}

tw_run_shape tw_filter_run(const tw_problem *p, const tw_operand *b) {
    if (p->window.rank == 0)
        return (tw_run_shape){ p->depth, b->depth_stride };
    tw_run_shape run = { p->window.channels, b->depth_stride };
    for (const tw_window_axis *at = p->window.axes + TW_WINDOW_AXES; at-- > p->window.axes;) {
        if (run.terms == 1)
            run.stride = at->filter_stride;
        else if (at->taps > 1 && at->filter_stride != run.terms * run.stride)
            break;
        run.terms *= at->taps;
    }
    return run;
}

int64_t tw_inner_taps(const tw_problem *p, const tw_operand *b) {
    if (p->window.rank == 0 || p->window.channels < 2 || !tw_is_plain(b))
        return 0;
    int64_t taps = 1;
    for (const tw_window_axis *at = p->window.axes + TW_WINDOW_AXES; at-- > p->window.axes; taps *= at->taps)
        if (at->taps > 1 && at->filter_stride != taps)
            return 0;
    return taps > 1 && b->depth_stride == taps ? taps : 0;
}

void tw_open_source(tw_source *source, const tw_problem *p, const tw_operand *operand, int line_axis,
                    const tw_value *buffers, int64_t batch) {
    source->operand = operand;
    const tw_run_shape run = line_axis == p->rank - 1 ? tw_filter_run(p, operand)
                                                      : (tw_run_shape){ p->depth, operand->depth_stride };
    source->stored = elements_of(p, operand->tensor, run.stride, line_axis, buffers, batch);
    source->window = run.terms < p->depth ? &p->window : NULL;
    source->run_terms = run.terms;
    source->inner_taps = source->window ? tw_inner_taps(p, operand) : 0;
    if (operand->decode == TW_DEQUANTISED) {
        open_blocks(&source->scale, p, &operand->scale, line_axis, buffers, batch);
        open_blocks(&source->zero, p, &operand->zero, line_axis, buffers, batch);
    }
}

bool tw_is_dense_along_lines(const tw_source *source) {
    const tw_operand *operand = source->operand;
    return tw_has_nibbles(operand) ? operand->nibbles.axis == TW_ALONG_LINES
                                   : tw_runs_down(source->stored.block);
}

/* Scales and zeros */

/* As far as one stride serves: to the end of the block, or of the range if every element is a block. */
static tw_range run_from(int64_t first, int64_t block, tw_range whole) {
    return tw_run_from(first, block == 1 ? tw_end_of(whole) : block, tw_end_of(whole));
}

/* Converts the distinct elements, and then repeats them. */
static void read_run(const tw_loops *loops, const tw_blocks *blocks, tw_region run, tw_block to) {
    const tw_elements from =
        tw_elements_from(blocks->elements, run.lines.first / blocks->lines, run.terms.first / blocks->terms);
    const bool by_line = blocks->lines == 1 && from.block.row_stride,
               by_term = blocks->terms == 1 && from.block.column_stride;
    const tw_block distinct = { from.block.data, by_line * from.block.row_stride,
                                by_term * from.block.column_stride };
    const tw_block repeated = { to.data, by_line * to.row_stride, by_term * to.column_stride };
    tw_convert(loops, (tw_elements){ distinct, from.type }, (tw_elements){ to, TW_F32 },
               by_line ? run.lines.count : 1, by_term ? run.terms.count : 1);
    if (!by_line || !by_term)
        tw_convert(loops, (tw_elements){ repeated, TW_F32 }, (tw_elements){ to, TW_F32 }, run.lines.count,
                   run.terms.count);
}

void tw_read_blocks(const tw_loops *loops, const tw_blocks *blocks, tw_region region, tw_block to) {
    tw_region run;
    for (int64_t i = 0; i < region.lines.count; i += run.lines.count) {
        run.lines = run_from(region.lines.first + i, blocks->lines, region.lines);
        for (int64_t k = 0; k < region.terms.count; k += run.terms.count) {
            run.terms = run_from(region.terms.first + k, blocks->terms, region.terms);
            read_run(loops, blocks, run, tw_block_from(to, i, k));
        }
    }
}

/* Elements */

/* Whole elements are split, so a row of bytes may begin and end outside the chunk. */
static tw_elements split_nibbles(const tw_loops *loops, const tw_source *source, tw_region chunk,
                                 char bytes[2 * CHUNK]) {
    const bool along_lines = tw_is_dense_along_lines(source);
    const tw_range along = along_lines ? chunk.lines : chunk.terms,
                   across = along_lines ? chunk.terms : chunk.lines;
    const tw_type type = source->stored.type;
    const int64_t size = tw_type_size(type), first = along.first / (2 * size);
    const int64_t count = tw_ceil_div(tw_end_of(along), 2 * size) - first;
    tw_block packed = along_lines ? tw_transposed(source->stored.block) : source->stored.block;
    packed = tw_block_from(packed, across.first, first);
    int32_t gathered[CHUNK / sizeof(int32_t)];
    if (packed.column_stride != size) {
        const tw_elements dense = tw_dense_elements(gathered, type, across.count, count, false);
        tw_convert(loops, (tw_elements){ packed, type }, dense, across.count, count);
        packed = dense.block;
    }
    tw_block split = { bytes, 2 * size * count, 1 };
    loops->split_nibbles[source->operand->nibbles.are_signed](
        &(tw_pass){ across.count, size * count, split, { packed } });
    split.data += along.first % (2 * size);
    return (tw_elements){ along_lines ? tw_transposed(split) : split, TW_I8 };
}

static void combine(tw_loop *loop, tw_elements values, tw_elements with, tw_region chunk) {
    loop(&(tw_pass){ 1, chunk.lines.count * chunk.terms.count, values.block, { values.block, with.block } });
}

static void read_chunk(const tw_loops *loops, const tw_source *source, tw_region chunk, tw_elements to) {
    const tw_operand *operand = source->operand;
    const int64_t lines = chunk.lines.count, terms = chunk.terms.count;
    char bytes[2 * CHUNK];
    float buffers[2][CHUNK];
    tw_elements from = tw_has_nibbles(operand)
                           ? split_nibbles(loops, source, chunk, bytes)
                           : tw_elements_from(source->stored, chunk.lines.first, chunk.terms.first);
    if (operand->decode == TW_DEQUANTISED && to.type == TW_F32) {
        const bool runs_down = tw_is_dense_along_lines(source);
        const tw_elements values = tw_dense_elements(buffers[0], TW_F32, lines, terms, runs_down);
        const tw_elements with = tw_dense_elements(buffers[1], TW_F32, lines, terms, runs_down);
        tw_convert(loops, from, values, lines, terms);
        if (tw_has_zero(operand)) {
            tw_read_blocks(loops, &source->zero, chunk, with.block);
            combine(loops->on_f32[TW_OP_SUB], values, with, chunk);
        }
        tw_read_blocks(loops, &source->scale, chunk, with.block);
        combine(loops->on_f32[TW_OP_MUL], values, with, chunk);
        from = values;
    }
    tw_convert(loops, from, to, lines, terms);
}

static void read_evenly(const tw_loops *loops, const tw_source *source, tw_region region, tw_elements to) {
    if (source->operand->decode == TW_AS_STORED) {
        tw_convert(loops, tw_elements_from(source->stored, region.lines.first, region.terms.first), to,
                   region.lines.count, region.terms.count);
        return;
    }
    const int64_t most_lines = tw_is_dense_along_lines(source) ? LONG_SIDE : SHORT_SIDE;
    TW_FOR_EACH_PART(lines, region.lines, most_lines) {
        TW_FOR_EACH_PART(terms, region.terms, CHUNK / most_lines) {
            read_chunk(
                loops, source, (tw_region){ lines, terms },
                tw_elements_from(to, lines.first - region.lines.first, terms.first - region.terms.first));
        }
    }
}

/* In elements, for the first term of a run. */
static int64_t offset_in_filter(const tw_window *window, int64_t term) {
    int64_t offset = 0, tap = term / window->channels;
    for (const tw_window_axis *at = window->axes + TW_WINDOW_AXES; at-- > window->axes; tap /= at->taps)
        offset += tap % at->taps * at->filter_stride;
    return offset;
}

void tw_read(const tw_loops *loops, const tw_source *source, tw_region region, tw_elements to) {
    if (!source->window) {
        read_evenly(loops, source, region, to);
        return;
    }
    tw_source one_run = *source;
    TW_FOR_EACH_RUN(terms, region.terms, source->run_terms) {
        const int64_t skipped = terms.first % source->run_terms;
        one_run.stored.block.data =
            source->stored.block.data +
            tw_type_size(source->stored.type) * offset_in_filter(source->window, terms.first - skipped);
        read_evenly(loops, &one_run, (tw_region){ region.lines, { skipped, terms.count } },
                    tw_elements_from(to, 0, terms.first - region.terms.first));
    }
}
