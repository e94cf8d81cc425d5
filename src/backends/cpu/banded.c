/* cpu.banded: products whose rows are reduced. A thread takes a band of rows through cpu.packed into its own
 * scratch, and at once through cpu.reduce, so the sums stay in its cache. */
#include "backends/cpu/banded.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/pack.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/reduce/solver.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/share.h"
#include "backends/cpu/target.h"
#include "base/machine.h"

/* The other knobs are those of cpu.packed, for one band. */
enum { THREADS, BAND = 7 };
enum { FEWEST_ROWS = 48 /* to pay for reading B again */, MOST_SUMS_BYTES = 4 << 20 };

/* One band, as two problems. Their last tensors hold the sums. */
typedef struct {
    tw_problem product, reduction;
    tw_tensor_info product_tensors[TW_MAX_TENSORS], reduction_tensors[TW_MAX_TENSORS];
    tw_node product_nodes[2 * TW_MAX_PRODUCTS], reduction_nodes[TW_MAX_NODES];
} halves;

static int64_t row_bytes(const tw_problem *p) {
    return tw_odd_lines(tw_columns(p) * tw_type_size(tw_sum_type(p)));
}

static size_t sums_bytes(const tw_problem *p, int64_t rows) {
    return (size_t)(p->product_count * rows * row_bytes(p));
}

static void halve(const tw_problem *band, halves *h) {
    const tw_type type = tw_sum_type(band);
    const int products = band->product_count, first_sums = band->tensor_count;
    memcpy(h->product_tensors, band->tensors, (size_t)first_sums * sizeof *band->tensors);
    for (int i = 0; i < products; i++) {
        tw_tensor_info *sums = &h->product_tensors[first_sums + i];
        *sums = (tw_tensor_info){ TW_VARIABLE, type, first_sums + i, .alignment = 16 };
        sums->strides[band->rank - 2] = row_bytes(band) / tw_type_size(type);
        sums->strides[band->rank - 1] = 1;
        h->product_nodes[i] = (tw_node){ TW_OP_PRODUCT, type, .index = i };
        h->product_nodes[products + i] = (tw_node){ TW_OP_STORE, type, { i }, first_sums + i };
    }
    h->product = h->reduction = *band;
    h->product.tensor_count = h->reduction.tensor_count = first_sums + products;
    h->product.tensors = h->product_tensors;
    h->product.nodes = h->product_nodes;
    h->product.node_count = 2 * products;
    h->product.reduced_axes = 0;

    for (int t = 0; t < h->product.tensor_count; t++) /* operands that it does not read have no strides */
        h->reduction_tensors[t] = (tw_tensor_info){ TW_BY_VALUE, TW_F32, h->product_tensors[t].buffer };
    for (int i = 0; i < band->node_count; i++) {
        tw_node *node = &h->reduction_nodes[i];
        *node = band->nodes[i];
        if (node->op == TW_OP_PRODUCT)
            *node = (tw_node){ TW_OP_LOAD, type, .index = first_sums + node->index };
        if (node->op == TW_OP_LOAD || node->op == TW_OP_STORE)
            h->reduction_tensors[node->index] = h->product_tensors[node->index];
    }
    h->reduction.tensors = h->reduction_tensors;
    h->reduction.nodes = h->reduction_nodes;
    h->reduction.product_count = 0;
}

static tw_target one_core_of(const tw_target *target) {
    tw_target core = *target;
    core.cores = 1;
    return core;
}

/* For so many rows of one batch. NULL if there is no memory. */
static const tw_candidate *choose_reduction(const tw_problem *p, int64_t rows, const tw_target *core,
                                            tw_arena *arena, halves *h) {
    tw_tensor_info tensors[TW_MAX_TENSORS];
    const tw_problem band = tw_some_rows(p, rows, tensors);
    halve(&band, h);
    tw_offers offers = { &tw_cpu_reduce_solver, arena };
    tw_cpu_reduce_solver.propose(offers.solver, &h->reduction, core, &offers);
    return offers.failed || !offers.count ? NULL : tw_fastest(offers.candidates, offers.count);
}

