/* Writes the head of kernels/mma.cuh for a configuration, and launches it. */
#include "backends/cuda/mma.h"

#include <stdio.h>
#include <string.h>

#include "backends/cuda/solvers.h"
#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"

_Static_assert(sizeof(tw_mma_argument) <= TW_MAX_OWN_PARAMETER_BYTES, "it is the kernel's own parameter");

/* A candidate, spelled out. */
typedef struct {
    const tw_problem *problem;
    tw_mma_config config;
    tw_mma_method method;
    tw_mma_layout layout;
    char name[64];
} design;

static const char *type_of(const tw_problem *p, const tw_operand *operand) {
    if (operand->decode == TW_UNPACKED)
        return operand->nibbles.are_signed ? "s4" : "u4";
    return tw_cuda_type(p->tensors[operand->tensor].type);
}

static design spell_out(const tw_candidate *candidate) {
    const tw_problem *p = candidate->problem;
    design d = { p };
    memcpy(&d.config, candidate->knobs, sizeof d.config);
    d.method = tw_mma_method_of(p, d.config.generation);
    d.layout = tw_mma_lay_out(p, &d.method, &d.config);
    snprintf(d.name, sizeof d.name, "tw_mma_%s%s_%dx%d", type_of(p, &p->products[0].a),
             tw_is_windowed(p)  ? "_conv"
             : tw_is_grouped(p) ? "_grouped"
             : p->reduced_axes  ? "_reduced"
                                : "",
             d.config.tile_m, d.config.tile_n);
    return d;
}

/* A strip is 16 bytes of the narrowest result, within what a thread's registers can spare. A row that is
 * reduced takes the widest, for the fewest shuffles. */
static int strip_width(const tw_problem *p) {
    int width = p->reduced_axes ? 16 : 2;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE)
            width = (int)tw_max(width, 16 / tw_type_size(node->type));
    return (int)tw_min(width, 32 / tw_type_size(tw_sum_type(p)));
}

/* As a convolution's result has, with channels first. */
static bool has_adjacent_rows(const tw_problem *p) {
    const int result = p->nodes[p->node_count - 1].index;
    return tw_row_stride(p, result) == 1 && tw_column_stride(p, result) > 1;
}

/* A bit for each tensor that is stored once for each row. */
static int64_t results_by_row(const tw_problem *p) {
    uint64_t bits = 0;
    for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->op == TW_OP_STORE && !tw_varies_along_reduced(p, node->index))
            bits |= UINT64_C(1) << node->index;
    return (int64_t)bits;
}

static void render_operands(tw_text *source, const design *d) {
    const tw_problem *p = d->problem;
    const tw_operand *a = &p->products[0].a, *b = &p->products[0].b;
    tw_text_printf(source, "#define A_TYPE %s\n#define B_TYPE %s\n", type_of(p, a), type_of(p, b));
    tw_text_printf(source, "#define STORED_A %s\n#define STORED_B %s\n",
                   tw_cuda_type(p->tensors[a->tensor].type), tw_cuda_type(p->tensors[b->tensor].type));
    tw_text_printf(source, "#define A_TENSOR %d\n#define B_TENSORS %d, %d\n", a->tensor, b->tensor,
                   p->products[p->product_count - 1].b.tensor);
    tw_define_integer(source, "A_ALONG_K", tw_mma_is_along_k(p, &d->method, a));
    tw_define_integer(source, "B_ALONG_K", tw_mma_is_along_k(p, &d->method, b));
}

void tw_mma_render_instruction(tw_text *source, const tw_problem *p, int generation) {
    const tw_mma_method method = tw_mma_method_of(p, generation);
    const tw_type sum_type = tw_sum_type(p);
    const char *sum = sum_type == TW_I32 ? "s32" : tw_type_name(sum_type);
    tw_define_integer(source, "GENERATION", generation);
    if (method.unit == TW_MMA_SIMT)
        return;
    tw_text_printf(source, "#define MMA_TYPES \"%s.%s.%s.%s\"\n", sum, method.types[0], method.types[1], sum);
    tw_text_printf(source, "#define MMA_DEPTH \"k%d\"\n#define MMA_HALF_DEPTH \"k%d\"\n", method.depth,
                   method.depth / 2);
    tw_define_integer(source, "WIDENS", method.widens);
}

