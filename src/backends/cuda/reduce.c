/* cuda.reduce: its source, and its launches. */
#include "backends/cuda/reduce.h"

#include <stdlib.h>

#include "backends/cuda/arguments.h"
#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"
#include "jit/stages.h"

enum { LONGEST_NARROW_INDEX = 1 << 30 };

static bool is_ragged(const tw_reduce_layout *l) { return l->line != tw_columns(l->problem); }

static const char *way_of(const tw_reduce_layout *l, int tensor) {
    const tw_problem *p = l->problem;
    const int axis = tw_strip_axis(p, l->across);
    if (p->tensors[tensor].role == TW_BY_VALUE)
        return "AS_NUMBER";
    if (!tw_tensor_varies(p, tensor, axis))
        return "UNIFORM";
    return l->skewed || (!is_ragged(l) && tw_has_packets(p, tensor, axis, l->width)) ? "PACKED" : "SCATTERED";
}

static const char *time_of(const tw_reduce_layout *l, const tw_node *node) {
    if (!tw_varies_along_reduced(l->problem, node->index))
        return "PER_ROW";
    if (node->op == TW_OP_STORE)
        return l->tiled && tw_stores_crosswise(l->problem, node, l->across) ? "BY_TILE" : "PER_STRIP";
    return tw_fetches_late(l, node) ? "PER_STRIP" : "PER_ROUND";
}

static void list_tensors(tw_text *source, const tw_reduce_layout *l, const char *name, tw_op op) {
    const tw_problem *p = l->problem;
    tw_text_printf(source, "#define %s(X)", name);
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        if (node->op != op)
            continue;
        tw_text_printf(source, " X(%d, %s, %s, %s", node->index, tw_cuda_type(node->type),
                       way_of(l, node->index), time_of(l, node));
        const int indices = p->tensors[node->index].table.indices;
        if (op == TW_OP_LOOKUP)
            tw_text_printf(source, ", %d, %s, %s", indices, tw_cuda_type(p->tensors[indices].type),
                           way_of(l, indices));
        tw_text_put(source, ")");
    }
    tw_text_put(source, "\n");
}

static void list_tiles(tw_text *source, const tw_reduce_layout *l) {
    const tw_problem *p = l->problem;
    int offset = 0;
    tw_text_put(source, "#define EACH_TILE(X)");
    for (const tw_node *node = p->nodes; l->tiled && node < p->nodes + p->node_count; node++)
        if (tw_stores_crosswise(p, node, l->across)) {
            tw_text_printf(source, " X(%d, %s, %d, %d)", node->index, tw_cuda_type(node->type),
                           tw_tile_run(l, node->index), offset);
            offset += tw_tile_bytes(l, node->index);
        }
    tw_text_put(source, "\n");
}

static void define_indexing(tw_text *source, const tw_reduce_layout *l) {
    const tw_problem *p = l->problem;
    const int reduced_batch_axes = __builtin_popcount(p->reduced_axes) - 1;
    const int bits = tw_max(l->rows, l->length) > LONGEST_NARROW_INDEX ? 64 : 32;
    tw_text_printf(source, "#define INDEX i%d\n#define UNSIGNED_INDEX u%d\n", bits, bits);
    tw_define_integer(source, "REDUCED_BATCH_AXES", reduced_batch_axes);
    tw_define_integer(source, "KEPT_BATCH_AXES", p->rank - 2 - reduced_batch_axes);
    tw_define_integer(source, "IS_RAGGED", is_ragged(l));
    tw_define_integer(source, "IS_SKEWED", l->skewed);
    tw_define_integer(source, "SKEWED_LIKE", l->skewed ? tw_skew_model(p, l->width) : 0);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_problem *p = candidate->problem;
    const tw_reduce_layout l = tw_lay_out_reduction(p, candidate->knobs);
    tw_roughness roughness;
    tw_choose_rough_forms(p, &roughness);
    tw_render_epilogue(source, "tw_reduce", p, &roughness, target);
    list_tensors(source, &l, "EACH_LOAD", TW_OP_LOAD);
    list_tensors(source, &l, "EACH_LOOKUP", TW_OP_LOOKUP);
    list_tensors(source, &l, "EACH_STORE", TW_OP_STORE);
    list_tiles(source, &l);
    define_indexing(source, &l);
    tw_define_integer(source, "ACROSS", l.across);
    tw_define_integer(source, "WIDTH", l.width);
    tw_define_integer(source, "THREADS", l.threads);
    tw_define_integer(source, "TEAM", l.team);
    tw_define_integer(source, "HELD", l.held);
    tw_define_integer(source, "TURNS", l.turns);
    tw_define_integer(source, "CLUSTER", l.cluster);
    tw_define_integer(source, "IS_RESIDENT", l.is_resident);
    tw_define_integer(source, "IS_SPLIT", l.parts > 1);
    tw_define_integer(source, "IS_TILED", l.tiled);
    tw_define_integer(source, "FETCHES_AHEAD", l.ahead);
    tw_define_integer(source, "STORES_ELEMENTS", tw_stores_elements(p));
    tw_define_integer(source, "SHARING_BYTES", l.sharing_bytes);
    tw_define_integer(source, "RESIDENT_BLOCKS", tw_reduce_resident_blocks(&l, target));
    tw_text_put(source, "#include \"reduce.cuh\"\n");
}