/* Running */

typedef struct {
    tw_kernel kernel;
    tw_problem *problem;
    tw_team team;
    int64_t band, bands;
    tw_kernel *steps[2][2]; /* the product and the reduction: for a whole band, and for the last */
} banded_kernel;

/* With no lookups, the inner kernels cannot fail. */
static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const banded_kernel *self = (const banded_kernel *)kernel;
    const tw_problem *p = self->problem;
    const tw_context context = { .workspace = (char *)scratch + sums_bytes(p, self->band) };
    tw_value starts[TW_MAX_TENSORS];
    for (int i = 0; i < p->product_count; i++)
        starts[p->tensor_count + i].address = (char *)scratch + i * self->band * row_bytes(p);
    for (int64_t task; tw_take_task(share, &task);) {
        const int64_t band = task % self->bands;
        tw_find_starts(p, buffers, task / self->bands, band * self->band, starts);
        tw_kernel *const *steps = self->steps[band == self->bands - 1];
        for (int i = 0; i < 2; i++)
            (void)steps[i]->run(steps[i], starts, &context);
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    tw_team_run(&((const banded_kernel *)kernel)->team, kernel, buffers, context);
    return TW_OK;
}

/* Proposing */

static int64_t last_band(const tw_problem *p, int64_t band) { return (tw_rows(p) - 1) % band + 1; }

static tw_team team_for(const tw_problem *p, int threads, int64_t band, size_t inner_bytes) {
    return (tw_team){ work, threads, tw_batches(p) * tw_ceil_div(tw_rows(p), band),
                      sums_bytes(p, band) + (size_t)tw_round_up((int64_t)inner_bytes, TW_CACHE_LINE) };
}

static bool applies(const tw_problem *p, tw_offers *offers) {
    if (!p->product_count || !p->reduced_axes)
        return tw_object(offers, "takes only products whose rows are reduced");
    if (sums_bytes(p, TW_TILE_ROWS) > MOST_SUMS_BYTES ||
        p->tensor_count + p->product_count > TW_MAX_TENSORS / 2)
        return tw_object(offers, "has no room for such long rows, or so many tensors");
    return tw_can_start_at_any_row(p, offers);
}

/* Its sums take half of L2 if they can, and the threads get as many each. */
static int64_t choose_band(const tw_problem *p, const tw_target *target) {
    const int64_t bytes = tw_max(1, (int64_t)sums_bytes(p, 1));
    const int64_t most = tw_min(tw_max(target->l2_bytes / 2 / bytes, FEWEST_ROWS), MOST_SUMS_BYTES / bytes);
    const int64_t bands = tw_round_up(tw_ceil_div(tw_rows(p), most), tw_batches(p) > 1 ? 1 : target->cores);
    return tw_min(tw_rows(p), tw_round_up(tw_ceil_div(tw_rows(p), bands), TW_TILE_ROWS));
}

/* The halves' estimates take their tensors for cached, but an ordinary store waits for its line. */
static tw_cost estimate(const tw_problem *p, const tw_team *team, double task_s, const tw_target *target) {
    const double bytes = tw_problem_bytes(p), rate = tw_bytes_per_second(target, team->threads, bytes);
    tw_cost cost = { tw_launch_seconds(team->threads),
                     (double)tw_ceil_div(team->tasks, team->threads) * task_s, bytes / rate };
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if ((node->op == TW_OP_LOAD || node->op == TW_OP_STORE) && tw_row_stride(p, node->index) &&
            tw_column_stride(p, node->index))
            cost.epilogue_s += 2 * (double)tw_result_elements(p) * tw_type_size(node->type) / rate;
    return cost;
}

