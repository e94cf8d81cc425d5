/* The two solvers whose work-items each finish elements alone: opencl.elementwise, and opencl.direct for
 * products too thin to fill a tile, such as depthwise convolutions. */
#include "backends/opencl/binary.h"
#include "backends/opencl/launch.h"
#include "backends/opencl/solvers.h"
#include "backends/opencl/source.h"

enum { ITEMS };

/* Instructions: for a term that comes straight from memory, for its window, and for finding a row. */
enum { PER_TERM = 12, PER_WINDOW_TERM = 8, PER_ROW = 60 };
/* An item takes elements until it has about so many, which repays what starting it costs. */
enum { PER_ITEM_ON_A_CPU = 20000, PER_ITEM_ON_A_GPU = 100 };

static double instructions_per_element(const tw_problem *p, const tw_target *target) {
    int per_term = tw_is_windowed(p) * PER_WINDOW_TERM;
    for (int i = 0; i < p->product_count; i++)
        per_term += PER_TERM + tw_scatter_cost(target, tw_column_stride(p, p->products[i].b.tensor));
    return (double)p->depth * per_term + tw_epilogue_cost(p) + 2 * p->tensor_count +
           PER_ROW / (double)tw_columns(p);
}

static tw_opencl_grid grid_of(const tw_problem *p, const tw_target *target, int items) {
    const double wanted = tw_traits_of(target).is_cpu ? PER_ITEM_ON_A_CPU : PER_ITEM_ON_A_GPU;
    const int64_t elements = tw_result_elements(p);
    const int64_t share = items * tw_min(1 + (int64_t)(wanted / instructions_per_element(p, target)),
                                         tw_ceil_div(elements, items));
    return (tw_opencl_grid){ tw_ceil_div(elements, share), items, share };
}

static void offer(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    const tw_opencl_grid grid = grid_of(p, target, tw_usual_items(target));
    const double instructions = (double)grid.share / grid.items * instructions_per_element(p, target);
    tw_offer(offers,
             &(tw_candidate){ p,
                              { [ITEMS] = grid.items },
                              .cost = tw_opencl_cost(p, target, grid.groups, grid.items, instructions) });
}

bool tw_require_opencl_product(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    if (p->product_count == 0)
        return tw_object(offers, "there is no product");
    if (p->products[0].a.decode != TW_AS_STORED || p->products[0].b.decode != TW_AS_STORED)
        return tw_object(offers, "takes operands only as they are stored");
    return tw_require_opencl_types(p, target, offers);
}

static void propose_direct(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                           tw_offers *offers) {
    if (tw_is_grouped(p))
        tw_object(offers, "takes no grouped products");
    else if (tw_require_opencl_product(p, target, offers))
        offer(p, target, offers);
}

static void propose_elementwise(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                                tw_offers *offers) {
    if (p->product_count > 0)
        tw_object(offers, "there is a product");
    else if (p->reduced_axes)
        tw_object(offers, "takes no reductions");
    else if (tw_require_opencl_types(p, target, offers))
        offer(p, target, offers);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    tw_render_opencl(source, candidate, "plain.cl");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    return tw_opencl_bind(p, grid_of(p, target, candidate->knobs[ITEMS]), binary, device, kernel);
}

const tw_solver tw_opencl_direct_solver = {
    .name = "opencl.direct",
    .file = "src/backends/opencl/plain.c",
    .device = TW_OPENCL,
    .knob_names = { [ITEMS] = "items" },
    .propose = propose_direct,
    .render = render,
    .compile = tw_opencl_compile,
    .bind = bind,
};

const tw_solver tw_opencl_elementwise_solver = {
    .name = "opencl.elementwise",
    .file = "src/backends/opencl/plain.c",
    .device = TW_OPENCL,
    .knob_names = { [ITEMS] = "items" },
    .propose = propose_elementwise,
    .render = render,
    .compile = tw_opencl_compile,
    .bind = bind,
};
