/* A persistent GEMM for Hopper. In each block, one or two producer threads keep a ring of stages filled by
 * TMA, and one or two consumer warpgroups multiply from it on the tensor cores. Two consumers share each
 * tile, or take tiles in turn (PINGPONG) so that one's epilogue hides behind the other's sums. */
#include "wgmma_epilogue.cuh"
#include "wgmma_load.cuh"
#include "wgmma_multiply.cuh"

constexpr int FIRST_CONSUMER_WARP = HAS_NIBBLES ? 8 : 4;

INLINE void run_consumer(const block &b, int consumer) {
    const int team = PINGPONG ? consumer : 0, member = PINGPONG ? 0 : consumer, steps = b.schedule.steps;
    cursor<STAGES> at;
    u32 slot_parities = 0;
    at.skip(team * steps);
    wait_for_earlier_writes();
    for (u32 turn = team; has_turn(b, turn); turn += TEAMS) {
        if (PINGPONG && turn > 0)
            wait_for_signal(1 + team);
        tile_sums sums;
        sum_tile(b, tile_of(b, turn), member, 0, at, sums, [&] {
            if (PINGPONG && has_turn(b, turn + 1))
                signal(2 - team);
        });
        finish_tile(b, consumer, turn, slot_parities, sums);
        if constexpr (PINGPONG)
            at.skip(steps);
    }
}

extern "C" __global__ __launch_bounds__(THREADS, RESIDENTS) void KERNEL(
    const __grid_constant__ map_list maps, const __grid_constant__ tw_schedule_argument schedule,
    const __grid_constant__ tensor_list tensors, tw_fault_argument *fault) {
    extern __shared__ __align__(1024) char memory[];
    const block b = { *(shared_memory *)memory, maps, schedule, tensors };
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    start_up(b, warp);
    list_groups(b, warp, fault);
    const corner first_tile = tile_of(b, 0);
    publish_barriers(is_paired());
    if (IS_GROUPED && !has_turn(b, 0))
        return;

    if (warp < FIRST_CONSUMER_WARP) {
        if constexpr (CONSUMERS == 2)
            give_up_registers<40>();
        if (warp < PRODUCERS) {
            if (is_elected())
                run_producer(b, first_tile, PRODUCERS > 1 ? warp : 0);
        } else if (warp < PRODUCERS + PORTERS) {
            if (SLOTS > 0 && is_elected())
                run_porter(b, warp - PRODUCERS);
#if HAS_NIBBLES
        } else if (warp >= 4) {
            run_widener(b);
#endif
        } else if (HAS_STEWARD) {
            run_steward(b);
        }
    } else {
        if constexpr (CONSUMERS == 2)
            take_registers<HAS_NIBBLES ? 216 : 232>();
        run_consumer(b, (warp - FIRST_CONSUMER_WARP) / 4);
    }
}
