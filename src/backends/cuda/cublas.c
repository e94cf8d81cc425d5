/* cuBLASLt is column-major, so it is asked for the transposed result: its A is our b, and its B our a. */
#include "backends/cuda/cublas.h"

#include <stdlib.h>

#include "backends/cuda/cublaslt.h"
#include "backends/cuda/solvers.h"
#include "base/stats.h"

enum { A, B, C, D, MATRIX_COUNT }; /* the library's */

typedef struct {
    tw_kernel kernel;
    tw_kernel *understudy;
    tw_problem *problem;
    tw_gemm_form form;
    struct cublasLtContext *handle;
    tw_blas_matrix matrices[MATRIX_COUNT];
    tw_lt_layout layouts[MATRIX_COUNT];
    tw_lt_algorithm algorithm;
} cublas_kernel;

static const unsigned library_types[TW_TYPE_COUNT] = {
    [TW_F64] = TW_CUDA_R_64F,   [TW_F32] = TW_CUDA_R_32F,        [TW_F16] = TW_CUDA_R_16F,
    [TW_BF16] = TW_CUDA_R_16BF, [TW_F8E4M3] = TW_CUDA_R_8F_E4M3, [TW_F8E5M2] = TW_CUDA_R_8F_E5M2,
    [TW_I8] = TW_CUDA_R_8I,     [TW_I32] = TW_CUDA_R_32I,
};

/* Describing the problem */

