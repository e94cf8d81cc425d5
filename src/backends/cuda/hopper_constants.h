/* The constants of cuda.wgmma's cost model, as bench/fit.py finds them. TILEWRIGHT_HOPPER_CONSTANTS overrides
 * any of them, as name=value with commas between. */
#pragma once

// clang-format off
#define TW_HOPPER_CONSTANTS(X)                                                                              \
    X(launch_us, 1.39)                /* from the end of one empty kernel to the end of the next */         \
    X(start_us, 0.315)                /* a block's own start, unless it fits beside the kernel before */    \
    X(late_us, 0.384)                 /* memory's idle time, in the same case */                            \
    X(roomy_us, 0.115)                /* to start a block that takes all of a core's shared memory */       \
    X(cluster_us, 0.155)              /* for a cluster's blocks to meet once */                             \
    X(part_us, 0.173)                 /* for each part of a split */                                        \
    X(power_slowdown, 0.262)          /* with every tensor core busy, the power limit lowers the clock */   \
    X(l2_bytes_per_clock, 8270)       /* to all cores, where neighbours ask for the same lines */           \
    X(split_bytes_per_clock, 6370)    /* and where they do not, as in a split */                            \
    X(crossing_bytes_per_clock, 6800) /* what several clusters read is copied between L2's halves */        \
    X(straddle_clocks, 2.29)          /* for TMA to load a line that lies across two of L2's */             \
    X(l2_latency_clocks, 1110)        /* from a stage's release until it is full again */                   \
    X(cold_latency_clocks, 801)       /* more, for what was not fetched early */                            \
    X(layer_clocks, 203)              /* for a consumer to start a layer's products, however narrow */      \
    X(decode_clocks, 330)             /* for a packed block */                                              \
    X(promote_clocks, 200)            /* for a band's products to drain */                                  \
    X(store_clocks, 3.66)             /* for each byte of a thread's results, in a persistent block */      \
    X(merge_clocks, 41.1)             /* for each of a thread's sums, through shared memory */              \
    X(epilogue_exposure, 0.462)       /* the share of an epilogue that another consumer's sums do not hide */
// clang-format on

#define TW_HOPPER_FIELD(name, value) double name;
typedef struct {
    TW_HOPPER_CONSTANTS(TW_HOPPER_FIELD)
} tw_hopper_constants;

const tw_hopper_constants *tw_hopper(void);
