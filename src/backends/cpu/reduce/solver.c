/* cpu.reduce: chooses which way vectors lie, how many rows go together, and how threads share them. */
#include "backends/cpu/reduce/solver.h"

#include <math.h>

#include "backends/cpu/reduce/bypass.h"
#include "backends/cpu/reduce/estimate.h"
#include "backends/cpu/target.h"

enum { THREADS, ACROSS, GROUP, SPLITS, KEEP, PREFETCH, BYPASS };

enum {
    GROUP_ELEMENTS = 4096, /* enough to pay for the work on each row's values, and few enough for L1 */
    /* Where a tensor's adjacent elements are in different rows, a group takes from two to eight lines. */
    FEWEST_GATHERED_ROWS = 32,
    MOST_GATHERED_ROWS = 128,
    WIDEST_GROUP = 4096,  /* its totals still fit in L1 */
    GROUPS_PER_THREAD = 4 /* with fewer, some threads may have much more to do than others */
};

typedef struct {
    const tw_problem *problem;
    const tw_target *target;
    tw_offers *offers;
    int threads;
    double least_s; /* of the estimates so far */
} proposal;

/* The most rows of one value that a thread keeps: its L2, or a quarter of its share of L3. */
static int64_t rows_to_keep(const proposal *s) {
    const int64_t bytes = tw_max(s->target->l2_bytes, s->target->l3_bytes / s->target->cores / 4);
    return bytes / (int64_t)sizeof(float) / tw_reduced_length(s->problem);
}

static bool leaves_l2(const proposal *s, int threads) {
    return tw_problem_bytes(s->problem) > (double)(threads * s->target->l2_bytes);
}

static void offer(proposal *s, tw_reduce_choice choice) {
    const tw_problem *p = s->problem;
    tw_sweep_choice *sweeps = &choice.sweeps;
    tw_stages *stages;
    s->offers->failed |= tw_cut_stages(p, *sweeps, s->offers->arena, &stages) != TW_OK;
    if (s->offers->failed || (sweeps->bypasses && !stages->at[stages->count - 2].bypass_count))
        return;
    sweeps->keeps &= tw_count_sweeps(stages) > 1;
    choice.prefetches = sweeps->keeps && tw_reduced_batches(p) == 1 && leaves_l2(s, choice.threads);
    const tw_candidate candidate = {
        p,
        { choice.threads, sweeps->is_across, (int32_t)sweeps->group, choice.splits, sweeps->keeps,
          choice.prefetches, sweeps->bypasses },
        .workspace_bytes = tw_reduce_workspace_bytes(stages, &choice),
        .cost = tw_estimate_stages(p, stages, &choice, s->target),
    };
    tw_offer(s->offers, &candidate);
    s->least_s = fmin(s->least_s, tw_cost_seconds(&candidate.cost));
}

static void offer_either_store(proposal *s, bool is_across, int64_t group, int splits) {
    const int threads = (int)tw_min(s->threads, tw_count_groups(s->problem, group) * splits);
    const bool keeps = splits == 1 && group <= rows_to_keep(s);
    if (threads == 1 && s->threads > 1) /* it has been offered */
        return;
    offer(s, (tw_reduce_choice){ { is_across, keeps, false, group }, threads, splits });
    if (tw_can_bypass_caches() && leaves_l2(s, threads))
        offer(s, (tw_reduce_choice){ { is_across, keeps, true, group }, threads, splits });
}

/* Nearly equal groups of at most so many rows, in whole steps, that the threads can share evenly. */
static int64_t even_group(const tw_problem *p, int64_t most, int64_t step, int threads) {
    const int64_t batches = tw_count_groups(p, tw_rows(p));
    const int64_t groups =
        tw_round_up(tw_ceil_div(tw_rows(p), tw_max(most / step, 1) * step), batches < threads ? threads : 1);
    return tw_min(tw_rows(p), tw_round_up(tw_ceil_div(tw_rows(p), groups), step));
}

/* Threads take whole groups, or where those are few, parts of each. */
static void offer_groups(proposal *s, bool is_across, int64_t most, int64_t step) {
    const tw_problem *p = s->problem;
    const int64_t whole = even_group(p, most, step, 1);
    offer_either_store(s, is_across, even_group(p, most, step, s->threads), 1);
    if (s->threads > 1 && !p->invariant &&
        tw_count_groups(p, whole) < GROUPS_PER_THREAD * (int64_t)s->threads)
        offer_either_store(s, is_across, whole, s->threads);
}

static bool has_tensor_against_grain(const tw_problem *p) {
    for (int t = 0; t < p->tensor_count; t++)
        if (tw_is_against_grain(p, t, false))
            return true;
    return false;
}

/* Sums have another order across than along, so invariance allows only one way. */
static void offer_all(proposal *s) {
    const tw_problem *p = s->problem;
    const int64_t gathered = tw_min(rows_to_keep(s), MOST_GATHERED_ROWS), step = FEWEST_GATHERED_ROWS;
    if (has_tensor_against_grain(p))
        offer_groups(s, false, gathered, step);
    else
        offer_groups(s, false, GROUP_ELEMENTS / tw_reduced_length(p), 1);
    if (p->invariant || tw_rows(p) == 1)
        return;
    offer_groups(s, true, WIDEST_GROUP, step);
    if (even_group(p, gathered, step, s->threads) < even_group(p, WIDEST_GROUP, step, s->threads))
        offer_groups(s, true, gathered, step);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!p->reduced_axes) {
        tw_object(offers, "there is no reduction");
        return;
    }
    proposal s = { p, target, offers, 1, INFINITY };
    offer_all(&s);
    s.threads = offers->failed ? 1 : tw_worthwhile_threads(s.least_s, target);
    if (s.threads > 1)
        offer_all(&s);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const int32_t *knobs = candidate->knobs;
    const tw_reduce_choice choice = { { knobs[ACROSS], knobs[KEEP], knobs[BYPASS], knobs[GROUP] },
                                      knobs[THREADS],
                                      knobs[SPLITS],
                                      knobs[PREFETCH] };
    return tw_make_reduce_kernel(candidate->problem, tw_isa_of(target)->loops, &choice, kernel);
}

const tw_solver tw_cpu_reduce_solver = {
    .name = "cpu.reduce",
    .file = "src/backends/cpu/reduce/solver.c",
    .device = TW_CPU,
    .knob_names = { "threads", "across", "group", "splits", "keep", "prefetch", "bypass" },
    .propose = propose,
    .bind = bind,
};
