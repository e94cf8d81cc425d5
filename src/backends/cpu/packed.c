/* Two solvers on one loop nest. This file offers their candidates, blocking.c sizes those, and product.c runs
 * them. In cpu.packed a lane is one sum, which takes its terms in order. In cpu.dots the lanes share a sum,
 * so a B that is dense along the depth needs no packing, and a narrow one wastes no lanes. */
#include "backends/cpu/packed.h"

#include "backends/cpu/blocking.h"
#include "backends/cpu/channels_last.h"
#include "backends/cpu/estimate.h"
#include "backends/cpu/prepack.h"
#include "backends/cpu/target.h"
#include "backends/cpu/window.h"

enum { THREADS, BLOCK_M, BLOCK_N, BLOCK_K, PACK_A = TW_FIRST_PACKING_KNOB, PACK_B, WIDEN, REORDER };
enum { SHORT_RUN = 3 }; /* in steps */
enum { MOST_SHORT_RUN_COLUMNS = 128, MOST_SHORT_RUN_TERMS = 256 };
enum { MOST_DOTS_LINES = 32 }; /* with more rows and more columns, packing is cheaper than totalling lanes */

#define NO_FORM TW_FORM_COUNT

/* Forms */

static const tw_operand *first_b(const tw_problem *p) { return &p->products[0].b; }
static const tw_operand *last_b(const tw_problem *p) { return &p->products[p->product_count - 1].b; }

/* TW_NONE if a B is dequantised. */
static int type_of_b(const tw_problem *p) {
    const bool is_scaled = first_b(p)->decode == TW_DEQUANTISED || last_b(p)->decode == TW_DEQUANTISED;
    return is_scaled ? TW_NONE : (int)tw_operand_type(p, first_b(p));
}

static tw_form quantised_form(const tw_problem *p, const tw_operand *b) {
    if (b->decode != TW_DEQUANTISED)
        return NO_FORM;
    return tw_has_nibbles(b)                        ? TW_FORM_NIBBLES
           : tw_is_int8(p->tensors[b->tensor].type) ? TW_FORM_BYTES
                                                    : NO_FORM;
}

/* The form that needs no widening in registers. */
static tw_form direct_form(const tw_problem *p, const tw_isa *isa) {
    const tw_operand *a = &p->products[0].a;
    const tw_type type = tw_operand_type(p, a);
    if (tw_sum_type(p) == TW_I32) {
        for (tw_form form = TW_FORM_I8_BY_U8; form <= TW_FORM_U8_BY_U8; form++)
            if (tw_has_form(isa, form) && tw_forms[form].a == type)
                return form;
        return TW_FORM_I16_PAIRS;
    }
    if (type_of_b(p) == TW_BF16 && a->decode == TW_AS_STORED && tw_has_form(isa, TW_FORM_BF16_PAIRS))
        return TW_FORM_BF16_PAIRS;
    return type == TW_F64 ? TW_FORM_F64 : TW_FORM_F32;
}

/* The form that keeps B narrow in memory, and widens it in registers. */
static tw_form widening_form(const tw_problem *p, const tw_isa *isa) {
    const int type = type_of_b(p);
    if (type == TW_F16)
        return tw_has_form(isa, TW_FORM_F16) ? TW_FORM_F16 : NO_FORM;
    if (type != TW_NONE)
        return type == TW_BF16 || tw_is_fp8((tw_type)type) ? TW_FORM_BF16 : NO_FORM;
    const tw_form form = quantised_form(p, first_b(p));
    const bool suits = form != NO_FORM && form == quantised_form(p, last_b(p));
    return suits && tw_panels_for(p, isa, form).group_terms ? form : NO_FORM;
}

static tw_form dots_form(const tw_problem *p, const tw_isa *isa) {
    for (tw_form form = TW_FORM_DOTS_F32; form < TW_FORM_COUNT; form++)
        if (tw_has_form(isa, form) && (int)tw_forms[form].b == type_of_b(p))
            return form;
    return TW_FORM_DOTS_F32;
}

/* Packings */

static bool is_stored_as(const tw_problem *p, const tw_operand *operand, tw_type type) {
    return tw_is_plain(operand) && p->tensors[operand->tensor].type == type;
}

static bool is_dense_along_depth(const tw_problem *p, const tw_operand *operand) {
    return operand->depth_stride == 1 || p->depth == 1;
}

/* Short runs are slow to copy. But every tile looks up their addresses again, and their list is long. */
static bool can_list_runs(const tw_problem *p, tw_form form) {
    const tw_form_info *is = &tw_forms[form];
    const tw_run_shape run = tw_input_run(p);
    const bool takes_short_runs = tw_columns(p) <= MOST_SHORT_RUN_COLUMNS && p->depth <= MOST_SHORT_RUN_TERMS;
    return is->lanes == TW_ACROSS_COLUMNS && p->tensors[p->products[0].a.tensor].type == is->a &&
           run.stride == 1 && run.terms % is->terms == 0 &&
           (takes_short_runs || run.terms > SHORT_RUN * is->terms);
}

