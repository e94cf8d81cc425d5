/* A convolution as TMA's im2col mode fetches it: each tap's channels, in whole lines of 128 bytes. */
#pragma once
#include "backends/cuda/tma.h"
#include "backends/cuda/windows.h"

bool tw_can_fetch_windows(const tw_problem *problem, tw_offers *offers);

/* The rest are of a problem that has been prepared. */
tw_window_argument tw_window_argument_of(const tw_problem *problem);
/* From the input's first element to its last. */
int64_t tw_window_reach(const tw_problem *problem);
tw_status tw_encode_window_map(tw_map_list *maps, int map, const tw_problem *problem, int pixels);

/* One dimension is fetched as two. */
static inline int tw_fetched_axes(const tw_problem *p) {
    return !tw_is_windowed(p) ? 0 : p->window.rank == 3 ? 3 : 2;
}
