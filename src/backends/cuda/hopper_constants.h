/* The constants of cuda.wgmma's cost model, as bench/fit.py finds them. TILEWRIGHT_HOPPER_CONSTANTS overrides
 * any of them, as name=value with commas between. */
#pragma once

// clang-format off
#define TW_HOPPER_CONSTANTS(X)                                                                              \
    X(launch_us, 1.42)           /* from the end of one empty kernel to the end of the next */              \
    X(start_us, 0.439)           /* a block's own start, unless it fits beside the kernel before */         \
    X(cluster_us, 0.176)         /* for a cluster's blocks to meet once */                                  \
    X(power_slowdown, 0.182)     /* with every tensor core busy, the power limit lowers the clock */        \
    X(l2_bytes_per_clock, 7530)  /* to all cores, where neighbours ask for the same lines */                \
    X(split_bytes_per_clock, 5940) /* and where they do not, as in a split */                               \
    X(reread_bytes_per_clock, 50800) /* what L2 serves slows the memory behind it */                    \
    X(straddle_clocks, 2.41)      /* for TMA to load a line that lies across two of L2's */                  \
    X(l2_latency_clocks, 973)   /* from a stage's release until it is full again */                        \
    X(cold_latency_clocks, 911)  /* more, for what was not fetched early */                                 \
    X(decode_clocks, 348)        /* for a packed block */                                                   \
    X(promote_clocks, 172)       /* for a band's products to drain */                                       \
    X(store_clocks, 4.4)        /* for each byte of a thread's results, in a persistent block */           \
    X(merge_clocks, 40)        /* for each of a thread's sums, through shared memory */                   \
    X(epilogue_exposure, 0.552)  /* the share of an epilogue that another consumer's sums do not hide */
// clang-format on

#define TW_HOPPER_FIELD(name, value) double name;
typedef struct {
    TW_HOPPER_CONSTANTS(TW_HOPPER_FIELD)
} tw_hopper_constants;

const tw_hopper_constants *tw_hopper(void);
