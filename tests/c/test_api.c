/* Compiling, asking about and running a program, and each way to call those wrongly. */
#include "fixtures.h"

static float x[2 * 3] = { 1, 2, 3, 4, 5, 6 }, w[4 * 3], y[2 * 4];

static void inputs_are_named_in_order_without_constants(void) {
    const tw_constant constant = { "w", tw_matrix(w, TW_F32, 4, 3) };
    tw_program *program;
    CHECK_OK(tw_compile("h = scale * x @ w.T; h + exp, exp(h)", &constant, 1, NULL, &program));
    CHECK_EQUAL(tw_input_count(program), 3);
    CHECK_EQUAL(tw_output_count(program), 2);
    CHECK(strcmp(tw_input_name(program, 0), "scale") == 0 && strcmp(tw_input_name(program, 1), "x") == 0);
    CHECK(strcmp(tw_input_name(program, 2), "exp") == 0);
    CHECK(!tw_input_name(program, 3) && !tw_input_name(program, -1));
    tw_program_free(program);
}

static void outputs_are_inferred_without_data(void) {
    tw_program *program = compiled("p = a @ b; p, p[0].T > 0");
    const tw_tensor inputs[] = { tw_dense(NULL, TW_U8, 3, (int64_t[]){ 5, 2, 3 }),
                                 tw_matrix(NULL, TW_I8, 3, 4) };
    tw_tensor outputs[2];
    CHECK_OK(tw_infer(program, inputs, 2, outputs, 2));
    CHECK(outputs[0].type == TW_I32 && outputs[0].rank == 3 && outputs[0].strides[0] == 8);
    CHECK(outputs[1].type == TW_BOOL && outputs[1].sizes[0] == 4 && outputs[1].sizes[1] == 2);
    CHECK_FAILS(tw_infer(program, inputs, 2, outputs, 1), TW_BAD_VALUE, "room for 1");
    tw_program_free(program);
}

static void numbers_stand_for_inputs(void) {
    tw_program *program = compiled("x * scale + shift");
    const tw_tensor inputs[] = { tw_vector(x, TW_F32, 2), tw_real(0.5), tw_integer(-3) };
    const tw_tensor out = tw_vector(y, TW_F32, 2);
    CHECK_OK(tw_run(program, inputs, 3, &out, 1, NULL));
    CHECK(y[0] == -2.5F && y[1] == -2);
    tw_program_free(program);
}

static void bad_constants_are_refused(void) {
    const tw_tensor matrix = tw_matrix(w, TW_F32, 4, 3);
    const tw_constant twice[] = { { "w", matrix }, { "w", matrix } }, unknown = { "v", matrix };
    tw_program *program = (tw_program *)&program;
    CHECK_FAILS(tw_compile("x @ w", &unknown, 1, NULL, &program), TW_BAD_VALUE, "its inputs are x, w");
    CHECK(program == NULL);
    CHECK_FAILS(tw_compile("x @ w", twice, 2, NULL, &program), TW_BAD_VALUE, "given twice");
    CHECK_FAILS(tw_compile("x @ w", &(tw_constant){ NULL, matrix }, 1, NULL, &program), TW_BAD_VALUE, "NULL");
    CHECK_FAILS(tw_compile("x @ w", NULL, 1, NULL, &program), TW_BAD_VALUE, "constant_count");
}

static tw_status compile_with(tw_options options) {
    tw_program *program;
    const tw_status status = tw_compile("x", NULL, 0, &options, &program);
    tw_program_free(program);
    return status;
}

static void bad_options_are_refused(void) {
    const size_t size = sizeof(tw_options);
    CHECK_FAILS(compile_with((tw_options){ 0 }), TW_BAD_VALUE, "options: its size is 0");
    CHECK_FAILS(compile_with((tw_options){ size + 8 }), TW_BAD_VALUE, "options: its size");
    CHECK_FAILS(compile_with((tw_options){ size, .threads = -1 }), TW_BAD_VALUE, "threads");
    CHECK_FAILS(compile_with((tw_options){ size, .math = (tw_math)3 }), TW_BAD_VALUE, "math");
    CHECK_FAILS(compile_with((tw_options){ size, .solver = "fast" }), TW_BAD_VALUE, "unknown solver 'fast'");
    static const char *const devices[] = { "", "gpu", "cpu:1", "cuda:", "cuda:-1", "cuda:0x", "cuda:99999" };
    for (int i = 0; i < TW_COUNT(devices); i++)
        CHECK_FAILS(compile_with((tw_options){ size, .device = devices[i] }), TW_BAD_VALUE, "unknown device");
}

static void options_from_an_older_header_are_read_only_that_far(void) {
    CHECK_OK(compile_with((tw_options){ offsetof(tw_options, threads), .threads = -1 }));
}

static void null_is_refused_or_allowed_but_never_read(void) {
    tw_program *program = compiled("x + 1"), *other;
    const tw_tensor in = tw_vector(x, TW_F32, 2), out = tw_vector(y, TW_F32, 2);
    CHECK_FAILS(tw_compile(NULL, NULL, 0, NULL, &other), TW_BAD_VALUE, "text is NULL");
    CHECK_FAILS(tw_compile("x", NULL, 0, NULL, NULL), TW_BAD_VALUE, "program is NULL");
    CHECK_FAILS(tw_run(NULL, &in, 1, &out, 1, NULL), TW_BAD_VALUE, "program is NULL");
    CHECK_FAILS(tw_run(program, NULL, 1, &out, 1, NULL), TW_BAD_VALUE, "is given 0");
    CHECK_FAILS(tw_run(program, &in, 1, NULL, 1, NULL), TW_BAD_VALUE, "outputs is NULL");
    CHECK_FAILS(tw_prepare(program, &in, 1, NULL, 0, NULL), TW_BAD_VALUE, "plan is NULL");
    CHECK_FAILS(tw_plan_run(NULL, &in, 1, &out, 1, NULL), TW_BAD_VALUE, "plan is NULL");
    CHECK_FAILS(tw_explain(program, &in, 1, NULL, 0, NULL, TW_EXPLAIN_TEXT, NULL), TW_BAD_VALUE, "NULL");
    CHECK_FAILS(tw_doctor(NULL), TW_BAD_VALUE, "NULL");
    CHECK(tw_input_count(NULL) == 0 && tw_plan_workspace_bytes(NULL) == 0 && !tw_plan_output(NULL, 0));
    tw_plan_free(NULL);
    tw_free(NULL);
    tw_program_free(program);
}

