/* Fetches a thread's next group of rows a little at a time, while it works on this one. Otherwise memory
 * would be idle in every sweep but the first and the last. */
#pragma once
#include "backends/cpu/isa.h"

/* Evenly spaced runs of adjacent bytes. */
typedef struct {
    uintptr_t next, run_end;
    int64_t run_bytes, run_stride, runs_left;
    float lines_per_work;
} tw_stream;

typedef struct {
    int count;
    tw_stream streams[TW_AHEAD_STREAMS];
} tw_ahead;

/* The block will have been fetched after so much `work`. One with no adjacent elements, one that is
 * broadcast, and one too many are left to the hardware. */
void tw_add_stream(tw_ahead *ahead, tw_block block, int64_t rows, int64_t columns, int64_t element,
                   float work);
/* Fetches the share of this much work. What lies in one run is left to the chain, if there is one. */
void tw_fetch_ahead(tw_ahead *ahead, float work, tw_chain *chain);