/* `one` is cpu.packed's, for one band of every batch, so its children pack all the constants. */
static void offer(const tw_problem *p, tw_candidate one, const tw_candidate *reduction,
                  size_t reduction_bytes, const tw_target *target, tw_offers *offers) {
    const int64_t band = tw_rows(one.problem);
    const double task_s =
        tw_cost_seconds(&one.cost) / (double)tw_batches(p) + tw_cost_seconds(&reduction->cost);
    tw_team team =
        team_for(p, 1, band, one.workspace_bytes > reduction_bytes ? one.workspace_bytes : reduction_bytes);
    team.threads = (int)tw_min(team.tasks, tw_worthwhile_threads(task_s * (double)team.tasks, target));
    tw_problem whole = *p;
    whole.tensors =
        tw_offers_keep(offers, one.problem->tensors, (size_t)p->tensor_count * sizeof *p->tensors);
    one.problem = tw_offers_keep(offers, &whole, sizeof whole);
    one.knobs[THREADS] = team.threads;
    one.knobs[BAND] = (int32_t)band;
    one.workspace_bytes = tw_team_workspace_bytes(&team);
    one.cost = estimate(p, &team, task_s, target);
    one.waves = (double)team.tasks / team.threads;
    tw_offer(offers, &one);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, offers))
        return;
    const tw_target core = one_core_of(target);
    tw_problem band = *p;
    const int64_t rows = band.extents[p->rank - 2] = choose_band(p, target);
    halves h;
    const tw_candidate *last = choose_reduction(p, last_band(p, rows), &core, offers->arena, &h),
                       *reduction = choose_reduction(p, rows, &core, offers->arena, &h);
    halve(&band, &h);
    tw_offers products = *offers;
    tw_cpu_packed_solver.propose(&tw_cpu_packed_solver, &h.product, &core, &products);
    offers->failed = products.failed || !reduction || !last;
    offers->objection = products.objection;
    offers->buffer_count = products.buffer_count;
    offers->buffer_bytes = products.buffer_bytes;
    for (int i = 0; i < products.count && !offers->failed; i++)
        offer(p, products.candidates[i], reduction,
              (size_t)tw_max((int64_t)reduction->workspace_bytes, (int64_t)last->workspace_bytes), target,
              offers);
}

/* Binding */

static void free_kernel(tw_kernel *kernel) {
    banded_kernel *self = (banded_kernel *)kernel;
    for (int last = 0; last < 2; last++)
        for (int i = 0; i < 2; i++)
            if (self->steps[last][i])
                self->steps[last][i]->free(self->steps[last][i]);
    free(self->problem);
    free(self);
}

static tw_status bind_band(const tw_candidate *candidate, int64_t rows, const tw_target *target,
                           tw_device *device, tw_kernel *steps[2]) {
    const tw_target core = one_core_of(target);
    tw_arena arena = { 0 };
    halves h;
    const tw_candidate *reduction = choose_reduction(candidate->problem, rows, &core, &arena, &h);
    tw_candidate product = *candidate;
    product.problem = &h.product;
    product.knobs[THREADS] = 1;
    tw_status status =
        reduction ? tw_cpu_packed_solver.bind(&product, &core, NULL, device, &steps[0]) : TW_OUT_OF_MEMORY();
    if (status == TW_OK)
        status = tw_cpu_reduce_solver.bind(reduction, &core, NULL, device, &steps[1]);
    tw_arena_free(&arena);
    return status;
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const int64_t band = candidate->knobs[BAND];
    banded_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (banded_kernel){ { run, free_kernel },
                             tw_problem_clone(p),
                             team_for(p, candidate->knobs[THREADS], band, 0),
                             band,
                             tw_ceil_div(tw_rows(p), band) };
    self->team.scratch_bytes +=
        (candidate->workspace_bytes - tw_team_workspace_bytes(&self->team)) / (size_t)self->team.threads;
    tw_status status =
        self->problem ? bind_band(candidate, band, target, device, self->steps[0]) : TW_OUT_OF_MEMORY();
    if (status == TW_OK)
        status = bind_band(candidate, last_band(p, band), target, device, self->steps[1]);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}

const tw_solver tw_cpu_banded_solver = {
    .name = "cpu.banded",
    .file = "src/backends/cpu/banded.c",
    .device = TW_CPU,
    .knob_names = { TW_NEST_KNOB_NAMES, "widen", [BAND] = "band" },
    .reduces_products = true,
    .propose = propose,
    .bind = bind,
};
