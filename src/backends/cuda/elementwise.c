/* cuda.elementwise: work with no product and no reduction, at any strides, with its lookups. */
#include "backends/cuda/elementwise.h"

#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

enum { WIDTH, ROWS };
enum { THREADS = 256, LANES_PER_CORE = 128, MAX_BLOCKS = 1 << 30, TRANSPOSING_ROWS = 16 };

tw_cost tw_elementwise_cost(const tw_problem *p, const tw_target *target) {
    const double elements = (double)tw_result_elements(p);
    return (tw_cost){
        .launch_s = TW_CUDA_LAUNCH_S,
        .math_s = elements * tw_epilogue_cost(p) / (LANES_PER_CORE * target->clock_hz * target->cores),
        .memory_s = tw_problem_bytes(p) / (TW_CUDA_MEMORY_EFFICIENCY * target->memory_bytes_per_s)
    };
}

/* Wide strips pay only if they are stored whole: scattered, neighbouring threads should store neighbours. */
int tw_strip_width(const tw_problem *p, int most) {
    int width = most;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE) {
            width = (int)tw_min(width, 16 / tw_type_size(node->type));
            width = tw_has_packed_strips(p, node->index, width) ? width : 1;
        }
    return width;
}

static bool transposes(const tw_problem *p) {
    for (int t = 0; t < p->tensor_count; t++)
        if (tw_row_stride(p, t) != 0 && tw_abs(tw_row_stride(p, t)) < tw_abs(tw_column_stride(p, t)))
            return tw_rows(p) >= TRANSPOSING_ROWS;
    return false;
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (p->product_count > 0) {
        tw_object(offers, "there is a product");
    } else if (p->reduced_axes) {
        tw_object(offers, "takes no reductions");
    } else {
        const int width = tw_strip_width(p, 8), rows = !transposes(p) ? 1 : width > 1 ? TRANSPOSING_ROWS : 4;
        tw_offer(offers, &(tw_candidate){
                             p, { [WIDTH] = width, [ROWS] = rows }, .cost = tw_elementwise_cost(p, target) });
    }
}

void tw_render_strips(tw_text *source, const tw_problem *p, int width, int rows) {
    tw_render_strip_ways(source, p, width);
    tw_render_strip_lookups(source, p, width);
    tw_define_integer(source, "THREADS", THREADS);
    tw_define_integer(source, "ROWS", rows);
    tw_text_put(source, "#include \"elementwise.cuh\"\n");
}

tw_launcher tw_strips_launcher(const tw_problem *p, int width, int rows) {
    const int64_t strips = tw_batches(p) * tw_round_up(tw_rows(p), rows) * tw_ceil_div(tw_columns(p), width);
    return (tw_launcher){ .blocks = (unsigned)tw_min(tw_ceil_div(strips, THREADS), MAX_BLOCKS),
                          .threads = THREADS };
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    tw_render_epilogue(source, "tw_elementwise", candidate->problem, NULL, target);
    tw_render_strips(source, candidate->problem, candidate->knobs[WIDTH], candidate->knobs[ROWS]);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_launcher launcher = tw_strips_launcher(p, candidate->knobs[WIDTH], candidate->knobs[ROWS]);
    return tw_bind_strided(p, (tw_strided_launch){ "tw_elementwise", launcher }, binary, device, kernel);
}

const tw_solver tw_cuda_elementwise_solver = {
    .name = "cuda.elementwise",
    .file = "src/backends/cuda/elementwise.c",
    .device = TW_CUDA,
    .knob_names = { [WIDTH] = "width", [ROWS] = "rows" },
    .propose = propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