#define SET(what, descriptor, attribute, value) \
    TW_TRY(TW_CUBLAS_CALL(cublasLt##what##SetAttribute, descriptor, attribute, &(value), sizeof(value)))

static unsigned compute_type(const tw_problem *p) {
    if (tw_sum_type(p) != TW_F32)
        return tw_sum_type(p) == TW_F64 ? TW_CUBLAS_COMPUTE_64F : TW_CUBLAS_COMPUTE_32I;
    const bool allows_tf32 = p->tensors[p->products[0].a.tensor].type == TW_F32 && p->math != TW_MATH_EXACT;
    return allows_tf32 ? TW_CUBLAS_COMPUTE_32F_FAST_TF32 : TW_CUBLAS_COMPUTE_32F;
}

static unsigned epilogue_of(const tw_gemm_form *form) {
    const unsigned parts = (form->has_gelu_tanh ? TW_CUBLASLT_EPILOGUE_GELU : 0) |
                           (form->bias == TW_NONE ? 0 : TW_CUBLASLT_EPILOGUE_BIAS);
    return parts ? parts : TW_CUBLASLT_EPILOGUE_DEFAULT;
}

/* It holds the bias's address, so each call makes its own, and threads share none. */
static tw_status describe_operation(const cublas_kernel *self, const void *bias, tw_lt_operation *operation) {
    const unsigned a_order = self->matrices[A].is_transposed ? TW_CUBLAS_OP_T : TW_CUBLAS_OP_N,
                   b_order = self->matrices[B].is_transposed ? TW_CUBLAS_OP_T : TW_CUBLAS_OP_N,
                   epilogue = epilogue_of(&self->form);
    TW_TRY(TW_CUBLAS_CALL(cublasLtMatmulDescInit_internal, operation, sizeof *operation,
                          compute_type(self->problem), library_types[tw_sum_type(self->problem)]));
    SET(MatmulDesc, operation, TW_CUBLASLT_MATMUL_DESC_TRANSA, a_order);
    SET(MatmulDesc, operation, TW_CUBLASLT_MATMUL_DESC_TRANSB, b_order);
    SET(MatmulDesc, operation, TW_CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    SET(MatmulDesc, operation, TW_CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    return TW_OK;
}

static tw_status describe_layout(const tw_problem *p, tw_blas_matrix matrix, tw_lt_layout *layout) {
    const int32_t batches = (int32_t)tw_batches(p);
    const int64_t batch_stride = tw_cublas_batch_stride(p, matrix.tensor);
    TW_TRY(TW_CUBLAS_CALL(cublasLtMatrixLayoutInit_internal, layout, sizeof *layout,
                          library_types[p->tensors[matrix.tensor].type], (uint64_t)matrix.length,
                          (uint64_t)matrix.lines, matrix.leading));
    SET(MatrixLayout, layout, TW_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
    SET(MatrixLayout, layout, TW_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
    return TW_OK;
}

/* The other ways to add up a split sum round its parts to the output's type. */
static tw_status describe_preference(const cublas_kernel *self, tw_lt_preference *preference) {
    static const unsigned alignment_attributes[MATRIX_COUNT] = {
        TW_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, TW_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        TW_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, TW_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES
    };
    const uint64_t workspace_bytes = TW_CUBLAS_WORKSPACE_BYTES;
    const unsigned reductions = TW_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    TW_TRY(TW_CUBLAS_CALL(cublasLtMatmulPreferenceInit_internal, preference, sizeof *preference));
    SET(MatmulPreference, preference, TW_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    SET(MatmulPreference, preference, TW_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reductions);
    for (int i = 0; i < MATRIX_COUNT; i++) {
        const int alignment = tw_cublas_alignment(self->problem, self->matrices[i]);
        SET(MatmulPreference, preference, alignment_attributes[i], alignment);
    }
    return TW_OK;
}

/* A choice past the end of the library's list stands for its last. */
static tw_status choose_algorithm(cublas_kernel *self, int choice) {
    static _Alignas(16) const char stand_in = 0; /* the heuristic reads only the bias's alignment */
    tw_lt_layout *layouts = self->layouts;
    tw_lt_operation operation;
    tw_lt_preference preference;
    tw_lt_suggestion suggestions[TW_CUBLAS_CHOICES];
    int count = 0;
    for (int i = 0; i < MATRIX_COUNT; i++)
        TW_TRY(describe_layout(self->problem, self->matrices[i], &layouts[i]));
    TW_TRY(describe_operation(self, self->form.bias == TW_NONE ? NULL : &stand_in, &operation));
    TW_TRY(describe_preference(self, &preference));
    TW_TRY(TW_CUBLAS_CALL(cublasLtMatmulAlgoGetHeuristic, self->handle, &operation, &layouts[A], &layouts[B],
                          &layouts[C], &layouts[D], &preference, choice + 1, suggestions, &count));
    if (count == 0)
        return TW_FAIL(TW_UNSUPPORTED, "cuBLASLt has no kernel for these sizes and alignments");
    self->algorithm = suggestions[count - 1].algorithm;
    return TW_OK;
}

/* Running it */

typedef union {
    double f64;
    float f32;
    int32_t i32;
} scalar;

static scalar scalar_of(const cublas_kernel *self, tw_scale scale, const tw_value *buffers) {
    const double value = tw_scale_value(scale, buffers);
    const tw_type type = tw_sum_type(self->problem);
    if (type == TW_I32)
        return (scalar){ .i32 = (int32_t)value };
    return type == TW_F64 ? (scalar){ .f64 = value } : (scalar){ .f32 = (float)value };
}

static tw_status multiply(const cublas_kernel *self, const tw_value *buffers, const tw_context *context) {
    const tw_tensor_info *tensors = self->problem->tensors;
    const tw_gemm_form *form = &self->form;
    const scalar alpha = scalar_of(self, form->alpha, buffers), beta = scalar_of(self, form->beta, buffers);
    tw_lt_layout *layouts = (tw_lt_layout *)self->layouts; /* only read */
    char *at[MATRIX_COUNT], *workspace = context->workspace;
    for (int i = 0; i < MATRIX_COUNT; i++)
        at[i] = tw_address(&tensors[self->matrices[i].tensor], buffers);
    workspace += -(uintptr_t)workspace % TW_CUBLAS_WORKSPACE_ALIGNMENT;
    tw_lt_operation operation;
    TW_TRY(describe_operation(self, form->bias == TW_NONE ? NULL : tw_address(&tensors[form->bias], buffers),
                              &operation));
    return TW_CUBLAS_CALL(cublasLtMatmul, self->handle, &operation, &alpha, at[A], &layouts[A], at[B],
                          &layouts[B], &beta, at[C], &layouts[C], at[D], &layouts[D], &self->algorithm,
                          workspace, TW_CUBLAS_WORKSPACE_BYTES, context->stream);
}

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const cublas_kernel *self = (const cublas_kernel *)kernel;
    if (tw_supplies_zero(&self->form, buffers)) {
        tw_count(TW_FALLBACKS);
        return self->understudy->run(self->understudy, buffers, context);
    }
    const unsigned mode = tw_cuda_relax_capture(); /* the library loads each kernel on first use */
    const tw_status status = multiply(self, buffers, context);
    tw_cuda_restore_capture(mode);
    return status;
}

/* The understudy is all that there is to compile. */

static bool needs_understudy(const tw_candidate *candidate) {
    const tw_gemm_form form = tw_gemm_form_of(candidate->problem);
    return tw_needs_understudy(&form);
}

static tw_candidate understudy_for(const tw_candidate *candidate, const tw_target *target) {
    return tw_understudy(&tw_cuda_general_solver, candidate->problem, target);
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    tw_text_put(source, "/* cuBLASLt's kernels come compiled. */\n");
    if (!needs_understudy(candidate))
        return;
    tw_text_put(source, "/* This one takes the calls in which alpha or beta is zero. */\n");
    const tw_candidate understudy = understudy_for(candidate, target);
    source->failed |= !understudy.problem;
    if (understudy.problem)
        tw_cuda_general_solver.render(&understudy, target, source);
}

static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    static const tw_binary nothing = { "", 0, "" };
    *binary = &nothing;
    return needs_understudy(candidate) ? tw_cuda_general_solver.compile(candidate, target, source, binary)
                                       : TW_OK;
}

/* Binding */

static void free_kernel(tw_kernel *kernel) {
    cublas_kernel *self = (cublas_kernel *)kernel;
    if (self->understudy)
        self->understudy->free(self->understudy);
    free(self->problem);
    free(self);
}

static tw_status set_up(cublas_kernel *self, const tw_candidate *candidate, const tw_target *target,
                        const tw_binary *binary, tw_device *device) {
    const tw_problem *p = self->problem = tw_problem_clone(candidate->problem);
    const tw_candidate understudy = understudy_for(candidate, target);
    if (!p || !understudy.problem)
        return TW_OUT_OF_MEMORY();
    self->form = tw_gemm_form_of(p);
    self->matrices[A] = tw_matrix_b(p);
    self->matrices[B] = tw_matrix_a(p);
    self->matrices[C] = tw_matrix_of(p, self->form.c == TW_NONE ? self->form.d : self->form.c);
    self->matrices[D] = tw_matrix_of(p, self->form.d);
    TW_TRY(tw_cublas_handle(device, &self->handle));
    TW_TRY(choose_algorithm(self, candidate->knobs[TW_CUBLAS_CHOICE]));
    if (!tw_needs_understudy(&self->form))
        return TW_OK;
    return tw_cuda_general_solver.bind(&understudy, target, binary, device, &self->understudy);
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    cublas_kernel *self = malloc(sizeof *self);
    if (!self)
        return TW_OUT_OF_MEMORY();
    *self = (cublas_kernel){ { run, free_kernel } };
    const unsigned mode = tw_cuda_relax_capture();
    const tw_status status = set_up(self, candidate, target, binary, device);
    tw_cuda_restore_capture(mode);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}

const tw_solver tw_cuda_cublas_solver = {
    .name = "cuda.cublas",
    .file = "src/backends/cuda/cublas_propose.c",
    .device = TW_CUDA,
    .kind = TW_VENDOR,
    .knob_names = { [TW_CUBLAS_CHOICE] = "choice" },
    .propose = tw_cublas_propose,
    .render = render,
    .compile = compile,
    .bind = bind,
};
