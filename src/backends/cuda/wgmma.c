/* Writes the head of kernels/wgmma.cuh for a configuration, judges what it compiles to, and launches it. */
#include "backends/cuda/wgmma.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/binary.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"

enum { FUSED_SPILL_LIMIT = 128, WARM_BYTES = 6 << 20 };
_Static_assert(1 + TW_MAX_PRODUCTS + TW_WGMMA_MAX_STAGED <= TW_MAX_MAPS, "a map for each");

/* A candidate, spelled out. */
typedef struct {
    const tw_problem *problem;
    tw_wgmma_config config;
    tw_wgmma_layout layout;
    bool a_transposed, b_transposed;
    const char *type;
    char name[64];
} design;

typedef struct {
    tw_kernel kernel;
    tw_launcher launcher;
    tw_problem *problem;
    tw_schedule_argument schedule;
    tw_map_list maps;
} wgmma_kernel;

static void spell_out(const tw_candidate *candidate, const tw_target *target, design *d) {
    const tw_problem *p = d->problem = candidate->problem;
    memcpy(&d->config, candidate->knobs, sizeof d->config);
    tw_wgmma_lay_out(p, target, &d->config, &d->layout);
    d->a_transposed = tw_order_of(p, &p->products[0].a, p->rank - 2) == TW_LINES_ADJACENT;
    d->b_transposed = tw_order_of(p, &p->products[0].b, p->rank - 1) == TW_LINES_ADJACENT;
    d->type = tw_type_name(p->tensors[p->products[0].a.tensor].type);
    snprintf(d->name, sizeof d->name, "tw_wgmma_%s_%dx%d%s", d->type, d->config.tile_m, d->config.tile_n,
             d->config.pingpong ? "_pingpong" : "");
}

static void describe_access(tw_text *source, const void *context, int tensor) {
    static const char *const ways[] = { [TW_AS_NUMBER] = "TW_AS_NUMBER",
                                        [TW_BY_COLUMN] = "TW_BY_COLUMN",
                                        [TW_BY_ROW] = "TW_BY_ROW",
                                        [TW_STAGED] = "TW_STAGED",
                                        [TW_DIRECT] = "TW_DIRECT" };
    const tw_wgmma_access *access = &((const tw_wgmma_layout *)context)->accesses[tensor];
    tw_text_printf(source, "%s, %d, %d", ways[access->way], access->offset, access->map);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    design d;
    tw_roughness roughness;
    spell_out(candidate, target, &d);
    tw_choose_rough_forms(d.problem, &roughness);
    tw_render_epilogue(source, d.name, d.problem, &roughness, target);
    tw_render_tensor_lists(source, d.problem, describe_access, &d.layout);
    tw_text_printf(source, "#define OPERAND_TYPE %s\n", d.type);
    tw_define_integer(source, "A_TRANSPOSED", d.a_transposed);
    tw_define_integer(source, "B_TRANSPOSED", d.b_transposed);
    tw_define_integer(source, "BATCHED", d.problem->rank > 2);
    tw_define_integer(source, "TILE_M", d.config.tile_m);
    tw_define_integer(source, "TILE_N", d.config.tile_n);
    tw_define_integer(source, "MMA_N", (int64_t)d.config.tile_n * d.problem->product_count);
    tw_define_integer(source, "PINGPONG", d.config.pingpong);
    tw_define_integer(source, "CLUSTER", d.config.cluster);
    tw_define_integer(source, "STAGES", d.config.stages);
    tw_define_integer(source, "CONSUMERS", d.layout.consumers);
    tw_define_integer(source, "CHUNK_N", d.layout.chunk_n);
    tw_define_integer(source, "IS_UNROLLED", tw_wgmma_is_unrolled(&d.config, &d.layout, roughness.cost));
    tw_define_integer(source, "SLOTS", d.layout.slots);
    tw_define_integer(source, "SLOT_BYTES", d.layout.slot_bytes);
    tw_define_integer(source, "SLOT_LOAD_BYTES", d.layout.slot_load_bytes);
    tw_define_integer(source, "VECTOR_BYTES", d.layout.vector_bytes);
    tw_define_integer(source, "SHARED_BYTES", d.layout.shared_bytes);
    tw_define_integer(source, "MAPS", d.layout.map_count);
    tw_text_put(source, "#include \"wgmma.cuh\"\n");
}

static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    TW_TRY(tw_cuda_compile(candidate, target, source, binary));
    const bool is_plain = candidate->problem->node_count == 2; /* a product and a store */
    if (tw_lost_pipelining(*binary))
        return TW_FAIL(TW_UNSUPPORTED, "the compiler serialised its wgmma instructions");
    if (tw_spilled_bytes(*binary) > (is_plain ? 0 : FUSED_SPILL_LIMIT))
        return TW_FAIL(TW_UNSUPPORTED, "it spills %d bytes of registers", tw_spilled_bytes(*binary));
    return TW_OK;
}

