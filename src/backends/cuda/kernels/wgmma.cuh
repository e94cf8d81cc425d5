/* A persistent GEMM for Hopper. In each block, one producer thread keeps a ring of stages filled by TMA,
 * and one or two consumer warpgroups multiply from it on the tensor cores, in the order of k. Two consumers
 * share each tile, or take tiles in turn (PINGPONG) so that one's epilogue hides behind the other's sums.
 * The blocks of a CLUSTER each load a part of their common B, for both. */
#include "wgmma_epilogue.cuh"
#include "wgmma_instruction.cuh"

/* A transposed operand has its rows or columns adjacent in memory, and not its k. */
INLINE void load_stage(const block &b, corner tile, int k, stage &to, barrier &filled) {
    const auto at = [&](int x, int y) { return corner{ x, y, tile.inner_batch, tile.outer_batch }; };
    arrive_expecting(filled, sizeof(stage));
    if constexpr (A_TRANSPOSED)
        UNROLLED_FOR (int box = 0; box < TILE_M / 64; box++)
            load_box(to.a + box * BOX_BYTES, b.maps.at[0], at(tile.y + 64 * box, k), filled);
    else
        load_box(to.a, b.maps.at[0], at(k, tile.y), filled);
    const int part = rank_in_cluster() * (B_TRANSPOSED ? STEP_K : TILE_N) / CLUSTER;
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++) {
        char *lines = to.b[p] + part * LINE_BYTES;
        if constexpr (B_TRANSPOSED)
            UNROLLED_FOR (int box = 0; box < TILE_N / 64; box++)
                load_box<CLUSTER>(lines + box * BOX_BYTES, b.maps.at[1 + p], at(tile.x + 64 * box, k + part),
                                  filled);
        else
            load_box<CLUSTER>(lines, b.maps.at[1 + p], at(k, tile.x + part), filled);
    }
}

/* Each block brings its share of a small operand into L2, in one run that memory serves far better than it
 * does boxes. L2 is coherent, so this is safe while the kernel before may still be writing. */
INLINE void warm_operand(const block &b, int operand) {
    const u32 bytes = b.schedule.warm_bytes[operand];
    const u32 share = (bytes / gridDim.x / 1024 + 1) * 1024, start = share * blockIdx.x;
    if (start < bytes)
        prefetch_bytes(b.tensors.at[b.schedule.warm_tensors[operand]].address + start,
                       min(share, bytes - start));
}

INLINE void run_producer(const block &b, corner tile) {
    cursor<STAGES> at;
    wait_for_earlier_kernels();
    for (u32 turn = 0; has_turn(b, turn); tile = tile_of(b, ++turn)) {
#pragma unroll 1
        for (int step = 0; step < b.schedule.steps; step++, at.next()) {
            wait(b.shared.drained[at.index], at.parity ^ 1);
            load_stage(b, tile, step * STEP_K, b.shared.ring[at.index], b.shared.filled[at.index]);
            if (SLOT_LOAD_BYTES > 0 && turn == 0 && step == min(b.schedule.steps - 1, STAGES))
                arrive(b.shared.under_way);
        }
    }
    /* A block must outlive the last arrivals from its neighbour. */
    for (int left = CLUSTER > 1 ? STAGES : 0; left > 0; left--, at.next())
        wait(b.shared.drained[at.index], at.parity ^ 1);
}

INLINE void release_stage(const block &b, u32 index) {
    if (threadIdx.x % 128 < CLUSTER)
        CLUSTER > 1 ? arrive_in_block(b.shared.drained[index], threadIdx.x % 128)
                    : arrive(b.shared.drained[index]);
}

INLINE void multiply_stage(const stage &operands, int member, bool is_first, tile_sums &sums) {
    constexpr int A_SLICE = (A_TRANSPOSED ? 16 * LINE_BYTES : 32) >> 4,
                  B_SLICE = (B_TRANSPOSED ? 16 * LINE_BYTES : 32) >> 4;
    const u64 a = describe_operand(shared_address(operands.a) + member * BANDS * BOX_BYTES);
    const u64 b = describe_operand(shared_address(operands.b));
    begin_products();
    UNROLLED_FOR (int slice = 0; slice < STEP_K / 16; slice++)
        UNROLLED_FOR (int band = 0; band < BANDS; band++)
            wgmma(sums[band], a + band * (BOX_BYTES >> 4) + slice * A_SLICE, b + slice * B_SLICE,
                  slice > 0 || !is_first);
    commit_products();
}

