/* A persistent GEMM in CuTe for Hopper. In each block a producer thread fills a ring of stages by TMA,
 * consumer warpgroups multiply from it with wgmma, and porter threads move the epilogue's chunks in and out.
 * The blocks of a CLUSTER each load a part of their common B, for both. docs/cute.md walks through this. */
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>

#include "cute_epilogue.cuh"
#include "cute_sm90_layouts.cuh"

using Barrier = cutlass::arch::ClusterTransactionBarrier;
constexpr bool HAS_SLOTS = HAS_STAGED_INPUT || HAS_STAGED_OUTPUT;

struct shared_memory {
    alignas(1024) Operand a[cosize_v<RingA>];
    alignas(1024) Operand b[cosize_v<RingB>];
    alignas(1024) u16 slots[cosize_v<Slots>];
    Barrier::ValueType filled[STAGES], drained[STAGES], ready[SLOTS], finished[SLOTS];
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host allows for all of it");

/* A, B, then the staged input and output if there are any. */
struct map_list {
    TmaDescriptor at[2 + HAS_STAGED_INPUT + HAS_STAGED_OUTPUT];
};

struct block_state {
    shared_memory &shared;
    const tw_extents_argument &extents;
    const tensor_list &tensors;
    const map_list &maps;

    __device__ auto ring_a() const { return make_tensor(make_smem_ptr(shared.a), RingA{}); }
    __device__ auto ring_b() const { return make_tensor(make_smem_ptr(shared.b), RingB{}); }
    __device__ auto slots() const { return make_tensor(make_smem_ptr(shared.slots), Slots{}); }
    __device__ int steps() const { return ceil_div((int)extents.depth, TILE_K); }
};

/* A place in the ring. A barrier's phase flips on each lap. */
struct cursor {
    int stage = 0, phase = 0;

