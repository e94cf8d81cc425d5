/* The loop nest of cpu.depthwise. It sees a problem with its groups as the columns, and with a group's output
 * channels as the last batch axis. Where groups have several channels, those are all columns instead. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/share.h"

enum { TW_DEPTH_AXIS, TW_HEIGHT_AXIS, TW_WIDTH_AXIS };

/* A task is a box of one image's outputs, which is finished a block of pixels at a time. */
typedef struct {
    int threads;
    int64_t channels, lines, width; /* of a box */
    int64_t pixels;                 /* of a block: whole lines of the image, or a part of one */
} tw_boxes;

/* A problem as the nest sees it. It points into itself. */
typedef struct {
    tw_problem problem;
    tw_tensor_info tensors[TW_MAX_TENSORS];
    tw_node nodes[TW_MAX_NODES];
} tw_stencil_view;

void tw_view_as_stencil(const tw_problem *p, tw_stencil_view *view);

/* These take a view's problem. */

/* Whether the input is copied a box at a time, because it is not f32 with its channels side by side. */
bool tw_is_staged(const tw_problem *p);
/* The most pixels of the input that a box reads. */
int64_t tw_pixels_read(const tw_problem *p, const tw_boxes *boxes);
tw_team tw_stencil_team(const tw_problem *p, const tw_boxes *boxes);
tw_status tw_stencil_bind(const tw_problem *p, const tw_isa *isa, const tw_boxes *boxes, tw_kernel **kernel);
