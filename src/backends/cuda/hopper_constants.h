/* The constants of cuda.wgmma's cost model, as bench/fit.py finds them. TILEWRIGHT_HOPPER_CONSTANTS overrides
 * any of them, as name=value with commas between. */
#pragma once

// clang-format off
#define TW_HOPPER_CONSTANTS(X)                                                                              \
    X(launch_us, 1.43)           /* from the end of one empty kernel to the end of the next */              \
    X(start_us, 0.488)           /* a block's own start, unless it fits beside the kernel before */         \
    X(cluster_us, 0.151)         /* for a cluster's blocks to meet once */                                  \
    X(power_slowdown, 0.181)     /* with every tensor core busy, the power limit lowers the clock */        \
    X(l2_bytes_per_clock, 7500)  /* to all cores, where neighbours ask for the same lines */                \
    X(split_bytes_per_clock, 5840) /* and where they do not, as in a split */                               \
    X(straddle_clocks, 2.4)      /* for TMA to load a line that lies across two of L2's */                  \
    X(l2_latency_clocks, 1000)   /* from a stage's release until it is full again */                        \
    X(cold_latency_clocks, 835)  /* more, for what was not fetched early */                                 \
    X(decode_clocks, 339)        /* for a packed block */                                                   \
    X(promote_clocks, 157)       /* for a band's products to drain */                                       \
    X(store_clocks, 4.36)        /* for each byte of a thread's results, in a persistent block */           \
    X(merge_clocks, 42.2)        /* for each of a thread's sums, through shared memory */                   \
    X(epilogue_exposure, 0.565)  /* the share of an epilogue that another consumer's sums do not hide */
// clang-format on

#define TW_HOPPER_FIELD(name, value) double name;
typedef struct {
    TW_HOPPER_CONSTANTS(TW_HOPPER_FIELD)
} tw_hopper_constants;

const tw_hopper_constants *tw_hopper(void);