static tw_packing packing_of_a(const tw_problem *p, tw_form form) {
    const tw_operand *a = &p->products[0].a;
    if (tw_is_windowed(p))
        return can_list_runs(p, form) ? TW_IN_PLACE : TW_PACKED_PER_CALL;
    const bool fits = is_stored_as(p, a, tw_forms[form].a) && p->depth % tw_forms[form].terms == 0;
    return fits && is_dense_along_depth(p, a) ? TW_IN_PLACE : TW_PACKED_PER_CALL;
}

static bool can_read_in_place(const tw_problem *p, const tw_operand *b, tw_form form) {
    if (!is_stored_as(p, b, tw_forms[form].b) || tw_forms[form].terms > 1 || tw_is_windowed(p))
        return false;
    return tw_forms[form].lanes == TW_DOTS ? is_dense_along_depth(p, b) : tw_column_stride(p, b->tensor) == 1;
}

/* Of two products, each B is read in the best way that it can be, short of packing it if `packs`. */
static tw_blocking packings_for(const tw_problem *p, const tw_isa *isa, tw_form form, bool packs) {
    tw_blocking blocking = { tw_panels_for(p, isa, form), .threads = 1, .a = packing_of_a(p, form) };
    for (int i = 0; i < p->product_count; i++) {
        const tw_operand *b = &p->products[i].b;
        blocking.b[i] = tw_is_prepacked(p, b, form)               ? TW_PREPACKED
                        : !packs && can_read_in_place(p, b, form) ? TW_IN_PLACE
                                                                  : TW_PACKED_PER_CALL;
    }
    return blocking;
}

static tw_packing least_packing(const tw_problem *p, const tw_blocking *blocking) {
    return (tw_packing)tw_min(blocking->b[0], blocking->b[p->product_count - 1]);
}

/* Candidates */

/* What a form's candidates share: a child that packs each constant B, and a problem that reads the results.
 */
static tw_candidate prepack_constants(tw_candidate candidate, const tw_blocking *blocking,
                                      tw_offers *offers) {
    const tw_problem *p = candidate.problem;
    tw_tensor_info *tensors = NULL;
    for (int i = 0; i < p->product_count; i++) {
        const tw_operand *b = &p->products[i].b;
        if (blocking->b[i] == TW_PREPACKED && (tensors || tw_edit_problem(&candidate, offers, &tensors)))
            candidate.children[candidate.child_count++] =
                tw_prepack(p, b, &blocking->panels, offers, &tensors[b->tensor]);
    }
    return candidate;
}

static tw_candidate with_blocking(const tw_problem *p, const tw_target *target, const tw_blocking *b,
                                  tw_candidate candidate) {
    const tw_team team = tw_product_team(p, b);
    const tw_form form = b->panels.form;
    candidate.knobs[THREADS] = b->threads;
    candidate.knobs[BLOCK_M] = (int32_t)b->rows;
    candidate.knobs[BLOCK_N] = (int32_t)b->columns;
    candidate.knobs[BLOCK_K] = (int32_t)b->depth;
    candidate.knobs[PACK_A] = (int32_t)b->a;
    candidate.knobs[PACK_B] = (int32_t)least_packing(p, b);
    candidate.knobs[WIDEN] = form == widening_form(p, tw_isa_of(target));
    candidate.workspace_bytes = tw_team_workspace_bytes(&team);
    candidate.cost = tw_estimate_product(p, target, b);
    tw_count_waves(&candidate, b->rows, b->columns, b->threads);
    /* A block at the edge is cut short, so only the last vector of a row is padded. */
    const int64_t padded = tw_round_up(tw_columns(p), tw_vector_columns(tw_isa_of(target), form));
    candidate.padding = 1 - (double)tw_columns(p) / (double)padded;
    return candidate;
}

/* Offers one thread, and as many as the work is worth. */
static void offer_teams(const tw_candidate *start, const tw_target *target, tw_blocking blocking,
                        tw_offers *offers) {
    const tw_problem *p = start->problem;
    const tw_candidate base = prepack_constants(*start, &blocking, offers);
    blocking = tw_choose_blocks(p, target, blocking);
    tw_candidate candidate = with_blocking(p, target, &blocking, base);
    tw_offer(offers, &candidate);
    blocking.threads = tw_worthwhile_threads(tw_cost_seconds(&candidate.cost), target);
    if (blocking.threads > 1)
        blocking = tw_choose_blocks(p, target, blocking);
    if (blocking.threads > 1) {
        candidate = with_blocking(p, target, &blocking, base);
        tw_offer(offers, &candidate);
    }
}

