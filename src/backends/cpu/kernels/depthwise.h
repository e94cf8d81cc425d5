/* A depthwise convolution's register tile: a few pixels of a line, with the lanes across channels. Each sum
 * has one accumulator and takes its taps in order, so no choice of blocks or threads changes a bit of it. */
#pragma once
#include "backends/cpu/kernels/multiply.h"

enum { STENCIL_PIXELS = 4, STENCIL_VECTORS = BUSY_ACCUMULATORS / STENCIL_PIXELS };

/* The first pixel and channel of a tile, and the lanes that it reads of each vector. */
typedef struct {
    int64_t pixel, channel;
    int lanes;
} tile_place;

/* Constants, wherever the loops are inlined. With one tap, they take a row of any length. */
typedef struct {
    int64_t taps, stride;
    bool mixes; /* the channels of a group */
} loop_shape;

/* GCC takes what `load` gives for integers, and passes those through the stack if they are used again. */
INLINE floats load_channels(const char *pixel, tile_place at, int64_t v) {
    typedef floats unaligned __attribute__((aligned(1), may_alias));
    const char *from = pixel + (at.channel + v * LANES) * (int64_t)sizeof(float);
    if (at.lanes < LANES)
        return load_first(from, at.lanes);
    return *(const unaligned *)from;
}

/* Neighbouring sums read the same inputs for different taps. With `taps` and `stride` constant, the compiler
 * loads each of those once. */
INLINE void add_taps(const tw_stencil *s, tile_shape shape, tile_place at, int64_t taps, int64_t stride,
                     const char **inputs, const char *filter, tile sums) {
    UNROLL
    for (int64_t v = 0; v < shape.vectors; v++) {
        UNROLL
        for (int64_t t = 0; t < taps; t++) {
            const floats weights = load_channels(filter + t * s->tap_stride, at, v);
            UNROLL
            for (int64_t i = 0; i < shape.rows; i++)
                sums[i][v] = multiply_add(load_channels(inputs[i * stride + t], at, v), weights, sums[i][v]);
        }
    }
}

/* In each lane, channel `j` of that lane's group. */
INLINE floats channel_of_group(floats x, int group, int j) {
    floats chosen;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        chosen[lane] = x[lane / group * group + j];
    return chosen;
}

INLINE void mix_tap(const tw_stencil *s, tile_shape shape, tile_place at, int group, int64_t stride,
                    const char **inputs, const char *filter, tile sums) {
    UNROLL
    for (int j = 0; j < group; j++, filter += s->tap_stride) {
        FOR_EACH_SUM(i, v) {
            const floats x = channel_of_group(load_channels(inputs[i * stride], at, v), group, j);
            sums[i][v] = multiply_add(x, load_channels(filter, at, v), sums[i][v]);
        }
    }
}

/* A group that fills a vector needs no shuffles. */
INLINE void broadcast_tap(const tw_stencil *s, tile_shape shape, tile_place at, int64_t stride,
                          const char **inputs, const char *filter, tile sums) {
    for (int64_t j = at.channel; j < at.channel + LANES; j++, filter += s->tap_stride) {
        FOR_EACH_SUM(i, v) {
            const floats x =
                broadcast(TW_FORM_F32, inputs[i * stride] + (j + v * LANES) * (int64_t)sizeof(float));
            sums[i][v] = multiply_add(x, load_channels(filter, at, v), sums[i][v]);
        }
    }
}

INLINE void mix_rows(const tw_stencil *s, tile_shape shape, tile_place at, int group, int64_t stride,
                     tile sums) {
    const char **inputs = s->inputs + at.pixel * stride, *filter = s->filter;
    for (int64_t row = s->rows; row > 0; row--, inputs += s->span)
        for (int64_t t = 0; t < s->taps; t++, filter += group * s->tap_stride)
            if (group == LANES)
                broadcast_tap(s, shape, at, stride, inputs + t, filter, sums);
            else
                mix_tap(s, shape, at, group, stride, inputs + t, filter, sums);
}

INLINE void mix_groups(const tw_stencil *s, tile_shape shape, tile_place at, int64_t stride, tile sums) {
    UNROLL
    for (int level = 1; 1 << level <= LANES; level++)
        if (s->group == 1 << level)
            mix_rows(s, shape, at, 1 << level, stride, sums);
}

/* Takes each row of the filter `taps` at a time. */
INLINE void add_rows(const tw_stencil *s, tile_shape shape, tile_place at, loop_shape loop, tile sums) {
    const int64_t taps = loop.taps, stride = loop.stride;
    const char **inputs = s->inputs + at.pixel * stride, *filter = s->filter;
    for (int64_t row = s->rows; row > 0; row--, inputs += s->span)
        for (int64_t t = 0; t < (taps > 1 ? taps : s->taps); t += taps, filter += taps * s->tap_stride)
            add_taps(s, shape, at, taps, stride, inputs + t, filter, sums);
}

/* A strip moves across the channels of many pixels at once, which is no pattern that the hardware foresees.
 */
INLINE void prefetch_inputs(const tw_stencil *s, tile_shape shape, tile_place at, int64_t stride) {
    for (int64_t row = s->first_new_row; row < s->rows; row++) {
        const char **inputs = s->inputs + row * s->span + at.pixel * stride;
        const uintptr_t ahead = (uintptr_t)(s->ahead + at.channel * (int64_t)sizeof(float));
        UNROLL
        for (int64_t i = 0; i < shape.rows * stride; i++)
            __builtin_prefetch((const void *)((uintptr_t)inputs[i] + ahead));
    }
}

