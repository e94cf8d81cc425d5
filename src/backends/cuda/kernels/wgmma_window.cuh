/* A convolution's input as the producer walks it. TMA's im2col mode gathers one tap's channels for a run of
 * output pixels, and gives zeros in the padding. Axes are listed from the width outwards. */
#pragma once
#include "wgmma_block.cuh"

#if WINDOW_AXES
struct window_walk {
    const tw_window_argument &window;
    int origin[3] = {}, image; /* where the first pixel's first tap is */
    int offsets[3] = {}, first_channel, channel;

    __device__ window_walk(const block &b, corner tile, u32 pixel, u32 step) : window(b.schedule.window) {
        const u32 steps_per_tap = (u32)window.channels / BOX_K;
        u32 tap = step / steps_per_tap;
        first_channel = window.has_groups ? tile.inner_batch * window.channels : 0;
        channel = (step - tap * steps_per_tap) * BOX_K;
        UNROLLED_FOR (int axis = 0; axis < WINDOW_AXES; axis++) {
            origin[axis] = (int)(pixel % window.outputs[axis]) * window.strides[axis] - window.paddings[axis];
            offsets[axis] = tap % window.taps[axis] * window.dilations[axis];
            pixel /= window.outputs[axis];
            tap /= window.taps[axis];
        }
        image = pixel + (window.has_groups ? tile.outer_batch : tile.inner_batch);
    }

    __device__ void next() {
        bool carries = (channel += BOX_K) == window.channels;
        channel = carries ? 0 : channel;
        UNROLLED_FOR (int axis = 0; axis < WINDOW_AXES; axis++)
            if (carries) {
                offsets[axis] += window.dilations[axis];
                carries = offsets[axis] == window.taps[axis] * window.dilations[axis];
                offsets[axis] = carries ? 0 : offsets[axis];
            }
    }

    __device__ void load(void *to, const tw_tensor_map &map, barrier &landed) const {
        load_windows<WINDOW_AXES>(to, map, first_channel + channel, origin, image, offsets, landed);
    }
};
#else
struct window_walk {
    __device__ window_walk(const block &, corner, u32, u32) {}
    __device__ void next() {}
    __device__ void load(void *, const tw_tensor_map &, barrier &) const {}
};
#endif
