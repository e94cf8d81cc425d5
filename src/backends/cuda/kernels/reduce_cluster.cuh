/* A row that is too long for one block's registers is spread over a CLUSTER of blocks, which write their
 * totals to each other's shared memory. */
#pragma once
#include "reduce_totals.cuh"

static_assert(CLUSTER == 1 || (TEAMS == 1 && TURNS == 1));

/* No block may be written to before it has started. */
INLINE void announce_start() {
    if constexpr (CLUSTER > 1)
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

INLINE void wait_for_starts() {
    if constexpr (CLUSTER > 1)
        asm volatile("barrier.cluster.wait;" ::: "memory");
}

/* Turns every block's total into the cluster's. Each reduction has its own slots, since one block may be a
 * barrier ahead of another. */
template <int NODE, class Totals> INLINE void share_in_cluster(Totals &total, int rank) {
    if constexpr (CLUSTER > 1) {
        __shared__ typename Totals::values by_block[CLUSTER];
        if (threadIdx.x < CLUSTER) {
            auto *slot = &by_block[rank];
            asm("mapa.u64 %0, %0, %1;" : "+l"(slot) : "r"(threadIdx.x));
            *slot = total.of;
        }
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
        total.of = by_block[0];
        UNROLLED_FOR (int block = 1; block < CLUSTER; block++)
            total.add(by_block[block]);
    }
}
