/* cpu.grouped and cpu.grouped_dots: the candidates of cpu.packed and cpu.dots, for a group of the average
 * size. */
#include "backends/cpu/grouped/solver.h"

#include <string.h>

#include "backends/cpu/grouped/kernel.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/rows.h"

static bool applies(const tw_problem *p, tw_offers *offers) {
    return tw_is_grouped(p) ? tw_can_start_at_any_row(p, offers)
                            : tw_object(offers, "takes only grouped products");
}

static bool packs_alike(const tw_candidate *a, const tw_candidate *b) {
    return memcmp(a->knobs + TW_FIRST_PACKING_KNOB, b->knobs + TW_FIRST_PACKING_KNOB,
                  sizeof a->knobs - TW_FIRST_PACKING_KNOB * sizeof *a->knobs) == 0;
}

/* `one` has the blocks and threads for a group, and `all` the children that pack every group's constants. */
static void offer_for_groups(const tw_problem *p, tw_candidate one, const tw_candidate *all,
                             tw_offers *offers) {
    const double groups = (double)tw_min(tw_batches(p), tw_rows(p));
    tw_problem grouped = *p;
    grouped.tensors = all->problem->tensors;
    one.problem = tw_offers_keep(offers, &grouped, sizeof grouped);
    one.child_count = all->child_count;
    memcpy(one.children, all->children, sizeof one.children);
    one.workspace_bytes = (size_t)tw_max((int64_t)one.workspace_bytes, (int64_t)tw_ungrouped_rows_bytes(p));
    one.cost = (tw_cost){ groups * one.cost.launch_s, groups * one.cost.math_s, groups * one.cost.memory_s,
                          groups * one.cost.epilogue_s };
    tw_offer(offers, &one);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, offers))
        return;
    const tw_solver *inner = solver->state;
    const int64_t rows = tw_ceil_div(tw_rows(p), tw_batches(p));
    const tw_problem one_group = tw_ungrouped(p, 1, rows), all_groups = tw_ungrouped(p, tw_batches(p), rows);
    tw_offers one = *offers, all = *offers;
    inner->propose(inner, &one_group, target, &one);
    inner->propose(inner, &all_groups, target, &all);
    offers->failed = one.failed || all.failed;
    offers->objection = one.objection;
    offers->buffer_count = all.buffer_count;
    offers->buffer_bytes = all.buffer_bytes;
    for (int i = 0; i < one.count && !offers->failed; i++) {
        int match = 0;
        while (match < all.count && !packs_alike(&one.candidates[i], &all.candidates[match]))
            match++;
        if (match < all.count)
            offer_for_groups(p, one.candidates[i], &all.candidates[match], offers);
    }
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    return tw_make_grouped_kernel(candidate->solver->state, candidate, target, device, kernel);
}

const tw_solver tw_cpu_grouped_solver = {
    .name = "cpu.grouped",
    .file = "src/backends/cpu/grouped/solver.c",
    .device = TW_CPU,
    .knob_names = { TW_NEST_KNOB_NAMES, "widen" },
    .state = (void *)&tw_cpu_packed_solver,
    .propose = propose,
    .bind = bind,
};

const tw_solver tw_cpu_grouped_dots_solver = {
    .name = "cpu.grouped_dots",
    .file = "src/backends/cpu/grouped/solver.c",
    .device = TW_CPU,
    .knob_names = { TW_NEST_KNOB_NAMES },
    .state = (void *)&tw_cpu_dots_solver,
    .propose = propose,
    .bind = bind,
};
