/* Brings a convolution within reach of a kernel that fetches each tap's channels in lines of so many bytes.
 * A line is aligned to its size, or to 16 bytes if it is longer. */
#pragma once
#include "solver/solver.h"

bool tw_can_prepare_windows(const tw_problem *problem, int line_bytes, tw_offers *offers);

/* Rewrites the problem so that its input is channels last and aligned, and its filter is a plain matrix with
 * each tap's channels padded to lines. Copies become children, where the tensors are not so already. */
void tw_prepare_windows(tw_candidate *candidate, int line_bytes, tw_offers *offers);

/* The images may be in the rows, or be a batch axis. */
int64_t tw_image_count(const tw_problem *problem);
int64_t tw_image_stride(const tw_problem *problem);

/* How far the last window's first tap is past the input's last pixel. */
static inline int64_t tw_upper_corner(const tw_window_axis *at) {
    return (at->output - 1) * at->stride - at->padding - (at->input - 1);
}
