#include "backends/opencl/source.h"

#include "backends/opencl/target.h"
#include "jit/stages.h"

/* OpenCL C has no templates, so types are spelled into names. */
static const tw_dialect opencl = {
    .types = { TW_C_TYPES },
    .literals = { [TW_F64] = "as_double($xUL)",
                  [TW_F32] = "as_float($xU)",
                  [TW_I32] = "as_int($xU)",
                  [TW_I64] = "as_long($xUL)" },
    .on_any = { TW_C_COMPARISONS, [TW_OP_CAST] = "widen_$t(to_$t($a, $0))",
                [TW_OP_LOAD] = "widen_$t(read$i(&e->at))", [TW_OP_LOOKUP] = "widen_$t(look_up$i(&e->at))",
                [TW_OP_PRODUCT] = "e->sums[$i]", [TW_OP_SUM] = "reduce$n(e, $0)",
                [TW_OP_MEAN] = "reduce$n(e, $0) / ($w)e->at.layout->reduced_length",
                [TW_OP_AMAX] = "reduce$n(e, $0)",
                [TW_OP_STORE] = "if (is_due(e, $i)) *address$i(&e->at) = to_$t($a, $0)" },
    .on_floats = { TW_C_FLOATS, [TW_OP_GELU] = "tw_gelu($w, $0)",
                   [TW_OP_GELU_TANH] = "tw_gelu_tanh($w, $0)" },
    .on_integers = { [TW_OP_ADD] = "wrap($w, $0, +, $1)",
                     [TW_OP_SUB] = "wrap($w, $0, -, $1)",
                     [TW_OP_MUL] = "wrap($w, $0, *, $1)",
                     [TW_OP_POW] = "($w)integer_power($0, $1)",
                     [TW_OP_NEG] = "wrap($w, 0, -, $0)",
                     [TW_OP_ABS] = "$0 < 0 ? wrap($w, 0, -, $0) : $0",
                     TW_C_BITS },
};

const char *tw_opencl_type(tw_type type) { return opencl.types[type]; }

static void define_knobs(tw_text *source, const tw_candidate *candidate) {
    for (int i = 0; i < TW_MAX_KNOBS && candidate->solver->knob_names[i]; i++) {
        tw_text_put(source, "#define ");
        for (const char *letter = candidate->solver->knob_names[i]; *letter; letter++)
            tw_text_printf(source, "%c", *letter >= 'a' ? *letter - 'a' + 'A' : *letter);
        tw_text_printf(source, " %d\n", candidate->knobs[i]);
    }
}

static void list_tensors(tw_text *source, const tw_problem *p) {
    for (int numbers = 0; numbers <= 1; numbers++) {
        tw_text_put(source, numbers ? "\n#define EACH_NUMBER(X)" : "#define EACH_TENSOR(X)");
        for (int t = 0; t < p->tensor_count; t++)
            if ((p->tensors[t].role == TW_BY_VALUE) == numbers)
                tw_text_printf(source, " X(%d, %s)", t, opencl.types[p->tensors[t].type]);
    }
    tw_text_put(source, "\n#define EACH_TABLE(X)");
    for (int t = 0; t < p->tensor_count; t++)
        if (p->tensors[t].is_table)
            tw_text_printf(source, " X(%d, %s, %d)", t, opencl.types[p->tensors[t].type],
                           p->tensors[t].table.indices);
    tw_text_put(source, "\n");
}

static void define_operands(tw_text *source, const tw_problem *p) {
    static const char *const sums[TW_TYPE_COUNT] = {
        [TW_F64] = "double", [TW_F32] = "float", [TW_I32] = "uint", [TW_I64] = "ulong"
    };
    const tw_product *first = &p->products[0], *last = &p->products[p->product_count - 1];
    tw_text_printf(source, "#define SUM %s\n#define SUMS_FLOATS %d\n#define IS_WINDOWED %d\n",
                   sums[tw_sum_type(p)], tw_is_float(tw_sum_type(p)), tw_is_windowed(p));
    tw_text_printf(source, "#define A_TYPE %s\n#define B_TYPE %s\n",
                   opencl.types[p->tensors[first->a.tensor].type],
                   opencl.types[p->tensors[first->b.tensor].type]);
    tw_text_printf(source, "#define A_TENSOR %d\n#define FIRST_B_TENSOR %d\n#define LAST_B_TENSOR %d\n",
                   first->a.tensor, first->b.tensor, last->b.tensor);
}

void tw_render_opencl(tw_text *source, const tw_candidate *candidate, const char *file) {
    const tw_problem *p = candidate->problem;
    define_knobs(source, candidate);
    tw_text_printf(source, "#define NEEDS_F64 %d\n#define PRODUCTS %d\n", tw_needs_f64(p), p->product_count);
    if (p->product_count)
        define_operands(source, p);
    if (p->reduced_axes)
        tw_render_stages(source, p, &opencl);
    list_tensors(source, p);
    tw_text_printf(source, "#include \"%s\"\n\nINLINE void epilogue(element *e) {\n", file);
    tw_render_statements(source, p, NULL, &opencl);
    tw_text_put(source, "}\n");
}
