/* Hopper's instructions, as verbs. */
#pragma once
#include "arguments.cuh"
#include "types.cuh"

INLINE u32 shared_address(const void *pointer) { return (u32)__cvta_generic_to_shared(pointer); }

/* True in one thread of a converged warp. Unlike a test of the lane, it lets the compiler keep a TMA
 * instruction's operands in the warp's uniform registers. */
INLINE bool is_elected() {
    u32 elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xFFFFFFFF; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
    return elected;
}

/* Barriers in shared memory. A phase ends when its arrivals, and the bytes that it expects, have come. */

struct barrier {
    u64 state;
};

INLINE void initialise(barrier &b, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&b)), "r"(arrivals));
}

INLINE void arrive(barrier &b) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&b)) : "memory");
}

INLINE void arrive_expecting(barrier &b, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&b)),
                 "r"(bytes)
                 : "memory");
}

/* At the same barrier of one of the cluster's blocks. */
INLINE void arrive_in_block(barrier &b, u32 block) {
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(shared_address(&b)),
                 "r"(block)
                 : "memory");
}

/* Once for the whole warp, after all that its threads have done so far. */
INLINE void arrive_as_warp(barrier &b) {
    __syncwarp();
    if (threadIdx.x % 32 == 0)
        arrive(b);
}

/* For the end of the phase of this parity. A new barrier has just ended an odd one. */
INLINE void wait(barrier &b, u32 parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                 "  @!done bra again; }" ::"r"(shared_address(&b)),
                 "r"(parity)
                 : "memory");
}

/* A place in a ring of buffers, and the parity of the lap. */
template <u32 SIZE> struct cursor {
    u32 index = 0, parity = 0;

    /* The stride is at most SIZE. */
    __device__ void next(u32 stride = 1) {
        if ((index += stride) >= SIZE) {
            index -= SIZE;
            parity ^= 1;
        }
    }

    __device__ void skip(u32 count) {
        parity ^= (index + count) / SIZE & 1;
        index = (index + count) % SIZE;
    }
};

/* The launch sets the size of a cluster, which is one block unless it says otherwise. */
#define SPECIAL_REGISTER(function, name)              \
    INLINE u32 function() {                           \
        u32 value;                                    \
        asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
        return value;                                 \
    }
SPECIAL_REGISTER(cluster_index, "clusterid.x")
SPECIAL_REGISTER(cluster_count, "nclusterid.x")
SPECIAL_REGISTER(cluster_size, "cluster_nctarank")
SPECIAL_REGISTER(rank_in_cluster, "cluster_ctarank")

INLINE void publish_barriers(bool to_cluster) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
    if (to_cluster)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/* The block's first COUNT threads. */
template <int COUNT> INLINE void meet() { asm volatile("bar.sync 1, %0;" ::"n"(COUNT) : "memory"); }

/* Threads that have ended are not waited for. */
INLINE void meet_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
INLINE void outlive_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/* From the same place in one of the cluster's blocks; zeros if there is no such block. */
template <class T> INLINE packet<T, 4> read_in_block(const packet<T, 4> &place, u32 block) {
    packet<u32, 4> words = {};
    asm volatile("{ .reg .b32 remote; .reg .pred exists; setp.lt.u32 exists, %5, %6;"
                 "  mapa.shared::cluster.u32 remote, %4, %5;"
                 "  @exists ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [remote]; }"
                 : "+r"(words.at[0]), "+r"(words.at[1]), "+r"(words.at[2]), "+r"(words.at[3])
                 : "r"(shared_address(&place)), "r"(block), "r"(cluster_size()));
    return (packet<T, 4> &)words;
}

/* Two warpgroups meet at a named barrier: one waits there, and the other only passes. */
INLINE void wait_for_signal(int name) { asm volatile("bar.sync %0, 256;" ::"r"(name) : "memory"); }
INLINE void signal(int name) { asm volatile("bar.arrive %0, 256;" ::"r"(name) : "memory"); }

template <int COUNT> INLINE void give_up_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}
template <int COUNT> INLINE void take_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* TMA moves boxes of a tensor. It reads zeros outside the tensor, and writes nothing there. */

/* A box's first element, from the innermost axis outwards. */
struct __align__(16) corner {
    int x, y, inner_batch, outer_batch;
};

#if BATCHED
#define TMA_RANK "4d"
#define TMA_BOX "[%0, {%1, %2, %3, %4}]"
#else
#define TMA_RANK "2d"
#define TMA_BOX "[%0, {%1, %2}]"
#endif
#define TMA_OPERANDS(map, at) "l"(&map), "r"(at.x), "r"(at.y), "r"(at.inner_batch), "r"(at.outer_batch)
#define TMA_LOAD "cp.async.bulk.tensor." TMA_RANK ".shared::cluster.global.mbarrier::complete_tx::bytes"

