/* cuda.cute: GEMMs written in CuTe, which docs/cute.md teaches. cute_propose.c lists and estimates its few
 * configurations, cute_headers.c finds CUTLASS, and cute.c renders and launches. */
#pragma once
#include "backends/cuda/tma.h"

/* The knobs, in order. Every configuration sums in the order of k. */
typedef struct {
    int32_t sm; /* the kernel: 80 or 90 */
    int32_t tile_m, tile_n, tile_k, cluster, stages;
} tw_cute_config;

enum { TW_CUTE_MAX_TENSORS = 24, TW_CUTE_CHUNK_N = 64 };

/* A unit is the tiles of one cluster. */
int64_t tw_cute_units(const tw_problem *problem, const tw_cute_config *config);
int tw_cute_shared_bytes(const tw_problem *problem, const tw_cute_config *config);

void tw_cute_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                     tw_offers *offers);

typedef struct {
    const char *options[7]; /* for NVRTC, and then NULL */
    char version[64];
} tw_cute_headers;

/* Finds CUTLASS's headers and those that they include, the first time. A failure says how to get them. */
tw_status tw_find_cute_headers(const tw_cute_headers **headers);
/* A line for `doctor`. */
void tw_diagnose_cute(tw_text *report);