    __device__ void next() {
        if (++stage == STAGES)
            stage = 0, phase ^= 1;
    }
};

template <class Visit> INLINE void for_each_tile(const block_state &b, Visit visit) {
    for (u32 unit = blockIdx.x / CLUSTER; unit < unit_count(b.extents); unit += gridDim.x / CLUSTER)
        visit(tile_in(b.extents, unit));
}

/* TMA takes coordinates, so its tensor holds those in place of addresses. This cuts it into tiles, and pairs
 * their boxes with the ring's: (boxes, tile row, tile column, batch, batch) and (boxes, stage). */
template <class Atom, int SHARERS = 1, class Ring>
INLINE auto boxes_of(const block_state &b, i64 rows, i64 columns, Ring ring) {
    const int inner = inner_batches(b.extents), outer = (int)b.extents.batches / inner;
    Tensor all = Atom{}.get_tma_tensor(make_shape((int)rows, (int)columns, inner, outer));
    Tensor tiles = flat_divide(all, product_each(take<0, 2>(shape(ring))));
    return tma_partition(Atom{}, (int)(blockIdx.x % SHARERS), Layout<Int<SHARERS>>{}, group_modes<0, 2>(ring),
                         group_modes<0, 2>(tiles));
}

/* One thread. TMA fills what lies past a matrix's edge with zeros, so no size needs a special case. */
INLINE void run_producer(const block_state &b) {
    constexpr u16 WHOLE_CLUSTER = (1 << CLUSTER) - 1;
    const auto boxes_a = boxes_of<LoadA>(b, b.extents.rows, b.extents.depth, b.ring_a());
    const auto boxes_b = boxes_of<LoadB, CLUSTER>(b, b.extents.columns, b.extents.depth, b.ring_b());
    Tensor from_a = get<0>(boxes_a);
    Tensor from_b = get<0>(boxes_b);
    Tensor to_a = get<1>(boxes_a);
    Tensor to_b = get<1>(boxes_b);
    cursor at;
    for_each_tile(b, [&](tile_index tile) {
        CUTE_NO_UNROLL
        for (int step = 0; step < b.steps(); step++, at.next()) {
            Barrier::ValueType &filled = b.shared.filled[at.stage];
            Barrier::wait(&b.shared.drained[at.stage], at.phase ^ 1);
            Barrier::arrive_and_expect_tx(&filled, (TILE_M + TILE_N) * TILE_K * sizeof(Operand));
            copy(LoadA{}.with(&b.maps.at[0], filled),
                 from_a(_, tile.m, step, tile.inner_batch, tile.outer_batch), to_a(_, at.stage));
            copy(LoadB{}.with(&b.maps.at[1], filled, WHOLE_CLUSTER),
                 from_b(_, tile.n, step, tile.inner_batch, tile.outer_batch), to_b(_, at.stage));
        }
    });
    /* A block must outlive the last arrivals from its neighbour. */
    for (int left = CLUSTER > 1 ? STAGES : 0; left > 0; left--, at.next())
        Barrier::wait(&b.shared.drained[at.stage], at.phase ^ 1);
}

/* One thread, which owns a slot: it fetches a chunk of the input, and sends off the output that replaces it.
 */
INLINE void run_porter(const block_state &b, int slot) {
    constexpr int CHUNKS = TILE_N / CHUNK_N, SLOT_BYTES = TILE_M * CHUNK_N * sizeof(u16);
    const auto boxes = boxes_of<LoadSlot>(b, b.extents.rows, b.extents.columns, b.slots());
    Tensor in_slot = get<1>(boxes)(_, slot);
    int phase = 0;
    for_each_tile(b, [&](tile_index tile) {
        for (int chunk = slot; chunk < CHUNKS; chunk += SLOTS, phase ^= 1) {
            Tensor in_matrix =
                get<0>(boxes)(_, tile.m, tile.n * CHUNKS + chunk, tile.inner_batch, tile.outer_batch);
            Barrier::arrive_and_expect_tx(&b.shared.ready[slot], HAS_STAGED_INPUT ? SLOT_BYTES : 0);
#if HAS_STAGED_INPUT
            copy(LoadSlot{}.with(&b.maps.at[2], b.shared.ready[slot]), in_matrix, in_slot);
#endif
            Barrier::wait(&b.shared.finished[slot], phase);
#if HAS_STAGED_OUTPUT
            copy(StoreSlot{}.with(&b.maps.at[2 + HAS_STAGED_INPUT]), in_slot, in_matrix);
            tma_store_arrive();
            tma_store_wait<0>(); /* until the slot has been read */
#endif
        }
    });
}

/* Tells the producer of each block that writes to the stage. */
INLINE void release_stage(const block_state &b, int stage) {
    Barrier::arrive(&b.shared.drained[stage], threadIdx.x % 128, threadIdx.x % 128 < CLUSTER);
}

/* sums = the next tile's product. The fragments of A and B are no copies, only descriptors of the ring. */
template <class Sums> INLINE void multiply(const block_state &b, int consumer, cursor &at, Sums &sums) {
    Mma mma;
    Tensor left = mma.get_slice(128 * consumer).partition_fragment_A(b.ring_a()); /* (1, 1, slice, stage) */
    Tensor right = mma.get_slice(128 * consumer).partition_fragment_B(b.ring_b());
    int previous = 0;
    mma.accumulate_ = GMMA::ScaleOut::Zero; /* the first wgmma overwrites the sums */
    warpgroup_fence_operand(sums);
    CUTE_NO_UNROLL
    for (int step = 0; step < b.steps(); step++, previous = at.stage, at.next()) {
        Barrier::wait(&b.shared.filled[at.stage], at.phase);
        warpgroup_arrive();
        UNROLLED_FOR (int slice = 0; slice < size<2>(left); slice++) {
            gemm(mma, left(_, _, slice, at.stage), right(_, _, slice, at.stage), sums);
            mma.accumulate_ = GMMA::ScaleOut::One;
        }
        warpgroup_commit_batch();
        warpgroup_wait<1>(); /* this step runs on, and the one before has let go of its stage */
        if (step > 0)
            release_stage(b, previous);
    }
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    release_stage(b, previous);
}

/* `phase` is that in which the slots are next ready. */
template <class Sums> INLINE void finish_tile(const block_state &b, tile_index tile, int &phase, Sums &sums) {
    const int thread = threadIdx.x - 128;
    const destination to = { b.extents, b.tensors, tile };
    Tensor at = coordinates_of_sums(Mma{}, thread, to);
    Tensor slots = as_position_independent_swizzle_tensor(b.slots());
    Tensor inputs = ReadSlot{}.get_slice(thread).partition_S(slots); /* (GROUP, 1, group, slot) */
    Tensor outputs = WriteSlot{}.get_slice(thread).partition_D(slots);
    for_each_chunk(sums, [&](int chunk, auto groups) {
        const int slot = chunk % SLOTS;
        if constexpr (HAS_SLOTS)
            Barrier::wait(&b.shared.ready[slot], phase);
        UNROLLED_FOR (int group = 0; group < GROUPS_PER_CHUNK; group++) {
            Tensor staged = make_tensor<u16>(Int<GROUP>{});
            if constexpr (HAS_STAGED_INPUT)
                copy(ReadSlot{}, inputs(_, 0, group, slot), staged);
            finish_group(to, groups(_, group), at(_, group, chunk), staged.data());
            if constexpr (HAS_STAGED_OUTPUT)
                copy(WriteSlot{}, staged, outputs(_, 0, group, slot));
        }
        if constexpr (HAS_SLOTS) {
            tma_store_fence(); /* or TMA might not see what threads wrote */
            Barrier::arrive(&b.shared.finished[slot]);
        }
        phase ^= slot == SLOTS - 1;
    });
}

INLINE void run_consumer(const block_state &b, int consumer) {
    cursor at;
    int slot_phase = 0;
    for_each_tile(b, [&](tile_index tile) {
        Tensor sums = partition_fragment_C(Mma{}, TileShape{});
        multiply(b, consumer, at, sums);
        finish_tile(b, tile, slot_phase, sums);
    });
}

INLINE void set_up(const block_state &b) {
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) {
            Barrier::init(&b.shared.filled[stage], 1);
            Barrier::init(&b.shared.drained[stage], CONSUMERS * CLUSTER);
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            Barrier::init(&b.shared.ready[slot], 1);
            Barrier::init(&b.shared.finished[slot], size(Mma{}));
        }
        cutlass::arch::fence_barrier_init();
    }
    if (threadIdx.x == 32)
        for (const TmaDescriptor &map : b.maps.at)
            prefetch_tma_descriptor(&map);
    __syncwarp();
    CLUSTER > 1 ? cluster_sync() : __syncthreads();
}

extern "C" __global__ __launch_bounds__(THREADS, 1)
    __cluster_dims__(CLUSTER, 1, 1) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                                const __grid_constant__ tensor_list tensors,
                                                const __grid_constant__ map_list maps) {
    extern __shared__ __align__(1024) char memory[];
    const block_state b = { *(shared_memory *)memory, extents, tensors, maps };
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0); /* so the compiler knows that lanes agree */
    set_up(b);
    wait_for_earlier_kernels();
    if (warp < 4) {
        if constexpr (CONSUMERS == 2)
            cutlass::arch::warpgroup_reg_dealloc<40>();
        if (warp == 0 && elect_one_sync())
            run_producer(b);
        else if (HAS_SLOTS && warp >= 1 && warp <= SLOTS && elect_one_sync())
            run_porter(b, warp - 1);
    } else {
        if constexpr (CONSUMERS == 2)
            cutlass::arch::warpgroup_reg_alloc<232>();
        run_consumer(b, warp / 4 - 1);
    }
}