static bool applies(const tw_problem *p, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "needs a product");
    const tw_type type = tw_operand_type(p, &p->products[0].a);
    if (!tw_is_float(type) && !tw_is_int8(type))
        return tw_object(offers, "takes floats and 8-bit integers, and this product is of %s",
                         tw_type_name(type));
    for (const tw_product *product = p->products; product < p->products + p->product_count; product++) {
        if (product->a.fetch > TW_WINDOWED || product->b.fetch != TW_STRIDED)
            return tw_object(offers, "takes only strided operands and windows");
        if (type == TW_F64 && (product->a.decode != TW_AS_STORED || product->b.decode != TW_AS_STORED))
            return tw_object(offers, "does not dequantise to f64");
    }
    return true;
}

/* A constant is packed in one form for every number of rows: the narrowest. In place, it comes first, so that
 * it wins where memory bounds both. */
static void offer_forms(const tw_candidate *start, const tw_target *target, tw_offers *offers) {
    const tw_problem *p = start->problem;
    const tw_isa *isa = tw_isa_of(target);
    const tw_form direct = direct_form(p, isa), widening = widening_form(p, isa);
    const bool is_as_narrow = direct == TW_FORM_BF16_PAIRS;
    const bool is_scaled = widening != NO_FORM && tw_forms[widening].lanes == TW_QUANTISED;
    bool is_kept_narrow = false;
    /* These two sum in another order than the direct form. */
    if (widening != NO_FORM && !(p->invariant && (is_as_narrow || is_scaled))) {
        const tw_blocking blocking = packings_for(p, isa, widening, false);
        const bool prepacks =
            blocking.b[0] == TW_PREPACKED || blocking.b[p->product_count - 1] == TW_PREPACKED;
        if (prepacks ? !is_as_narrow : is_scaled || least_packing(p, &blocking) == TW_IN_PLACE)
            offer_teams(start, target, blocking, offers);
        is_kept_narrow = prepacks && !is_as_narrow && !is_scaled;
    }
    if (is_kept_narrow)
        return;
    const tw_blocking blocking = packings_for(p, isa, direct, false);
    offer_teams(start, target, blocking, offers);
    if (least_packing(p, &blocking) == TW_IN_PLACE)
        offer_teams(start, target, packings_for(p, isa, direct, true), offers);
}

static void propose_packed(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                           tw_offers *offers) {
    if (!applies(p, offers))
        return;
    offer_forms(&(tw_candidate){ p }, target, offers);
    if (tw_is_windowed(p) && tw_abs(p->products[0].a.depth_stride) > 1) {
        tw_candidate reordered = tw_reorder_input(p, offers);
        reordered.knobs[REORDER] = true;
        offer_forms(&reordered, target, offers);
    }
}

static void propose_dots(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                         tw_offers *offers) {
    const tw_isa *isa = tw_isa_of(target);
    if (!applies(p, offers))
        return;
    if (p->invariant)
        tw_object(offers, "sums in another order than cpu.packed, which invariant=True forbids");
    else if (tw_min(tw_rows(p), tw_columns(p)) > MOST_DOTS_LINES)
        tw_object(offers, "is for at most %d rows, or as few columns", MOST_DOTS_LINES);
    else
        offer_teams(&(tw_candidate){ p }, target, packings_for(p, isa, dots_form(p, isa), false), offers);
}

static tw_status bind_form(const tw_candidate *candidate, const tw_isa *isa, tw_form form,
                           tw_kernel **kernel) {
    const int32_t *knobs = candidate->knobs;
    tw_blocking blocking = packings_for(candidate->problem, isa, form, knobs[PACK_B] != TW_IN_PLACE);
    blocking.threads = knobs[THREADS];
    blocking.rows = knobs[BLOCK_M];
    blocking.columns = knobs[BLOCK_N];
    blocking.depth = knobs[BLOCK_K];
    return tw_product_bind(candidate->problem, isa, &blocking, kernel);
}

static tw_status bind_packed(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                             tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_isa *isa = tw_isa_of(target);
    return bind_form(candidate, isa, candidate->knobs[WIDEN] ? widening_form(p, isa) : direct_form(p, isa),
                     kernel);
}

static tw_status bind_dots(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                           tw_device *device, tw_kernel **kernel) {
    return bind_form(candidate, tw_isa_of(target), dots_form(candidate->problem, tw_isa_of(target)), kernel);
}

const tw_solver tw_cpu_packed_solver = {
    .name = "cpu.packed",
    .file = "src/backends/cpu/packed.c",
    .device = TW_CPU,
    .knob_names = { TW_NEST_KNOB_NAMES, [WIDEN] = "widen", [REORDER] = "reorder" },
    .propose = propose_packed,
    .bind = bind_packed,
};

const tw_solver tw_cpu_dots_solver = {
    .name = "cpu.dots",
    .file = "src/backends/cpu/packed.c",
    .device = TW_CPU,
    .knob_names = { TW_NEST_KNOB_NAMES },
    .propose = propose_dots,
    .bind = bind_dots,
};
