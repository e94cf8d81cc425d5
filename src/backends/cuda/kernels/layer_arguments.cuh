/* The own parameters of cuda.direct and cuda.stem. The host's C includes this file too. */
#pragma once
#include "arguments.cuh"

/* As tw_window_axis. */
typedef struct {
    long long input, output, taps, stride, dilation, padding, input_stride, filter_stride;
} tw_axis_argument;

typedef struct {
    tw_axis_argument z, y, x;
    long long channels, input_channel_stride, filter_channel_stride;
    tw_divisor_argument filters; /* of one group */

    /* The digits of a thread's number, from the lowest. What is left of it is the image. */
    tw_divisor_argument inner_strips, tiles_x, tiles_y, planes, outer_strips;
    long long threads;
} tw_direct_argument;

typedef struct {
    tw_axis_argument y, x;
    int input_channel_stride, filter_channel_stride;
    tw_divisor_argument down, across; /* an image's rectangles */
    unsigned rectangles, blocks_per_band;
} tw_stem_argument;