static tw_status add_maps(tw_map_list *maps, const design *d) {
    const tw_problem *p = d->problem;
    *maps = (tw_map_list){ .is_batched = p->rank > 2, .count = d->layout.map_count };
    TW_TRY(
        tw_encode_map(maps, 0, p, tw_operand_window(p, &p->products[0].a, p->rank - 2, d->config.tile_m, 1)));
    for (int i = 0; i < p->product_count; i++) {
        const tw_tma_window b =
            tw_operand_window(p, &p->products[i].b, p->rank - 1, d->config.tile_n, d->config.cluster);
        TW_TRY(tw_encode_map(maps, 1 + i, p, b));
    }
    for (int t = 0; t < p->tensor_count; t++) {
        const tw_tma_window chunk = {
            t, { tw_columns(p), tw_rows(p) }, tw_row_stride(p, t), { d->layout.chunk_n, 64 }
        };
        if (d->layout.accesses[t].way == TW_STAGED)
            TW_TRY(tw_encode_map(maps, d->layout.accesses[t].map, p, chunk));
    }
    return TW_OK;
}

/* From the first byte to the last; 0 if there are many gaps between them. */
static int64_t compact_bytes(const tw_problem *p, const tw_operand *operand) {
    int64_t elements = p->depth, reach = (p->depth - 1) * operand->depth_stride + 1;
    for (int axis = 0; axis < p->rank; axis++) {
        const int64_t stride = p->tensors[operand->tensor].strides[axis];
        elements *= stride ? p->extents[axis] : 1;
        reach += (p->extents[axis] - 1) * stride;
    }
    return reach > elements + elements / 8 ? 0 : 2 * reach / 16 * 16;
}

/* More than WARM_BYTES would delay the first step by more than it saves. B is likelier to be cold. */
static void choose_warm_operands(const tw_problem *p, tw_schedule_argument *schedule) {
    int64_t left = WARM_BYTES;
    for (int i = 0; i <= p->product_count; i++) {
        const tw_operand *operand = i < p->product_count ? &p->products[i].b : &p->products[0].a;
        const int64_t bytes = compact_bytes(p, operand);
        schedule->warm_tensors[i] = (unsigned)operand->tensor;
        schedule->warm_bytes[i] = bytes <= left ? (unsigned)bytes : 0;
        left -= schedule->warm_bytes[i];
    }
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const wgmma_kernel *self = (const wgmma_kernel *)kernel;
    tw_tensor_argument tensors[TW_WGMMA_MAX_TENSORS];
    tw_tensor_map maps[TW_MAX_MAPS];
    tw_fill_tensor_arguments(self->problem, buffers, tensors);
    TW_TRY(tw_address_maps(&self->maps, tensors, maps));
    void *parameters[] = { maps, (void *)&self->schedule, tensors };
    return tw_cuda_launch(&self->launcher, parameters, context->stream);
}

static void free_kernel(tw_kernel *kernel) {
    free(((wgmma_kernel *)kernel)->problem);
    free(kernel);
}

static tw_status set_up(wgmma_kernel *self, const design *d, const tw_binary *binary, tw_device *device) {
    self->problem = tw_problem_clone(d->problem);
    if (!self->problem)
        return TW_OUT_OF_MEMORY();
    self->schedule = tw_wgmma_schedule(d->problem, &d->config);
    choose_warm_operands(d->problem, &self->schedule);
    const int64_t clusters = tw_min(self->schedule.units, device->target.cores / d->config.cluster);
    self->launcher = (tw_launcher){ .blocks = (unsigned)(clusters * d->config.cluster),
                                    .threads = 128 * (1 + (unsigned)d->layout.consumers),
                                    .shared_bytes = (unsigned)d->layout.shared_bytes };
    TW_TRY(tw_cuda_load(binary, d->name, device, &self->launcher));
    return add_maps(&self->maps, d);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    design d;
    spell_out(candidate, target, &d);
    wgmma_kernel *self = calloc(1, sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    self->kernel = (tw_kernel){ run, free_kernel };
    const tw_status status = set_up(self, &d, binary, device);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}

const tw_solver tw_cuda_wgmma_solver = {
    .name = "cuda.wgmma",
    .file = "src/backends/cuda/wgmma_propose.c",
    .device = TW_CUDA,
    .knob_names = { "tile_m", "tile_n", "pingpong", "cluster", "stages" },
    .propose = tw_wgmma_propose,
    .render = render,
    .compile = compile,
    .bind = bind,
};
