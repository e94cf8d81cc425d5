/* cpu.packed: products that are summed in f32. This file offers the candidates, blocking.c sizes them, and
 * product.c runs them. Every candidate sums in plain order of k, and so gives the same bits. */
#include "backends/cpu/packed.h"

#include "backends/cpu/blocking.h"
#include "backends/cpu/pack.h"
#include "backends/cpu/target.h"

enum { THREADS, BLOCK_M, BLOCK_N, BLOCK_K, PACK_A, PACK_B };

static const tw_tensor_info *tensor_of(const tw_problem *p, const tw_operand *operand) {
    return &p->tensors[operand->tensor];
}

static bool applies(const tw_problem *p, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "needs a product");
    if (tw_sum_type(p) != TW_F32)
        return tw_object(offers, "sums in f32, and this product needs %s", tw_type_name(tw_sum_type(p)));
    for (int i = 0; i < p->product_count; i++)
        if (!tw_is_plain(&p->products[i].a) || !tw_is_plain(&p->products[i].b))
            return tw_object(offers, "takes only strided operands, as they are stored");
    return true;
}

static bool can_read_a_in_place(const tw_problem *p) {
    const tw_operand *a = &p->products[0].a;
    return tensor_of(p, a)->type == TW_F32 && (a->depth_stride == 1 || p->depth == 1);
}

static bool can_read_b_in_place(const tw_problem *p) {
    for (int i = 0; i < p->product_count; i++) {
        const tw_operand *b = &p->products[i].b;
        if (!tw_is_prepacked(p, b) &&
            (tensor_of(p, b)->type != TW_F32 || tw_column_stride(p, b->tensor) != 1))
            return false;
    }
    return true;
}

/* What all candidates share: a child that packs each constant B, and a problem that reads the results. */
static tw_candidate prepack_constants(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    tw_candidate candidate = { 0 };
    tw_problem rewritten = *p;
    tw_tensor_info *tensors = tw_offers_keep(offers, p->tensors, (size_t)p->tensor_count * sizeof *tensors);
    for (int i = 0; tensors && i < p->product_count; i++) {
        const tw_operand *b = &p->products[i].b;
        if (tw_is_prepacked(p, b))
            candidate.children[candidate.child_count++] =
                tw_prepack(p, b, tw_isa_of(target), offers, &tensors[b->tensor]);
    }
    rewritten.tensors = tensors;
    candidate.problem = tw_offers_keep(offers, &rewritten, sizeof rewritten);
    return candidate;
}

static tw_candidate with_blocking(const tw_problem *p, const tw_target *target, const tw_blocking *b,
                                  tw_candidate candidate) {
    const tw_team team = tw_product_team(p, b);
    candidate.knobs[THREADS] = b->threads;
    candidate.knobs[BLOCK_M] = (int32_t)b->rows;
    candidate.knobs[BLOCK_N] = (int32_t)b->columns;
    candidate.knobs[BLOCK_K] = (int32_t)b->depth;
    candidate.knobs[PACK_A] = (int32_t)b->a;
    candidate.knobs[PACK_B] = (int32_t)b->b;
    candidate.workspace_bytes = tw_team_workspace_bytes(&team);
    candidate.cost = tw_estimate_product(p, target, b);
    tw_count_waves(&candidate, b->rows, b->columns, b->threads);
    /* A block at the edge is cut short, so only the last vector of a row is padded. */
    candidate.padding =
        1 - (double)tw_columns(p) / (double)tw_round_up(tw_columns(p), tw_isa_of(target)->lanes);
    return candidate;
}

/* Offers one thread, and as many as the work is worth. */
static void offer_teams(const tw_problem *p, const tw_target *target, tw_packing b, const tw_candidate *base,
                        tw_offers *offers) {
    const tw_packing a = can_read_a_in_place(p) ? TW_IN_PLACE : TW_PACKED_PER_CALL;
    tw_blocking blocking = tw_choose_blocks(p, target, (tw_blocking){ 1, .a = a, .b = b });
    tw_candidate candidate = with_blocking(p, target, &blocking, *base);
    tw_offer(offers, &candidate);
    blocking.threads = tw_worthwhile_threads(tw_cost_seconds(&candidate.cost), target);
    if (blocking.threads > 1)
        blocking = tw_choose_blocks(p, target, blocking);
    if (blocking.threads > 1) {
        candidate = with_blocking(p, target, &blocking, *base);
        tw_offer(offers, &candidate);
    }
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, offers))
        return;
    tw_candidate candidate = prepack_constants(p, target, offers);
    if (candidate.child_count == p->product_count) {
        offer_teams(p, target, TW_PREPACKED, &candidate, offers);
        return;
    }
    if (can_read_b_in_place(p)) /* first, so that it wins where memory bounds both */
        offer_teams(p, target, TW_IN_PLACE, &candidate, offers);
    offer_teams(p, target, TW_PACKED_PER_CALL, &candidate, offers);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const int32_t *knobs = candidate->knobs;
    const tw_blocking blocking = {
        knobs[THREADS],           knobs[BLOCK_M], knobs[BLOCK_N], knobs[BLOCK_K], (tw_packing)knobs[PACK_A],
        (tw_packing)knobs[PACK_B]
    };
    return tw_product_bind(candidate->problem, tw_isa_of(target), &blocking, kernel);
}

const tw_solver tw_cpu_packed_solver = {
    .name = "cpu.packed",
    .file = "src/backends/cpu/packed.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads",
                    [BLOCK_M] = "block_m",
                    [BLOCK_N] = "block_n",
                    [BLOCK_K] = "block_k",
                    [PACK_A] = "pack_a",
                    [PACK_B] = "pack_b" },
    .propose = propose,
    .bind = bind,
};
