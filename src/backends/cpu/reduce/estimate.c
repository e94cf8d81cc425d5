#include "backends/cpu/reduce/estimate.h"

#include <math.h>

#include "backends/cpu/target.h"

enum {
    CYCLES_PER_PATCH = 60,
    CYCLES_PER_FOLDED_ROW = 12,
    BYTES_PER_JUMP = 1024 /* what memory could have given while it finds the next run */
};

int tw_count_sweeps(const tw_stages *stages) {
    int sweeps = 0;
    for (int i = 1; i < stages->count; i += 2)
        sweeps += stages->at[i].problem.node_count > 0;
    return sweeps;
}

/* For one batch. */
static double stage_cycles(const tw_stage *stage, const tw_isa *isa) {
    const tw_problem *p = &stage->problem;
    const tw_block_size size = tw_block_of(stage, stage->patch);
    const double rows = (double)tw_rows(p), columns = (double)tw_columns(p);
    const double runs = rows * ceil(columns / (double)size.columns);
    double cycles = tw_epilogue_cycles(p, isa, size) + runs / (double)size.rows * CYCLES_PER_PATCH;
    for (const tw_totals *t = stage->totals; t < stage->totals + stage->totals_count; t++)
        cycles += rows * ceil(columns / (t->type == TW_F32 ? isa->lanes : 1)) +
                  (stage->is_across ? 0 : runs * CYCLES_PER_FOLDED_ROW);
    return p->node_count ? cycles : 0;
}

static double count_cycles(const tw_problem *p, const tw_stages *stages, int splits, const tw_isa *isa) {
    const int64_t batches = tw_batches(p), kept_batches = batches / tw_reduced_batches(p);
    double cycles = 0;
    for (int i = 0; i < stages->count; i++)
        cycles +=
            stage_cycles(&stages->at[i], isa) * (double)(tw_is_sweep(i) ? batches : kept_batches * splits);
    return cycles;
}

/* Of a tensor that has every element. A group that takes only part of each of its runs must jump, and a
 * tensor that is gathered across is visited a line at a time, at half the speed. */
static double bytes_of(const tw_problem *p, int tensor, tw_sweep_choice choice) {
    const int64_t group = choice.group;
    const bool is_gathered = choice.is_across && tw_is_against_grain(p, tensor, true);
    const double size = tw_type_size(p->tensors[tensor].type) * (is_gathered ? 2 : 1);
    const bool jumps = tw_is_against_grain(p, tensor, false) && group < tw_rows(p);
    if (!tw_varies_along_reduced(p, tensor) || (!tw_tensor_varies(p, tensor, p->rank - 2) && tw_rows(p) > 1))
        return 0;
    return (double)(tw_batches(p) * tw_rows(p) * tw_columns(p)) *
           (size + (jumps ? BYTES_PER_JUMP / (double)group : 0));
}

/* Later sweeps find a group wherever its size lets it stay. An ordinary store first waits for its line, and
 * one that bypasses the caches leaves the next reader to wait for memory. */
static void add_traffic(const tw_problem *p, const tw_stages *stages, const tw_target *target, int threads,
                        tw_cost *cost) {
    const double all = tw_problem_bytes(p), groups = (double)tw_count_groups(p, stages->choice.group);
    const double rate = tw_bytes_per_second(target, threads, all);
    const double slowest = tw_bytes_per_second(target, threads, INFINITY);
    const double rate_again = tw_bytes_per_second(target, threads, fmin(all, all / groups * threads));
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (!tw_reads_tensor(node->op) && node->op != TW_OP_STORE)
            continue;
        const double bytes = bytes_of(p, node->index, stages->choice);
        cost->memory_s += bytes / rate;
        if (node->op != TW_OP_STORE)
            cost->epilogue_s += (tw_count_sweeps(stages) - 1) * bytes / rate_again;
        else if (!stages->choice.bypasses)
            cost->epilogue_s += bytes / rate;
        else if (rate > slowest)
            cost->epilogue_s += bytes / slowest;
    }
}

tw_cost tw_estimate_stages(const tw_problem *p, const tw_stages *stages, const tw_reduce_choice *choice,
                           const tw_target *target) {
    const int64_t tasks = tw_count_groups(p, choice->sweeps.group) * choice->splits;
    const double share = (double)tw_ceil_div(tasks, choice->threads) / (double)tasks;
    const int meetings = choice->splits > 1 ? stages->count / 2 : 1;
    tw_cost cost = { .launch_s = tw_launch_seconds(choice->threads) * meetings,
                     .math_s = count_cycles(p, stages, choice->splits, tw_isa_of(target)) * share /
                               target->clock_hz };
    add_traffic(p, stages, target, choice->threads, &cost);
    cost.memory_s *= share * choice->threads;
    return cost;
}