/* Where blocks share a row, each pass is a launch, so that no block waits for another. */
typedef struct {
    tw_kernel kernel;
    int count;
    tw_kernel *launches[TW_MAX_REDUCTIONS + 1];
} passes;

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const passes *self = (const passes *)kernel;
    for (int i = 0; i < self->count; i++)
        TW_TRY(self->launches[i]->run(self->launches[i], buffers, context));
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    passes *self = (passes *)kernel;
    for (int i = 0; i < self->count; i++)
        self->launches[i]->free(self->launches[i]);
    free(self);
}

static tw_status bind_pass(const tw_reduce_layout *l, int pass, const tw_binary *binary, tw_device *device,
                           tw_kernel **kernel) {
    const tw_problem *p = l->problem;
    const tw_reduction_argument shape = { .rows = l->rows,
                                          .line = l->line,
                                          .length = l->length,
                                          .terms = tw_reduced_length(p),
                                          .rounds = l->rounds,
                                          .part_rounds = l->part_rounds,
                                          .partial_bytes = l->partial_bytes,
                                          .bands = (int)l->bands,
                                          .parts = l->parts,
                                          .pass = pass,
                                          .wave = (int)tw_reduce_wave(l, &device->target) };
    const bool only_gathers = pass == tw_stage_count(p) && !tw_stores_elements(p);
    const tw_launcher launcher = { .blocks = (unsigned)(only_gathers ? l->bands : l->blocks),
                                   .threads = (unsigned)l->threads,
                                   .shared_bytes = (unsigned)l->tile_bytes,
                                   .cluster = (unsigned)l->cluster };
    return tw_bind_strided(p, (tw_strided_launch){ "tw_reduce", launcher, &shape, sizeof shape }, binary,
                           device, kernel);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_reduce_layout l = tw_lay_out_reduction(candidate->problem, candidate->knobs);
    if (l.parts == 1)
        return bind_pass(&l, 0, binary, device, kernel);
    passes *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (passes){ { run, free_kernel } };
    for (; self->count <= tw_stage_count(l.problem); self->count++) {
        const tw_status status = bind_pass(&l, self->count, binary, device, &self->launches[self->count]);
        if (status != TW_OK) {
            free_kernel(&self->kernel);
            return status;
        }
    }
    *kernel = &self->kernel;
    return TW_OK;
}

const tw_solver tw_cuda_reduce_solver = {
    .name = "cuda.reduce",
    .file = "src/backends/cuda/reduce_propose.c",
    .device = TW_CUDA,
    .knob_names = { [TW_REDUCE_ACROSS] = "across",
                    [TW_REDUCE_WIDTH] = "width",
                    [TW_REDUCE_THREADS] = "threads",
                    [TW_REDUCE_TEAM] = "team",
                    [TW_REDUCE_HELD] = "held",
                    [TW_REDUCE_PARTS] = "parts",
                    [TW_REDUCE_TILED] = "tiled",
                    [TW_REDUCE_TURNS] = "turns",
                    [TW_REDUCE_AHEAD] = "ahead",
                    [TW_REDUCE_CLUSTER] = "cluster",
                    [TW_REDUCE_SKEWED] = "skewed" },
    .propose = tw_propose_reduce,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