/* Each is a good matrix with one thing wrong, and meets the good one's plan, already warm. */
static void check_refused(tw_program *program, tw_tensor bad, tw_status status, const char *words) {
    const tw_tensor in = tw_matrix(x, TW_F32, 2, 3), out = tw_matrix(y, TW_F32, 2, 3);
    CHECK_OK(tw_run(program, &in, 1, &out, 1, NULL));
    fill(y, TW_COUNT(y), 7);
    CHECK_FAILS(tw_run(program, &bad, 1, &out, 1, NULL), status, words);
    CHECK(tw_last_error()[0] == 'x' && all_equal(y, TW_COUNT(y), 7));
    CHECK_FAILS(tw_run(program, &in, 1, &bad, 1, NULL), status, words);
    CHECK(strncmp(tw_last_error(), "out", 3) == 0);
}

#define SPOILED(change) (bad = tw_matrix(w, TW_F32, 2, 3), bad.change, bad)

static void bad_tensors_are_refused_by_name(void) {
    tw_program *program = compiled("x + 1");
    tw_tensor bad;
    check_refused(program, SPOILED(data = NULL), TW_BAD_VALUE, "data is NULL");
    check_refused(program, SPOILED(data = (char *)w + 2), TW_BAD_VALUE, "not aligned");
    check_refused(program, SPOILED(rank = TW_MAX_RANK + 1), TW_BAD_VALUE, "9 axes");
    check_refused(program, SPOILED(rank = -1), TW_BAD_VALUE, "-1 axes");
    check_refused(program, SPOILED(type = (tw_type)99), TW_BAD_TYPE, "unknown type 99");
    check_refused(program, SPOILED(sizes[0] = -2), TW_BAD_VALUE, "negative size");
    check_refused(program, SPOILED(sizes[0] = INT64_MAX), TW_BAD_VALUE, "too large");
    check_refused(program, SPOILED(strides[0] = INT64_MIN), TW_BAD_VALUE, "too large");
    check_refused(program, SPOILED(device.index = 1), TW_BAD_VALUE, "unknown device");
    check_refused(program, SPOILED(device.kind = (tw_device_kind)256), TW_BAD_VALUE, "unknown device");
    check_refused(program, SPOILED(device.kind = TW_NUMBER), TW_BAD_TYPE, "a number is");
    tw_program_free(program);
}

static void wrong_counts_devices_and_contexts_are_refused(void) {
    tw_program *program = compiled("a + b");
    tw_tensor inputs[] = { tw_vector(x, TW_F32, 2), tw_vector(w, TW_F32, 2) };
    const tw_tensor out = tw_vector(y, TW_F32, 2);
    CHECK_FAILS(tw_run(program, inputs, 1, &out, 1, NULL), TW_BAD_VALUE, "takes 2 inputs, but is given 1");
    CHECK_FAILS(tw_run(program, inputs, 2, &out, 2, NULL), TW_BAD_VALUE, "has 1 outputs, but is given 2");
    CHECK_FAILS(tw_run(program, inputs, 2, &out, 1, &(tw_context){ 0 }), TW_BAD_VALUE, "context: its size");
    inputs[1].device.kind = TW_CUDA;
    CHECK_FAILS(tw_run(program, inputs, 2, &out, 1, NULL), TW_BAD_VALUE, "b is on cuda:0, but a is on cpu");
    tw_program_free(program);
}

static void explaining_reads_no_data_and_runs_nothing(void) {
    tw_program *program = compiled("relu(a @ b)");
    const tw_tensor inputs[] = { tw_matrix(NULL, TW_F16, 512, 64), tw_matrix(NULL, TW_F16, 64, 256) };
    const int64_t launches = tw_stat(TW_LAUNCHES);
    char *text;
    CHECK_OK(tw_explain(program, inputs, 2, NULL, 0, "sm_90", TW_EXPLAIN_TEXT, &text));
    CHECK_THAT(strstr(text, "f16 512x256x64, out = maximum(a @ b, 0)") && strstr(text, "cuda.wgmma"), "%s",
               text);
    tw_free(text);
    CHECK_EQUAL(tw_stat(TW_LAUNCHES), launches);
    CHECK_FAILS(tw_explain(program, inputs, 2, NULL, 0, "z80", TW_EXPLAIN_TEXT, &text), TW_BAD_VALUE,
                "unknown target 'z80'");
    CHECK(text == NULL);
    tw_program_free(program);
}

int main(void) {
    RUN(inputs_are_named_in_order_without_constants);
    RUN(outputs_are_inferred_without_data);
    RUN(numbers_stand_for_inputs);
    RUN(bad_constants_are_refused);
    RUN(bad_options_are_refused);
    RUN(options_from_an_older_header_are_read_only_that_far);
    RUN(null_is_refused_or_allowed_but_never_read);
    RUN(bad_tensors_are_refused_by_name);
    RUN(wrong_counts_devices_and_contexts_are_refused);
    RUN(explaining_reads_no_data_and_runs_nothing);
    return finish();
}
