/* A problem as other libraries take it: matrices with leading dimensions, and
 *
 *     d = alpha * (a @ b) + beta * c + bias,   or gelu_tanh of that
 *
 * There is no relu, since some of cuBLASLt's kernels give relu(NaN) = 0. */
#pragma once
#include "solver/solver.h"

/* A literal, or a number that each call supplies. */
typedef struct {
    int buffer; /* TW_NONE for a literal */
    double literal;
} tw_scale;

typedef struct {
    tw_scale alpha, beta; /* a literal is never zero, except beta where there is no c */
    int c, bias, d;       /* tensors of one type, or TW_NONE; the bias varies only along columns */
    bool has_gelu_tanh;
} tw_gemm_form;

/* Objects unless the problem has this form, with c and d matrices that are not transposed. */
bool tw_match_gemm(const tw_problem *p, tw_offers *offers);
/* Of a problem that has matched. */
tw_gemm_form tw_gemm_form_of(const tw_problem *p);

static inline double tw_scale_value(tw_scale scale, const tw_value *buffers) {
    return scale.buffer == TW_NONE ? scale.literal : buffers[scale.buffer].real;
}

/* BLAS does not read what it would multiply by zero, and so loses NaNs that the notation keeps. A call that
 * supplies a zero is left to an understudy: a solver of ours that takes any problem, as it stands. */
bool tw_needs_understudy(const tw_gemm_form *form);
bool tw_supplies_zero(const tw_gemm_form *form, const tw_value *buffers);
/* Its `problem` is NULL if there is no memory. */
tw_candidate tw_understudy(const tw_solver *solver, const tw_problem *p, const tw_target *target);

/* Lines of adjacent elements, `leading` apart: the lines are rows, or columns if it is transposed. */
typedef struct {
    int tensor;
    bool is_transposed;
    int64_t lines, length, leading; /* `leading` is zero if the strides are not of this kind */
} tw_blas_matrix;

tw_blas_matrix tw_matrix_a(const tw_problem *p);
tw_blas_matrix tw_matrix_b(const tw_problem *p);
/* For a tensor of the epilogue. */
tw_blas_matrix tw_matrix_of(const tw_problem *p, int tensor);
