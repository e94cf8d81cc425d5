#include "backends/cuda/source.h"

#include <inttypes.h>

#include "jit/stages.h"

static const tw_dialect cuda = {
    .types = { TW_C_TYPES },
    .literals = { [TW_F64] = "__longlong_as_double($xULL)",
                  [TW_F32] = "__uint_as_float($xU)",
                  [TW_I32] = "(i32)$xU",
                  [TW_I64] = "(i64)$xULL" },
    .on_any = { TW_C_COMPARISONS, [TW_OP_CAST] = "cast<$t>($0)", [TW_OP_LOAD] = "e.tensor$i[i]",
                [TW_OP_LOOKUP] = "e.tensor$i[i]", [TW_OP_PRODUCT] = "e.sums[$i][i]",
                [TW_OP_SUM] = "(e.term$n[i] = $0, e.total$n[i])",
                [TW_OP_MEAN] = "(e.term$n[i] = $0, e.total$n[i]) / ($w)e.length",
                [TW_OP_AMAX] = "(e.term$n[i] = $0, e.total$n[i])",
                [TW_OP_STORE] = "e.tensor$i[i] = convert<$t>($0)" },
    .on_floats = { TW_C_FLOATS, [TW_OP_GELU] = "tw_gelu($0)", [TW_OP_GELU_TANH] = "tw_gelu_tanh($0)" },
    .on_integers = { TW_C_BITS },
    .rough = { [TW_OP_DIV] = "$0 * (1 / $1)",
               [TW_OP_EXP] = "rough_exp($0)",
               [TW_OP_TANH] = "rough_tanh($0)",
               [TW_OP_SIGMOID] = "rough_sigmoid($0)",
               [TW_OP_SILU] = "rough_silu($0)",
               [TW_OP_GELU] = "rough_gelu($0)",
               [TW_OP_GELU_TANH] = "rough_gelu_tanh($0)" },
};

void tw_define_integer(tw_text *source, const char *name, int64_t value) {
    tw_text_printf(source, "#define %s %" PRId64 "\n", name, value);
}

const char *tw_cuda_type(tw_type type) { return cuda.types[type]; }

const char *tw_blockwise_type(const tw_problem *p, const tw_blockwise *values) {
    return cuda.types[values->tensor < 0 ? TW_F32 : p->tensors[values->tensor].type];
}

void tw_render_head(tw_text *source, const char *kernel, const tw_problem *p, const tw_target *target) {
    tw_text_printf(source,
                   "#define KERNEL %s\n#define ARCHITECTURE %d\n#define TENSORS %d\n#define PRODUCTS %d\n",
                   kernel, target->architecture, p->tensor_count, p->product_count);
}

void tw_render_epilogue(tw_text *source, const char *kernel, const tw_problem *p,
                        const tw_roughness *roughness, const tw_target *target) {
    tw_render_head(source, kernel, p, target);
    if (p->reduced_axes)
        tw_render_stages(source, p, &cuda);
    tw_text_put(source, "#include \"functions.cuh\"\n\ntemplate <int COUNT> struct elements {\n");
    if (p->product_count)
        tw_text_printf(source, "    %s sums[PRODUCTS][COUNT];\n", cuda.types[tw_sum_type(p)]);
    if (p->reduced_axes)
        tw_text_put(source, "    i64 length;\n");
    for (int i = 0; i < p->node_count; i++) {
        const tw_node *node = &p->nodes[i];
        const char *type = cuda.types[tw_wide(node->type)];
        if (node->op == TW_OP_LOAD || node->op == TW_OP_LOOKUP || node->op == TW_OP_STORE)
            tw_text_printf(source, "    %s tensor%d[COUNT];\n", type, node->index);
        else if (tw_is_reduction(node->op))
            tw_text_printf(source, "    %s term%d[COUNT], total%d[COUNT];\n", type, i, i);
    }
    tw_text_put(source, "};\n\ntemplate <int COUNT> INLINE void epilogue(elements<COUNT> &e, int i) {\n");
    tw_render_statements(source, p, roughness, &cuda);
    tw_text_put(source, "}\n\n");
}

void tw_render_groups(tw_text *source, const tw_problem *p) {
    tw_define_integer(source, "IS_GROUPED", tw_is_grouped(p));
    if (tw_is_grouped(p))
        tw_text_printf(source, "#define OFFSETS_TENSOR %d\n#define OFFSETS_TYPE %s\n", p->offsets,
                       cuda.types[p->tensors[p->offsets].type]);
}

void tw_render_tensor_lists(tw_text *source, const tw_problem *p,
                            void (*describe)(tw_text *, const void *, int), const void *context) {
    for (int stores = 0; stores <= 1; stores++) {
        tw_text_put(source, stores ? "#define EACH_STORE(X)" : "#define EACH_LOAD(X)");
        for (const tw_node *node = p->nodes; node < p->nodes + p->node_count; node++)
            if (node->op == (stores ? TW_OP_STORE : TW_OP_LOAD)) {
                tw_text_printf(source, " X(%d, %s, ", node->index, cuda.types[node->type]);
                describe(source, context, node->index);
                tw_text_put(source, ")");
            }
        tw_text_put(source, "\n");
    }
}
