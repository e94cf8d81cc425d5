/* tw_gemm: BLAS's rules about zero, as a choice between two programs. */
#include <stdatomic.h>

#include "api/check.h"

static tw_status shared_program(bool reads_c, tw_program **program) {
    static tw_program *_Atomic programs[2];
    *program = atomic_load(&programs[reads_c]);
    if (*program)
        return TW_OK;
    tw_program *made;
    TW_TRY(tw_compile(reads_c ? "alpha * (a @ b) + beta * c" : "alpha * (a @ b)", NULL, 0, NULL, &made));
    if (atomic_compare_exchange_strong(&programs[reads_c], program, made))
        *program = made;
    else
        tw_program_free(made);
    return TW_OK;
}

/* A whole number must not turn an integer product into floats. */
static tw_tensor scalar_for(const tw_tensor *c, double value) {
    const bool is_whole = value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value;
    return is_whole && !tw_is_float(c->type) ? tw_integer((int64_t)value) : tw_real(value);
}

/* A product of no terms reads nothing. Operands that do not agree are left for the program to refuse. */
static void drop_terms(tw_tensor *a, tw_tensor *b) {
    if (a->rank < 1 || b->rank < 1 || a->rank > TW_MAX_RANK || b->rank > TW_MAX_RANK)
        return;
    int64_t *a_depth = &a->sizes[a->rank - 1], *b_depth = &b->sizes[tw_max(b->rank - 2, 0)];
    if (*a_depth == *b_depth && *a_depth > 0)
        *a_depth = *b_depth = 0;
}

tw_status tw_gemm(double alpha, const tw_tensor *a, const tw_tensor *b, double beta, const tw_tensor *c,
                  const tw_context *context) {
    if (!a || !b || !c)
        return TW_FAIL(TW_BAD_VALUE, "%s is NULL", !a ? "a" : !b ? "b" : "c");
    tw_program *program;
    TW_TRY(shared_program(beta != 0, &program));
    tw_tensor inputs[] = { scalar_for(c, alpha), *a, *b, scalar_for(c, beta), *c };
    if (alpha == 0)
        drop_terms(&inputs[1], &inputs[2]);
    return tw_run(program, inputs, tw_input_count(program), c, 1, context);
}