INLINE tw_block from_place(tw_block block, tile_place at) {
    return (tw_block){ vector_at(block, at.pixel, 0) + at.channel * (int64_t)sizeof(float),
                       block.row_stride };
}

/* Where the branches share a tile's loads, GCC moves those ahead of them, and then spills the sums. */
INLINE void finish_apart(tile_shape shape, tile sums, tw_op op, tw_block with) {
    switch (op) {
    case TW_OP_ADD: finish_step(shape, sums, TW_OP_ADD, with); break;
    case TW_OP_MUL: finish_step(shape, sums, TW_OP_MUL, with); break;
    case TW_OP_MINIMUM: finish_step(shape, sums, TW_OP_MINIMUM, with); break;
    case TW_OP_MAXIMUM: finish_step(shape, sums, TW_OP_MAXIMUM, with); break;
    default: break;
    }
}

INLINE void convolve_tile(const tw_stencil *s, tile_shape shape, tile_place at, loop_shape loop) {
    tile sums;
    FOR_EACH_SUM(i, v) { sums[i][v] = splat(0); }
    if (loop.taps > 1 || loop.mixes)
        prefetch_inputs(s, shape, at, loop.stride);
    if (loop.mixes)
        mix_groups(s, shape, at, loop.stride, sums);
    else
        add_rows(s, shape, at, loop, sums);
    if (s->gives_integers && !s->finish.converts) {
        FOR_EACH_SUM(i, v) { sums[i][v] = (floats) __builtin_convertvector(sums[i][v], ints); }
    }
    for (int step = 0; step < s->finish.step_count; step++)
        finish_apart(shape, sums, s->finish.ops[step], from_place(s->finish.operands[step], at));
    const tw_block out = from_place(s->finish.out, at);
    FOR_EACH_SUM(i, v) { store(vector_at(out, i, v), sums[i][v]); }
}

/* Some channels of a few pixels, in tiles of this shape. Only a tile of one vector may be cut short. */
INLINE void convolve_strip(const tw_stencil *s, tile_shape shape, tile_place at, int64_t end,
                           loop_shape loop) {
    for (; at.channel < end; at.channel += (int64_t)shape.vectors * LANES) {
        at.lanes = shape.vectors > 1 ? LANES : (int)tw_min(LANES, end - at.channel);
        convolve_tile(s, shape, at, loop);
    }
}

/* Channels `first` to `end` of every pixel. */
INLINE void convolve_run(const tw_stencil *s, int vectors, int64_t first, int64_t end, loop_shape loop) {
    const loop_shape plainest = { 1, loop.stride, loop.mixes };
    tile_place at = { 0, first };
    for (; at.pixel + STENCIL_PIXELS <= s->pixels; at.pixel += STENCIL_PIXELS)
        convolve_strip(s, (tile_shape){ TW_FORM_F32, STENCIL_PIXELS, vectors }, at, end, loop);
    switch (s->pixels - at.pixel) {
    case 3: convolve_strip(s, (tile_shape){ TW_FORM_F32, 3, vectors }, at, end, loop); break;
    case 2: convolve_strip(s, (tile_shape){ TW_FORM_F32, 2, vectors }, at, end, loop); break;
    case 1: convolve_strip(s, (tile_shape){ TW_FORM_F32, 1, vectors }, at, end, plainest); break;
    default: break;
    }
}

/* The taps and strides that have a loop of their own. */
#define STENCILS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE_STENCIL(taps, stride)                                            \
    static void stencil_##taps##_##stride(const tw_stencil *s, int64_t end) {   \
        convolve_run(s, STENCIL_VECTORS, 0, end, (loop_shape){ taps, stride }); \
    }
#define LIST_STENCIL(taps, stride) { taps, stride, stencil_##taps##_##stride },

STENCILS(DEFINE_STENCIL)

static void convolve_whole_tiles(const tw_stencil *s, int64_t end) {
    static const struct {
        int64_t taps, stride;
        void (*loop)(const tw_stencil *, int64_t end);
    } stencils[] = { STENCILS(LIST_STENCIL) };
    for (size_t i = 0; i < sizeof stencils / sizeof *stencils; i++)
        if (s->taps == stencils[i].taps && s->stride == stencils[i].stride) {
            stencils[i].loop(s, end);
            return;
        }
    convolve_run(s, STENCIL_VECTORS, 0, end, (loop_shape){ 1, s->stride });
}

static void convolve_groups(const tw_stencil *s, int64_t whole) {
    const loop_shape loop = { 1, s->stride, .mixes = true };
    convolve_run(s, STENCIL_VECTORS, 0, whole, loop);
    if (whole < s->channels)
        convolve_run(s, 1, whole, s->channels, loop);
}

static void depthwise(const tw_stencil *s) {
    const int64_t whole = s->channels - s->channels % ((int64_t)STENCIL_VECTORS * LANES);
    if (s->group > 1) {
        convolve_groups(s, whole);
        return;
    }
    convolve_whole_tiles(s, whole);
    if (whole < s->channels)
        convolve_run(s, 1, whole, s->channels, (loop_shape){ 1, s->stride });
}
