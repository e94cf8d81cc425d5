/* A child that copies images, or filters as if they were images, into dense channels-last pixels. */
#pragma once
#include "solver/solver.h"

typedef struct {
    tw_tensor_info tensor; /* its strides do not count */
    /* Each axis goes from `input` to `output` positions. Only the width has `padding`, and none has taps. */
    tw_window window;
    int64_t channel_stride, padded_channels;   /* of each group */
    int64_t images, outer_count, outer_stride; /* the images come in so many runs */
} tw_padding;

int64_t tw_padded_pixels(const tw_padding *padding);
/* Whether it has few enough elements for the kernel's 32-bit indices. */
bool tw_can_pad(const tw_padding *padding);
/* Adds the child, and gives its result, with no strides. */
tw_tensor_info tw_pad(tw_candidate *candidate, const tw_padding *padding, tw_offers *offers);