INLINE void prefetch_map(const tw_tensor_map &map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

INLINE void prefetch_bytes(const void *address, u32 bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

INLINE void prefetch_box(const tw_tensor_map &map, corner at) {
    asm volatile("cp.async.bulk.prefetch.tensor." TMA_RANK ".L2.global " TMA_BOX ";" ::TMA_OPERANDS(map, at));
}

/* What is read only once should not push other things out of L2. Other loads get no hint at all: even the
 * normal policy makes a line much slower to serve to many cores at once. */
INLINE u64 evict_first() {
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}

/* To the same place and barrier in both blocks of a pair, if `to_both`. */
INLINE void load_box(void *to, const tw_tensor_map &map, corner at, barrier &landed,
                     bool is_read_once = false, bool to_both = false) {
#define LOAD(way, more)                                                                                 \
    asm volatile(TMA_LOAD way " [%5], " TMA_BOX ", [%6]" more ";" ::TMA_OPERANDS(map, at),              \
                 "r"(shared_address(to)), "r"(shared_address(&landed)), "h"((u16)3), "l"(evict_first()) \
                 : "memory")
    if (!to_both && !is_read_once)
        LOAD("", "");
    else if (!to_both)
        LOAD(".L2::cache_hint", ", %8");
    else if (!is_read_once)
        LOAD(".multicast::cluster", ", %7");
    else
        LOAD(".multicast::cluster.L2::cache_hint", ", %7, %8");
#undef LOAD
}

INLINE void load_bytes(void *to, const void *from, u32 bytes, barrier &landed, bool is_read_once) {
#define LOAD(way, more)                                                                  \
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes" way \
                 " [%0], [%1], %2, [%3]" more ";" ::"r"(shared_address(to)),             \
                 "l"(from), "r"(bytes), "r"(shared_address(&landed)), "l"(evict_first()) \
                 : "memory")
    if (is_read_once)
        LOAD(".L2::cache_hint", ", %4");
    else
        LOAD("", "");
#undef LOAD
}

template <int AXES>
INLINE void load_windows(void *to, const tw_tensor_map &map, int channel, const int (&origin)[3], int image,
                         const int (&offsets)[3], barrier &landed) {
#define LOAD(rank, coordinates, taps)                                                                       \
    asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes" \
                 " [%0], [%1, {%3, " coordinates ", %7}], [%2], {" taps "};" ::"r"(shared_address(to)),     \
                 "l"(&map), "r"(shared_address(&landed)), "r"(channel), "r"(origin[0]), "r"(origin[1]),     \
                 "r"(origin[2]), "r"(image), "h"((u16)offsets[0]), "h"((u16)offsets[1]),                    \
                 "h"((u16)offsets[2])                                                                       \
                 : "memory")
    if constexpr (AXES == 2)
        LOAD("4d", "%4, %5", "%8, %9");
    else
        LOAD("5d", "%4, %5, %6", "%8, %9, %10");
#undef LOAD
}

INLINE void store_box(const tw_tensor_map &map, corner at, const void *from) {
    asm volatile("cp.async.bulk.tensor." TMA_RANK ".global.shared::cta.bulk_group " TMA_BOX
                 ", [%5];" ::TMA_OPERANDS(map, at),
                 "r"(shared_address(from))
                 : "memory");
}

INLINE void wait_until_stores_are_read() {
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

/* Orders this thread's accesses to shared memory before TMA's. */
INLINE void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/* Where TMA puts a byte of a box whose rows are ROW_BYTES long: 16-byte units are spread over the banks. */
template <int ROW_BYTES> INLINE u32 swizzle(u32 offset) {
    return offset ^ (offset >> 7 & (ROW_BYTES / 16 - 1)) << 4;
}

/* Four 8x8 matrices of 16-bit elements, between shared memory and the layout of the sums. */

INLINE void load_matrices(u32 address, u32 *pairs) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address)
                 : "memory");
}

INLINE void store_matrices(u32 address, const u32 *pairs) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
}

/* Tensor cores */

/* An operand in shared memory, in boxes of 64 x 64 with the 128-byte swizzle. The bit fields are its
 * address, the 8192 bytes between boxes, the 1024 between groups of 8 rows, and the swizzle. */
INLINE u64 describe_operand(u32 address) {
    return (address & 0x3FFFF) >> 4 | (8192ull >> 4) << 16 | (1024ull >> 4) << 32 | 1ull << 62;
}

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int LEFT_IN_FLIGHT> INLINE void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LEFT_IN_FLIGHT) : "memory");
}

/* Keeps the compiler from moving work on a register across the wait or fence beside this. */
template <int TAG = 0, class T> INLINE void pin(T &value) {
    if constexpr (same<T, f32>)
        asm volatile("" : "+f"(value) : "n"(TAG) : "memory");
    else
        asm volatile("" : "+r"(value) : "n"(TAG) : "memory");
}
