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

tw_status tw_gemm(double alpha, const tw_tensor *a, const tw_tensor *b, double beta, const tw_tensor *c,
                  const tw_context *context) {
    if (!a || !b || !c)
        return TW_FAIL(TW_BAD_VALUE, "%s is NULL", !a ? "a" : !b ? "b" : "c");
    tw_program *program;
    TW_TRY(shared_program(beta != 0, &program));
    tw_tensor inputs[] = { scalar_for(c, alpha), *a, *b, scalar_for(c, beta), *c };
    const int count = tw_input_count(program);
    if (alpha == 0) { /* once the shapes are known to agree, a product of no terms reads nothing */
        TW_TRY(tw_infer(program, inputs, count, &(tw_tensor){ 0 }, 1));
        inputs[1].sizes[a->rank - 1] = inputs[2].sizes[tw_max(b->rank - 2, 0)] = 0;
    }
    return tw_run(program, inputs, count, c, 1, context);
}
