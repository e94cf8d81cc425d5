/* cuda.direct: any convolution, on the ordinary cores. direct_propose.c shares out the work and estimates it,
 * and direct.c writes the parameters of kernels/direct.cuh. */
#pragma once
#include "backends/cuda/layer.h"

/* The knobs: what one thread takes. */
typedef struct {
    int32_t groups, filters; /* its strip of output channels has so many filters from each of these groups */
    int32_t channels;        /* of a group, that it loads together */
    int32_t tile_y, tile_x;
    int32_t unrolled; /* how many of the last axes have their taps, stride and dilation compiled in */
} tw_direct_config;

enum { TW_DIRECT_THREADS = 128 };

static inline tw_direct_config tw_direct_config_of(const tw_candidate *candidate) {
    const int32_t *knobs = candidate->knobs;
    return (tw_direct_config){ knobs[0], knobs[1], knobs[2], knobs[3], knobs[4], knobs[5] };
}

tw_unrolled_axis tw_unroll_axis(const tw_window *window, const tw_direct_config *config, int axis);
/* How often a thread goes round its loop. */
int64_t tw_direct_steps(const tw_window *window, const tw_direct_config *config);
int64_t tw_direct_threads(const tw_layer *layer, const tw_direct_config *config);
/* How many blocks the compiler is to leave room for; 0 leaves that to it. */
int tw_direct_blocks_per_core(const tw_layer *layer, const tw_direct_config *config);
/* Whether four 8-bit channels are multiplied by one instruction. */
bool tw_dots_bytes(const tw_layer *layer, const tw_direct_config *config);
/* Whether neighbouring threads take neighbouring channels, and not neighbouring pixels. */
bool tw_runs_along_channels(const tw_layer *layer);

void tw_direct_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                       tw_offers *offers);
