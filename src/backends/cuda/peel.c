/* cuda.peel: a last wave of tiles that would leave most cores idle. A child computes the whole waves. The few
 * lines that are left are a product of their own, whose depth cuda.wgmma can split among all the cores. */
#include <string.h>

#include "backends/cuda/solvers.h"
#include "backends/cuda/wgmma.h"

enum { PEELED = sizeof(tw_wgmma_config) / sizeof(int32_t), MOST_PEELED = 256, LEAST_DEPTH = 1024 };

/* Below this share of useful work, in the best of the large tiles, a second kernel may pay. */
#define POOR_USE 0.88

static const struct {
    int sides[2];
} tiles[] = { { { 128, 256 } }, { { 128, 192 } }, { { 192, 128 } }, { { 128, 128 } } };

typedef struct {
    int axis;
    int64_t lines; /* at the end; none if there is nothing to gain */
} peeling;

static peeling choose_peeling(const tw_problem *p, int64_t cores) {
    peeling best = { 0, MOST_PEELED + 1 };
    for (int i = 0; i < TW_COUNT(tiles); i++) {
        const int64_t sides[] = { tiles[i].sides[0], tiles[i].sides[1] / p->product_count };
        const int64_t counts[] = { tw_ceil_div(tw_rows(p), sides[0]), tw_ceil_div(tw_columns(p), sides[1]) };
        const int64_t waves = tw_ceil_div(counts[0] * counts[1], cores);
        if ((double)tw_result_elements(p) >= POOR_USE * (double)(waves * cores * sides[0] * sides[1]))
            return (peeling){ 0 };
        for (int axis = 0; axis < 2; axis++) {
            const int64_t kept = (waves - 1) * cores / counts[!axis] * sides[axis];
            if (kept > 0 && p->extents[axis] - kept < best.lines)
                best = (peeling){ axis, p->extents[axis] - kept };
        }
    }
    return best.lines <= MOST_PEELED ? best : (peeling){ 0 };
}

/* NULL if there is no memory. */
static const tw_problem *slice(const tw_problem *whole, int axis, int64_t first, int64_t count,
                               tw_offers *offers) {
    tw_tensor_info *tensors;
    tw_problem *p = tw_edit_problem(&(tw_candidate){ whole }, offers, &tensors);
    for (int t = 0; p && t < p->tensor_count; t++) {
        tensors[t].offset += first * tensors[t].strides[axis];
        tensors[t].strides[axis] *= count > 1;
    }
    if (p)
        p->extents[axis] = count;
    return p;
}

static bool applies(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0 || p->rank > 2 || p->depth < LEAST_DEPTH || p->invariant)
        return tw_object(offers, "takes unbatched products of at least %d terms, without invariant=True",
                         LEAST_DEPTH);
    if (!choose_peeling(p, target->cores).lines)
        return tw_object(offers, "the last wave of tiles is not nearly empty");
    return tw_require_plain(p, offers) && tw_wgmma_applies(p, target, offers);
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (!applies(p, target, offers))
        return;
    const peeling peeled = choose_peeling(p, target->cores);
    const int64_t kept = p->extents[peeled.axis] - peeled.lines;
    tw_candidate whole = { p };
    tw_wgmma_prepare_operands(&whole, offers); /* a child can have no children */
    const tw_problem *waves = slice(whole.problem, peeled.axis, 0, kept, offers),
                     *rest = slice(whole.problem, peeled.axis, kept, peeled.lines, offers);
    if (!waves || !rest)
        return;
    whole.children[whole.child_count++] = (tw_child){ waves, &tw_cuda_wgmma_solver };
    tw_wgmma_propose(solver, rest, target, offers);
    for (tw_candidate *one = offers->candidates; offers->count && one < offers->candidates + offers->count;
         one++) {
        one->knobs[PEELED] = (int32_t)peeled.lines;
        one->child_count = whole.child_count;
        memcpy(one->children, whole.children, sizeof whole.children);
    }
}

const tw_solver tw_cuda_peel_solver = {
    .name = "cuda.peel",
    .file = "src/backends/cuda/peel.c",
    .device = TW_CUDA,
    .knob_names = { TW_WGMMA_KNOB_NAMES, "peeled" },
    .propose = propose,
    .render = tw_wgmma_render,
    .compile = tw_wgmma_compile,
    .bind = tw_wgmma_bind,
};
