/* A problem's sizes and strides, which kernels read from a small buffer: a new shape compiles nothing. The
 * host's C includes this file too, so the two cannot disagree. */
#pragma once

#ifdef __OPENCL_C_VERSION__
typedef long tw_long;
#else
typedef int64_t tw_long;
#endif

enum { TW_LAYOUT_TENSORS = 48, TW_LAYOUT_BATCH_AXES = 6, TW_LAYOUT_WINDOW_AXES = 3 };

/* Batch axes are listed from the innermost outwards. */
typedef struct {
    tw_long row_stride, column_stride;
    tw_long entries, entry_stride; /* of a table */
    tw_long batch_strides[TW_LAYOUT_BATCH_AXES];
} tw_tensor_layout;

/* As tw_window_axis. */
typedef struct {
    tw_long input, output, taps, stride, dilation, padding, input_stride, filter_stride;
} tw_window_layout;

typedef struct {
    tw_long rows, columns, batches, batch_rank, batch_extents[TW_LAYOUT_BATCH_AXES];
    tw_long reduced_batches, reduced_length;
    tw_long share; /* the elements that a work-group takes, where it has no tile */
    tw_long depth, a_depth_stride, b_depth_strides[2];
    tw_long channels, image_stride;
    tw_window_layout window[TW_LAYOUT_WINDOW_AXES];
    tw_tensor_layout tensors[TW_LAYOUT_TENSORS];
} tw_problem_layout;
