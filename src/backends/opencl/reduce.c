/* opencl.reduce: a team of work-items passes over a row once for each stage of its reductions, and once more
 * to store. */
#include <inttypes.h>
#include <math.h>

#include "backends/opencl/binary.h"
#include "backends/opencl/launch.h"
#include "backends/opencl/solvers.h"
#include "backends/opencl/source.h"
#include "jit/stages.h"

enum { TEAM, ITEMS };

static const int team_sizes[] = { 1, 16, 256 };

/* Instructions: to start a pass, and for each level of a team's tree. */
enum { PER_PASS = 60, PER_LEVEL = 30 };

static tw_opencl_grid grid_of(const tw_candidate *c) {
    return (tw_opencl_grid){ tw_ceil_div(tw_reduced_rows(c->problem), c->knobs[ITEMS] / c->knobs[TEAM]),
                             c->knobs[ITEMS] };
}

static tw_cost estimate(const tw_candidate *c, const tw_target *target) {
    const tw_problem *p = c->problem;
    int per_element = tw_epilogue_cost(p);
    const int team = c->knobs[TEAM], passes = tw_stage_count(p) + 1;
    for (int t = 0; t < p->tensor_count; t++) /* a lone item's neighbours have the next rows */
        per_element += tw_scatter_cost(target, team > 1 ? tw_column_stride(p, t) : tw_row_stride(p, t));
    const double per_pass =
        PER_PASS + PER_LEVEL * log2(team) + (double)tw_ceil_div(tw_reduced_length(p), team) * per_element;
    return tw_opencl_cost(p, target, grid_of(c).groups, c->knobs[ITEMS], passes * per_pass);
}

/* The team decides the order of a sum. So an invariant problem is offered only one, by its rows' length. */
static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!p->reduced_axes) {
        tw_object(offers, "there is no reduction");
        return;
    }
    if (!tw_require_opencl_types(p, target, offers))
        return;
    const tw_opencl_traits traits = tw_traits_of(target);
    const int64_t room =
        tw_min(traits.most_items, target->l1_bytes / TW_MAX_REDUCTIONS / (int)sizeof(double));
    int largest = 0;
    while (largest + 1 < TW_COUNT(team_sizes) &&
           team_sizes[largest + 1] <= tw_min(room, tw_reduced_length(p)))
        largest++;
    if (p->invariant && traits.is_cpu)
        largest = 0;
    for (int i = p->invariant ? largest : 0; i <= largest; i++) {
        const int team = team_sizes[i];
        tw_candidate c = { p, { [TEAM] = team, [ITEMS] = (int)tw_max(team, tw_usual_items(target)) } };
        c.cost = estimate(&c, target);
        tw_offer(offers, &c);
    }
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    uint64_t stores[2] = { 0 }; /* a bit for each tensor: of those stored once for a row, and of the others */
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE)
            stores[tw_varies_along_reduced(p, node->index)] |= UINT64_C(1) << node->index;
    tw_text_printf(source, "#define ROW_STORES 0x%" PRIX64 "UL\n#define ELEMENT_STORES 0x%" PRIX64 "UL\n",
                   stores[0], stores[1]);
    tw_render_opencl(source, candidate, "reduce.cl");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    return tw_opencl_bind(candidate->problem, grid_of(candidate), binary, device, kernel);
}

const tw_solver tw_opencl_reduce_solver = {
    .name = "opencl.reduce",
    .file = "src/backends/opencl/reduce.c",
    .device = TW_OPENCL,
    .knob_names = { [TEAM] = "team", [ITEMS] = "items" },
    .propose = propose,
    .render = render,
    .compile = tw_opencl_compile,
    .bind = bind,
};
