/* cuda.wgmma: f16 and bf16 products on Hopper's tensor cores. wgmma_layout.c divides shared memory,
 * wgmma_propose.c lists and estimates tiles, and wgmma.c renders and launches. */
#pragma once
#include "backends/cuda/tma.h"

enum { TW_WGMMA_STEP_K = TW_TMA_STEP_K, TW_WGMMA_MAX_TENSORS = 24, TW_WGMMA_MAX_STAGED = 4 };

/* The knobs, in order. Every configuration sums in the order of k, 16 terms at a time. */
typedef struct {
    int32_t tile_m, tile_n; /* tile_n is for each product */
    int32_t pingpong, cluster, stages;

} tw_wgmma_config;

/* How one tensor of the epilogue is reached. */
typedef struct {
    int way;
    int offset; /* in a slot, or among the vectors */
    int map;
} tw_wgmma_access;

typedef struct {
    int consumers, chunk_n;
    int slots, slot_bytes, slot_load_bytes, vector_bytes, shared_bytes;
    int map_count, direct_count;
    tw_wgmma_access accesses[TW_WGMMA_MAX_TENSORS];
} tw_wgmma_layout;

/* Divides shared memory, and sets the configuration's stages. False if the tile leaves too little. */
bool tw_wgmma_lay_out(const tw_problem *problem, const tw_target *target, tw_wgmma_config *config,
                      tw_wgmma_layout *layout);
/* Whether an epilogue of `cost` instructions is written out for each of a thread's elements. */
bool tw_wgmma_is_unrolled(const tw_wgmma_config *config, const tw_wgmma_layout *layout, int cost);
tw_schedule_argument tw_wgmma_schedule(const tw_problem *problem, const tw_wgmma_config *config);

void tw_wgmma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                      tw_offers *offers);
