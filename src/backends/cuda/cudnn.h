/* cuda.cudnn: NVIDIA's convolutions. cudnn_propose.c says what it takes and estimates it, cudnn_plan.c
 * describes the convolution to the library, and cudnn.c runs it and then any epilogue, as a kernel of ours.
 */
#pragma once
#include "backends/cuda/layer.h"

/* The knobs. `choice` is a place in the list that the library's heuristic gives. */
enum { TW_CUDNN_CHOICE, TW_CUDNN_CHANNELS_LAST };
enum { TW_CUDNN_CHOICES = 8, TW_CUDNN_WORKSPACE_ALIGNMENT = 256 };

void tw_cudnn_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                      tw_offers *offers);

/* The library's result. It is the output, or else a candidate's last tensor, which the epilogue reads. */
int tw_cudnn_result(const tw_problem *p);

/* The library's tensors, which are all dense and in one format. */
enum { TW_CUDNN_X, TW_CUDNN_W, TW_CUDNN_Y, TW_CUDNN_TENSORS };

typedef struct tw_cudnn_plan tw_cudnn_plan;

tw_status tw_cudnn_make_plan(const tw_candidate *candidate, const tw_device *device, tw_cudnn_plan **plan);
tw_status tw_cudnn_execute(const tw_cudnn_plan *plan, void *const addresses[TW_CUDNN_TENSORS],
                           const tw_context *context);
void tw_cudnn_free_plan(tw_cudnn_plan *plan);
