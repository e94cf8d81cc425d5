/* Judges what a configuration of cuda.wgmma compiles to, and launches it. */
#include "backends/cuda/wgmma.h"

#include <stdlib.h>

#include "backends/cuda/binary.h"
#include "backends/cuda/solvers.h"

enum { FUSED_SPILL_LIMIT = 128 };
_Static_assert(3 + TW_MAX_PRODUCTS + TW_WGMMA_MAX_STAGED <= TW_MAX_MAPS, "a map for each");

typedef struct {
    tw_kernel kernel;
    tw_launcher launcher;
    tw_problem *problem;
    tw_schedule_argument schedule;
    tw_extents_argument extents;
    tw_map_list maps;
} wgmma_kernel;

tw_status tw_wgmma_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                           const tw_binary **binary) {
    TW_TRY(tw_cuda_compile(candidate, target, source, binary));
    const bool is_plain = candidate->problem->node_count == 2; /* a product and a store */
    if (tw_lost_pipelining(*binary))
        return TW_FAIL(TW_UNSUPPORTED, "the compiler serialised its wgmma instructions");
    if (tw_spilled_bytes(*binary) > (is_plain ? 0 : FUSED_SPILL_LIMIT))
        return TW_FAIL(TW_UNSUPPORTED, "it spills %d bytes of registers", tw_spilled_bytes(*binary));
    return TW_OK;
}

static tw_status add_operand_map(tw_map_list *maps, int map, const tw_problem *p, tw_wgmma_side side,
                                 int which, int lines, int sharers) {
    const tw_operand *operand = side.operands[which];
    return operand->fetch == TW_WINDOWED
               ? tw_encode_window_map(maps, map, p, lines)
               : tw_encode_map(maps, map, p, tw_operand_window(p, operand, side.axis, lines, sharers));
}

/* Packed weights keep their places in the list, but need no maps. */
static tw_status add_maps(tw_map_list *maps, const tw_wgmma_design *d, const tw_tail_argument tails[2]) {
    const tw_problem *p = d->problem;
    const tw_wgmma_side a = tw_wgmma_side_of(d, TW_SIDE_A), b = tw_wgmma_side_of(d, TW_SIDE_B);
    *maps = (tw_map_list){ p->rank > 2, d->form.feed == TW_FED_PACKED ? a.count : 0, d->layout.map_count };
    for (int i = maps->first; i < a.count; i++)
        TW_TRY(add_operand_map(maps, i, p, a, i, d->config.tile_m, 1));
    for (int i = 0; i < b.count; i++)
        TW_TRY(add_operand_map(maps, a.count + i, p, b, i, d->config.tile_n, d->config.cluster));
    for (int t = 0; t < p->tensor_count; t++) {
        const tw_tma_window chunk = {
            t, { tw_columns(p), tw_rows(p) }, tw_row_stride(p, t), { d->layout.chunk_n, 64 }
        };
        if (d->layout.accesses[t].way == TW_STAGED)
            TW_TRY(tw_encode_map(maps, d->layout.accesses[t].map, p, chunk));
    }
    if (d->form.feed != TW_FED_PACKED)
        TW_TRY(add_operand_map(maps, maps->count - 2, p, a, 0, tails[TW_SIDE_A].lines, 1));
    return add_operand_map(maps, maps->count - 1, p, b, 0, tails[TW_SIDE_B].lines, d->config.cluster);
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const wgmma_kernel *self = (const wgmma_kernel *)kernel;
    tw_tensor_argument tensors[TW_WGMMA_MAX_TENSORS];
    tw_tensor_map maps[TW_MAX_MAPS];
    tw_fill_tensor_arguments(self->problem, buffers, tensors);
    TW_TRY(tw_address_maps(&self->maps, tensors, maps));
    void *parameters[] = { maps, (void *)&self->schedule, tensors, (void *)&buffers[TW_FAULT_BUFFER],
                           (void *)&self->extents };
    return tw_cuda_launch(&self->launcher, parameters, context->stream);
}

static void free_kernel(tw_kernel *kernel) {
    free(((wgmma_kernel *)kernel)->problem);
    free(kernel);
}

static tw_status set_up(wgmma_kernel *self, const tw_wgmma_design *d, const tw_binary *binary,
                        tw_device *device) {
    self->problem = tw_problem_clone(d->problem);
    if (!self->problem)
        return TW_OUT_OF_MEMORY();
    self->schedule = tw_wgmma_schedule(d, &device->target);
    self->extents = tw_extents_of(d->problem);
    const tw_wgmma_config *c = &d->config;
    const int64_t units = self->schedule.units;
    const int64_t blocks = c->split
                               ? units * c->split
                               : tw_min(units, device->target.cores * c->residents / c->cluster) * c->cluster;
    self->launcher = (tw_launcher){ .blocks = (unsigned)blocks,
                                    .threads = (unsigned)d->layout.threads,
                                    .shared_bytes = (unsigned)d->layout.shared_bytes,
                                    .cluster = (unsigned)tw_max(c->split, c->cluster) };
    TW_TRY(tw_cuda_load(binary, tw_wgmma_name_of(d).text, device, &self->launcher));
    return add_maps(&self->maps, d, self->schedule.tails);
}

tw_status tw_wgmma_bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                        tw_device *device, tw_kernel **kernel) {
    const tw_wgmma_design d = tw_wgmma_design_of(candidate, target);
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
    .knob_names = { TW_WGMMA_KNOB_NAMES },
    .propose = tw_wgmma_propose,
    .render = tw_wgmma_render,
    .compile = tw_wgmma_compile,
    .bind = tw_wgmma_bind,
};
