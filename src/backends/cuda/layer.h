/* A convolution as a network's layer: by image, pixel and output channel, whatever its groups. */
#pragma once
#include "backends/cuda/kernels/layer_arguments.cuh"
#include "solver/solver.h"

enum { TW_IMAGES, TW_PIXELS, TW_CHANNELS, TW_LAYER_RANK };
enum { TW_Z, TW_Y, TW_X }; /* the window's axes */

/* `view` is the problem with those three axes. Its input has no stride along the pixels, and along the
 * channels it has that of a group. It points into the layer, so a layer cannot be copied. */
typedef struct {
    tw_problem view;
    tw_tensor_info tensors[TW_MAX_TENSORS];
    const tw_tensor_info *input, *filter;
    int64_t filters; /* of one group */
    int64_t channel_stride;
} tw_layer;

/* Objects unless the problem is a convolution of operands as they are stored. */
bool tw_require_convolution(const tw_problem *p, tw_offers *offers);
/* The input's, within a group or, if that has one channel, from one group to the next. */
int64_t tw_channel_stride(const tw_problem *p);
void tw_view_as_layer(const tw_problem *p, tw_layer *layer);

/* An axis of the window as the source has it. One that is not unrolled is all ones. */
typedef struct {
    int64_t taps, stride, dilation;
} tw_unrolled_axis;

/* The input's places from the first that a tile of results reads to the last. */
static inline int64_t tw_places_read(tw_unrolled_axis axis, int64_t tile) {
    return (tile - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
}

/* Defines TILE, TAPS, STRIDE and DILATION, each with the axis's name after it. */
void tw_render_axis(tw_text *source, char name, int64_t tile, tw_unrolled_axis axis);
/* Defines the numbers and types of INPUT and FILTER, and what kernels/layer_epilogue.cuh needs for tiles of
 * `width` output channels. */
void tw_render_layer(tw_text *source, const tw_layer *layer, int width, bool along_channels);
tw_axis_argument tw_axis_argument_of(const tw_window_axis *at);

/* The axes of an input, a filter or a result, in PyTorch's order. */
enum { TW_OUTER_AXIS, TW_CHANNEL_AXIS, TW_FIRST_SPATIAL_AXIS, TW_OPERAND_RANK = 2 + TW_WINDOW_AXES };
typedef struct {
    int64_t sizes[TW_OPERAND_RANK], strides[TW_OPERAND_RANK];
} tw_operand_layout;

tw_operand_layout tw_input_layout(const tw_layer *layer);
tw_operand_layout tw_filter_layout(const tw_layer *layer);
/* Of a tensor of the epilogue. */
tw_operand_layout tw_output_layout(const tw_layer *layer, int tensor);

/* An order lists the axes from the outermost in memory. Even an axis of one element gets a stride. */
tw_operand_layout tw_dense_layout(tw_operand_layout layout, const int *order);
bool tw_is_dense_in(tw_operand_layout layout, const int *order);
const int *tw_order_of_format(bool is_channels_last);

/* Rewrites the candidate to read a dense copy of its filter, which a child makes. */
void tw_copy_filter(tw_candidate *candidate, tw_type type, const int *order, tw_offers *offers);
