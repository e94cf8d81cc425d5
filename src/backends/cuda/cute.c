/* Writes the head of kernels/cute_sm80.cuh or kernels/cute_sm90.cuh, compiles it, and launches it. */
#include "backends/cuda/cute.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/binary.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"

enum { MAX_UNROLLED_COST = 20 }; /* instructions for an element */

/* A candidate, spelled out. */
typedef struct {
    const tw_problem *problem;
    tw_cute_config config;
    tw_type type;
    int threads;
    int staged_input, staged_output; /* tensors of the epilogue that TMA moves, or TW_NONE */
    char name[64];
} design;

typedef struct {
    tw_kernel kernel;
    tw_launcher launcher;
    tw_problem *problem;
    tw_extents_argument extents;
    tw_depth_strides_argument depth_strides; /* for the sm_80 kernel */
    tw_map_list maps;                        /* for Hopper's */
} cute_kernel;

/* The first whole matrix of 16-bit floats that the epilogue loads, or stores, and that TMA can reach. */
static int tensor_to_stage(const tw_problem *p, tw_op op) {
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == op && tw_type_size(node->type) == 2 && tw_can_stage(p, node) &&
            (tw_row_stride(p, node->index) != 0 || tw_rows(p) == 1))
            return node->index;
    return TW_NONE;
}

static design spell_out(const tw_candidate *candidate) {
    const tw_problem *p = candidate->problem;
    design d = { p, .type = p->tensors[p->products[0].a.tensor].type };
    memcpy(&d.config, candidate->knobs, sizeof d.config);
    const bool has_tma = d.config.sm == 90;
    d.threads = has_tma ? 128 * (1 + d.config.tile_m / 64) : d.type == TW_F32 ? 256 : 128;
    d.staged_input = has_tma ? tensor_to_stage(p, TW_OP_LOAD) : TW_NONE;
    d.staged_output = has_tma ? tensor_to_stage(p, TW_OP_STORE) : TW_NONE;
    snprintf(d.name, sizeof d.name, "tw_cute_sm%d_%s_%dx%d", d.config.sm, tw_type_name(d.type),
             d.config.tile_m, d.config.tile_n);
    return d;
}

/* Tensor cores leave each thread pairs of neighbours in a row, which can move as one. */
static bool moves_in_pairs(const design *d, int tensor) {
    const tw_problem *p = d->problem;
    return d->type != TW_F32 && tw_columns(p) % 2 == 0 && tw_column_stride(p, tensor) == 1 &&
           tw_rows_are_aligned(p, tensor, 2 * tw_type_size(p->tensors[tensor].type));
}

static void describe_way(tw_text *source, const void *context, int tensor) {
    const design *d = context;
    if (d->problem->tensors[tensor].role == TW_BY_VALUE)
        tw_text_put(source, "AS_NUMBER");
    else if (tensor == d->staged_input || tensor == d->staged_output)
        tw_text_put(source, "STAGED");
    else
        tw_text_put(source, moves_in_pairs(d, tensor) ? "PACKED" : "SCATTERED");
}

/* Unrolled, the addresses of tensors that threads reach by themselves would not fit in registers. */
static bool is_unrolled(const design *d, int cost) {
    const tw_problem *p = d->problem;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if ((node->op == TW_OP_LOAD || node->op == TW_OP_STORE) &&
            p->tensors[node->index].role != TW_BY_VALUE && node->index != d->staged_input &&
            node->index != d->staged_output)
            return false;
    return cost <= MAX_UNROLLED_COST;
}

static const char *major_of(const tw_problem *p, const tw_operand *operand, int axis) {
    return tw_order_of(p, operand, axis) == TW_K_ADJACENT ? "Major::K" : "Major::MN";
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    static const char *const types[] = { [TW_F32] = "float", [TW_F16] = "half_t", [TW_BF16] = "bfloat16_t" };
    const design d = spell_out(candidate);
    const tw_problem *p = d.problem;
    tw_roughness roughness;
    tw_choose_rough_forms(p, &roughness);
    tw_text_put(source, "#include <cute/tensor.hpp>\n\n"); /* first, out of our macros' reach */
    tw_render_epilogue(source, d.name, p, &roughness, target);
    tw_render_tensor_lists(source, p, describe_way, &d);
    tw_text_printf(source, "#define OPERAND_TYPE %s\n#define A_MAJOR %s\n#define B_MAJOR %s\n", types[d.type],
                   major_of(p, &p->products[0].a, p->rank - 2), major_of(p, &p->products[0].b, p->rank - 1));
    tw_define_integer(source, "A_TENSOR", p->products[0].a.tensor);
    tw_define_integer(source, "B_TENSOR", p->products[0].b.tensor);
    tw_define_integer(source, "TILE_M", d.config.tile_m);
    tw_define_integer(source, "TILE_N", d.config.tile_n);
    tw_define_integer(source, "TILE_K", d.config.tile_k);
    tw_define_integer(source, "CLUSTER", d.config.cluster);
    tw_define_integer(source, "STAGES", d.config.stages);
    tw_define_integer(source, "THREADS", d.threads);
    tw_define_integer(source, "SHARED_BYTES", tw_cute_shared_bytes(p, &d.config));
    tw_define_integer(source, "HAS_STAGED_INPUT", d.staged_input != TW_NONE);
    tw_define_integer(source, "HAS_STAGED_OUTPUT", d.staged_output != TW_NONE);
    tw_define_integer(source, "IS_UNROLLED", is_unrolled(&d, roughness.cost));
    tw_text_printf(source, "#include \"cute_sm%d.cuh\"\n", d.config.sm);
}