INLINE void run_consumer(const block &b, int consumer) {
    const int team = PINGPONG ? consumer : 0, member = PINGPONG ? 0 : consumer, steps = b.schedule.steps;
    cursor<STAGES> at;
    u32 slot_parities = 0;
    at.skip(team * steps);
    wait_for_earlier_kernels();
    for (u32 turn = team; has_turn(b, turn); turn += TEAMS) {
        if (PINGPONG && turn > 0)
            wait_for_signal(1 + team);
        /* One step's products stay in flight while the next step's are issued. */
        tile_sums sums;
        u32 previous = 0;
#pragma unroll 1
        for (int step = 0; step < steps; step++, previous = at.index, at.next()) {
            wait(b.shared.filled[at.index], at.parity);
            multiply_stage(b.shared.ring[at.index], member, step == 0, sums);
            wait_for_products<1>();
            if (step > 0)
                release_stage(b, previous);
        }
        if (PINGPONG && has_turn(b, turn + 1))
            signal(2 - team);
        wait_for_products<0>();
        release_stage(b, previous);
        UNROLLED_FOR (int band = 0; band < BANDS; band++)
            UNROLLED_FOR (int i = 0; i < MMA_N / 2; i++)
                pin(sums[band][i]);
        finish_tile(b, consumer, turn, slot_parities, sums);
        if constexpr (PINGPONG)
            at.skip(steps);
    }
}

/* A lane for each barrier of a kind. */
INLINE void initialise_barriers(shared_memory &shared, int lane) {
    if (lane < STAGES) {
        initialise(shared.filled[lane], 1);
        initialise(shared.drained[lane], TEAM_SIZE * CLUSTER);
    }
    if (lane < SLOTS) {
        UNROLLED_FOR (int consumer = 0; consumer < CONSUMERS; consumer++)
            initialise(shared.ready[consumer][lane], 1);
        initialise(shared.written[lane], 4);
    }
    if (lane < TEAMS) {
        initialise(shared.vectors_ready[lane], 1);
        initialise(shared.vectors_read[lane], 4 * TEAM_SIZE);
    }
    if (lane == 0)
        initialise(shared.under_way, 1);
}

extern "C" __global__ __launch_bounds__(128 + 128 * CONSUMERS, 1)
#if CLUSTER > 1
    __cluster_dims__(CLUSTER, 1, 1)
#endif
        void KERNEL(const __grid_constant__ map_list maps,
                    const __grid_constant__ tw_schedule_argument schedule,
                    const __grid_constant__ tensor_list tensors) {
    extern __shared__ __align__(1024) char memory[];
    const block b = { *(shared_memory *)memory, maps, schedule, tensors };
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;

    if (warp == 1)
        initialise_barriers(b.shared, lane);
    if (warp == 0 && is_elected())
        UNROLLED_FOR (int map = 0; map < MAPS; map++)
            prefetch_map(maps.at[map]);
    if (warp == 2 && lane < 1 + PRODUCTS)
        warm_operand(b, lane);
    const corner first_tile = tile_of(b, 0);
    publish_barriers<CLUSTER>();

    if (warp < 4) {
        if constexpr (CONSUMERS == 2)
            give_up_registers<40>();
        if (warp == 0) {
            if (is_elected())
                run_producer(b, first_tile);
        } else if (warp <= PORTERS) {
            if (SLOTS > 0 && is_elected())
                run_porter(b, warp - 1);
        } else if (HAS_STEWARD) {
            run_steward(b);
        }
    } else {
        if constexpr (CONSUMERS == 2)
            take_registers<232>();
        run_consumer(b, warp / 4 - 1);
    }
}