static void render_unit(tw_text *source, const design *d) {
    const tw_mma_method *method = &d->method;
    if (method->unit == TW_MMA_SIMT) {
        tw_text_put(source, "#include \"mma_simt.cuh\"\n");
        return;
    }
    tw_text_printf(source, "#define SUM_TYPE %s\n", tw_cuda_type(tw_sum_type(d->problem)));
    if (method->unit == TW_MMA_PACKED) {
        const tw_packing packing = tw_packing_of(d->problem, &d->problem->products[0].b);
        tw_render_packing(source, &packing);
    }
    tw_text_printf(source, "#include \"mma_%s.cuh\"\n",
                   method->unit == TW_MMA_PACKED ? "packed" : "tensor_cores");
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const design d = spell_out(candidate);
    tw_roughness roughness;
    tw_choose_rough_forms(d.problem, &roughness);
    tw_render_epilogue(source, d.name, d.problem, d.problem->reduced_axes ? &roughness : NULL, target);
    if (d.problem->reduced_axes)
        tw_define_integer(source, "IS_BY_ROW", results_by_row(d.problem));
    tw_render_strip_ways(source, d.problem, strip_width(d.problem));
    render_operands(source, &d);
    tw_mma_render_window(source, d.problem);
    tw_render_groups(source, d.problem);
    tw_define_integer(source, "HAS_ADJACENT_ROWS", has_adjacent_rows(d.problem));
    tw_mma_render_instruction(source, d.problem, d.config.generation);
    tw_define_integer(source, "TILE_M", d.config.tile_m);
    tw_define_integer(source, "TILE_N", d.config.tile_n);
    tw_define_integer(source, "WARP_M", d.config.warp_m);
    tw_define_integer(source, "WARP_N", d.config.warp_n);
    tw_define_integer(source, "SLICES", d.config.slices);
    tw_define_integer(source, "STEP", d.config.step);
    tw_define_integer(source, "STAGES", d.config.stages);
    tw_define_integer(source, "RESIDENT", d.config.resident);
    tw_define_integer(source, "ROUND_ROWS", d.layout.round_rows);
    tw_define_integer(source, "SHARED_BYTES", d.layout.shared_bytes);
    render_unit(source, &d);
    tw_text_put(source, "#include \"mma.cuh\"\n");
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const design d = spell_out(candidate);
    const tw_problem *p = d.problem;
    const int64_t row_tiles = tw_most_row_tiles(p, d.config.tile_m);
    tw_mma_argument shape = { .pitches = { (int)tw_mma_pitch(p, &d.method, &p->products[0].a, p->rank - 2) },
                              .depth = (int)tw_mma_depth(p),
                              .tile_rows =
                                  (unsigned)(tw_is_grouped(p) ? row_tiles : row_tiles / tw_batches(p)),
                              .tile_columns = (unsigned)tw_ceil_div(tw_columns(p), d.config.tile_n) };
    for (int i = 0; i < p->product_count; i++)
        shape.pitches[1 + i] = (int)tw_mma_pitch(p, &d.method, &p->products[i].b, p->rank - 1);
    if (tw_is_windowed(p))
        shape.window = tw_mma_gather_argument(p);
    const tw_launcher launcher = { .blocks = (unsigned)row_tiles * shape.tile_columns,
                                   .threads = (unsigned)d.layout.threads,
                                   .shared_bytes = (unsigned)d.layout.shared_bytes };
    return tw_bind_strided(p, (tw_strided_launch){ d.name, launcher, &shape, sizeof shape }, binary, device,
                           kernel);
}

#define KNOB_NAMES \
    "generation", "tile_m", "tile_n", "warp_m", "warp_n", "slices", "step", "stages", "resident"

const tw_solver tw_cuda_mma_solver = {
    .name = "cuda.mma",
    .file = "src/backends/cuda/mma_propose.c",
    .device = TW_CUDA,
    .knob_names = { KNOB_NAMES },
    .propose = tw_mma_propose,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};

const tw_solver tw_cuda_banded_solver = {
    .name = "cuda.banded",
    .file = "src/backends/cuda/mma_propose.c",
    .device = TW_CUDA,
    .knob_names = { KNOB_NAMES },
    .reduces_products = true,
    .propose = tw_mma_propose_banded,
    .render = render,
    .compile = tw_cuda_compile,
    .bind = bind,
};