/* A kernel that spills is kept: it is still right, and another try would take as long again. */
static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    const tw_cute_headers *headers;
    TW_TRY(tw_find_cute_headers(&headers));
    return tw_cuda_compile_with(candidate, target, source, headers->options, headers->version, binary);
}

static tw_status add_maps(tw_map_list *maps, const design *d) {
    const tw_problem *p = d->problem;
    const tw_cute_config *config = &d->config;
    const tw_tma_window a = tw_operand_window(p, &p->products[0].a, p->rank - 2, config->tile_m, 1);
    const tw_tma_window b =
        tw_operand_window(p, &p->products[0].b, p->rank - 1, config->tile_n, config->cluster);
    *maps = (tw_map_list){ .is_batched = true, .count = 2 }; /* so that one kernel serves with and without */
    TW_TRY(tw_encode_map(maps, 0, p, a));
    TW_TRY(tw_encode_map(maps, 1, p, b));
    const int staged[] = { d->staged_input, d->staged_output };
    for (int i = 0; i < TW_COUNT(staged); i++) {
        if (staged[i] == TW_NONE)
            continue;
        const tw_tma_window chunk = { staged[i],
                                      { tw_columns(p), tw_rows(p) },
                                      tw_row_stride(p, staged[i]),
                                      { TW_CUTE_CHUNK_N, config->tile_m } };
        TW_TRY(tw_encode_map(maps, maps->count++, p, chunk));
    }
    return TW_OK;
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const cute_kernel *self = (const cute_kernel *)kernel;
    tw_tensor_argument tensors[TW_CUTE_MAX_TENSORS];
    tw_tensor_map maps[TW_MAX_MAPS];
    tw_fill_tensor_arguments(self->problem, buffers, tensors);
    TW_TRY(tw_address_maps(&self->maps, tensors, maps));
    void *parameters[] = { (void *)&self->extents, tensors,
                           self->maps.count ? (void *)maps : (void *)&self->depth_strides };
    return tw_cuda_launch(&self->launcher, parameters, context->stream);
}

static void free_kernel(tw_kernel *kernel) {
    free(((cute_kernel *)kernel)->problem);
    free(kernel);
}

static tw_status set_up(cute_kernel *self, const design *d, const tw_binary *binary, tw_device *device) {
    const tw_problem *p = self->problem = tw_problem_clone(d->problem);
    if (!p)
        return TW_OUT_OF_MEMORY();
    self->extents = tw_extents_of(p);
    self->depth_strides =
        (tw_depth_strides_argument){ p->products[0].a.depth_stride, { p->products[0].b.depth_stride } };
    int64_t clusters = tw_cute_units(p, &d->config);
    if (d->config.sm == 90) { /* its blocks stay, and take tile after tile */
        clusters = tw_min(clusters, device->target.cores / d->config.cluster);
        TW_TRY(add_maps(&self->maps, d));
    }
    self->launcher = (tw_launcher){ .blocks = (unsigned)(clusters * d->config.cluster),
                                    .threads = (unsigned)d->threads,
                                    .shared_bytes = (unsigned)tw_cute_shared_bytes(p, &d->config) };
    return tw_cuda_load(binary, d->name, device, &self->launcher);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const design d = spell_out(candidate);
    cute_kernel *self = calloc(1, sizeof *self);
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

const tw_solver tw_cuda_cute_solver = {
    .name = "cuda.cute",
    .file = "src/backends/cuda/cute_propose.c",
    .device = TW_CUDA,
    .kind = TW_ON_REQUEST,
    .knob_names = { "sm", "tile_m", "tile_n", "tile_k", "cluster", "stages" },
    .compile_s = 30,
    .propose = tw_cute_propose,
    .render = render,
    .compile = compile,
    .bind = bind,
};
