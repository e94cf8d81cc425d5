/* Plans that the caller holds, and what a call borrows: workspace, threads and constants. */
#include <math.h>
#include <stdlib.h>

#include "fixtures.h"
#include "plan/program.h"

enum { SIZE = 192, ELEMENTS = SIZE * SIZE };
static float a[ELEMENTS], b[ELEMENTS], c[ELEMENTS];

static tw_tensor square(const float *values) { return tw_matrix(values, TW_F32, SIZE, SIZE); }

static void reset(void) {
    fill_with_small_integers(a, ELEMENTS, 1);
    fill_with_small_integers(b, ELEMENTS, 2);
    fill(c, ELEMENTS, NAN);
}

static void a_plan_is_made_without_data_and_runs_on_any(void) {
    tw_program *program = compiled("a @ b");
    tw_plan *plan, *again;
    reset();
    CHECK_OK(tw_prepare(program, (tw_tensor[]){ square(NULL), square(NULL) }, 2, NULL, 0, &plan));
    CHECK(tw_plan_output(plan, 0) && !tw_plan_output(plan, 1));
    tw_tensor inputs[] = { square(a), square(b) }, out = *tw_plan_output(plan, 0);
    out.data = c;
    CHECK_OK(tw_plan_run(plan, inputs, 2, &out, 1, NULL));
    CHECK(is_product(&out, &inputs[0], &inputs[1], NULL));

    CHECK_OK(tw_prepare(program, inputs, 2, &out, 1, &again));
    CHECK(again == plan);
    inputs[1] = transposed(inputs[1]);
    CHECK_FAILS(tw_plan_run(plan, inputs, 2, &out, 1, NULL), TW_BAD_VALUE,
                "the plan is for tensors of other");
    tw_plan_free(again);
    tw_plan_free(plan);
    tw_program_free(program);
}

/* A tiny product is one kernel with no workspace, which has a shorter way of its own. */
static void a_plan_runs_at_bare_addresses(void) {
    for (int64_t size = 4; size <= SIZE; size += SIZE - 4) {
        const tw_tensor inputs[] = { tw_matrix(a, TW_F32, size, size), tw_matrix(b, TW_F32, size, size) };
        const tw_tensor out = tw_matrix(c, TW_F32, size, size);
        for (int constants = 0; constants <= 1; constants++) {
            const tw_value values[] = { { .address = a },
                                        { .address = constants ? c : b },
                                        { .address = c } };
            tw_program *program;
            tw_plan *plan;
            reset();
            CHECK_OK(tw_compile("a @ b", &(tw_constant){ "b", inputs[1] }, constants, NULL, &program));
            CHECK_OK(tw_prepare(program, inputs, 2 - constants, &out, 1, &plan));
            const int64_t launches = tw_stat(TW_LAUNCHES);
            CHECK_OK(tw_plan_run_at(plan, values, NULL));
            CHECK(tw_stat(TW_LAUNCHES) > launches);
            CHECK(is_product(&out, &inputs[0], &inputs[1], NULL));
            CHECK_FAILS(tw_plan_run_at(plan, NULL, NULL), TW_BAD_VALUE, "values is NULL");
            tw_plan_free(plan);
            tw_program_free(program);
        }
    }
}

static void the_lookup_is_bounded_and_a_held_plan_outlives_it(void) {
    tw_program *program = compiled("x + 1");
    const tw_tensor in = tw_vector(a, TW_F32, 1), out = tw_vector(c, TW_F32, 1);
    tw_plan *held, *plan;
    CHECK_OK(tw_prepare(program, &in, 1, &out, 1, &held));
    for (int size = 2; size < 20 * TW_LOOKUP_SETS * TW_LOOKUP_WAYS; size++) {
        const tw_tensor other = tw_vector(NULL, TW_F32, size);
        CHECK_OK(tw_prepare(program, &other, 1, NULL, 0, &plan));
        tw_plan_free(plan);
    }
    CHECK_OK(tw_prepare(program, &in, 1, &out, 1, &plan));
    CHECK(plan != held);
    a[0] = 41;
    CHECK_OK(tw_plan_run(held, &in, 1, &out, 1, NULL));
    CHECK(c[0] == 42);
    tw_plan_free(plan);
    tw_plan_free(held);
    tw_program_free(program);
}

static size_t workspace_of(const char *text) {
    tw_program *program = compiled(text);
    tw_plan *plan;
    const tw_tensor inputs[] = { tw_matrix(NULL, TW_F32, 65536, 256), tw_matrix(NULL, TW_F32, 256, 256) };
    CHECK_OK(tw_prepare(program, inputs, 2, NULL, 0, &plan));
    const size_t bytes = tw_plan_workspace_bytes(plan);
    tw_plan_free(plan);
    tw_program_free(program);
    return bytes;
}

static void an_epilogue_needs_no_memory_and_a_chain_reuses_its_own(void) {
    const size_t matrix_bytes = sizeof(float) * 65536 * 256, plain = workspace_of("x @ w");
    CHECK(workspace_of("gelu(x @ w + x) * x") < plain + matrix_bytes / 2);
    CHECK(workspace_of("x @ w @ w") >= matrix_bytes);
    CHECK(workspace_of("x @ w @ w @ w @ w @ w @ w") < plain + 3 * matrix_bytes);
}

static void the_callers_workspace_may_be_dirty_and_is_not_overrun(void) {
    enum { FRONT = 16, BACK = 4096, DIRT = 0xFF };
    tw_program *program = compiled("(a + a - a) @ b");
    const tw_tensor inputs[] = { square(a), square(b) }, out = square(c);
    tw_plan *plan;
    reset();
    CHECK_OK(tw_prepare(program, inputs, 2, &out, 1, &plan));
    const size_t bytes = tw_plan_workspace_bytes(plan);
    unsigned char *memory = memset(malloc(FRONT + bytes + BACK), DIRT, FRONT + bytes + BACK);
    tw_context context = { sizeof context, .workspace = memory + FRONT, .workspace_bytes = bytes - 1 };
    CHECK_FAILS(tw_plan_run(plan, inputs, 2, &out, 1, &context), TW_BAD_VALUE, "this call needs");
    context.workspace_bytes = bytes;
    CHECK_OK(tw_plan_run(plan, inputs, 2, &out, 1, &context));
    CHECK(is_product(&out, &inputs[0], &inputs[1], NULL));

    size_t written[2] = { 0 }; /* outside, and inside */
    for (size_t i = 0; i < FRONT + bytes + BACK; i++)
        written[i >= FRONT && i < FRONT + bytes] += memory[i] != DIRT;
    CHECK(written[0] == 0 && written[1] >= sizeof a / 2);
    free(memory);
    tw_plan_free(plan);
    tw_program_free(program);
}

/* A host may run the tasks one at a time, in any order. */
static void run_backwards(void *most_tasks, int count, void (*task)(void *argument, int i), void *argument) {
    *(int *)most_tasks = (int)tw_max(*(int *)most_tasks, count);
    while (count-- > 0)
        task(argument, count);
}

static int tasks_given_to_the_host(int threads) {
    int most_tasks = 0;
    const tw_context context = { sizeof context, .parallel_for = run_backwards, .pool = &most_tasks };
    const tw_tensor inputs[] = { square(a), square(b) }, out = square(c);
    tw_program *program;
    reset();
    CHECK_OK(tw_compile("a @ b", NULL, 0, &(tw_options){ sizeof(tw_options), .threads = threads }, &program));
    CHECK_OK(tw_run(program, inputs, 2, &out, 1, &context));
    CHECK(is_product(&out, &inputs[0], &inputs[1], NULL));
    tw_program_free(program);
    return most_tasks;
}

static void the_hosts_pool_does_the_work(void) {
    CHECK(tasks_given_to_the_host(0) > 1);
    CHECK(tasks_given_to_the_host(1) <= 1);
}

static void copied_constants_can_be_freed(void) {
    reset();
    float *original = memcpy(malloc(sizeof b), b, sizeof b);
    tw_constant constant = { "b", transposed(square(original + SIZE - 1)) };
    constant.tensor.strides[0] = -1;
    const tw_options options = { sizeof options, .copy_constants = 1 };
    tw_program *program;
    CHECK_OK(tw_compile("a @ b", &constant, 1, &options, &program));
    fill(original, ELEMENTS, NAN);
    free(original);

    const tw_tensor in = square(a), out = square(c);
    constant.tensor.data = b + SIZE - 1;
    CHECK_OK(tw_run(program, &in, 1, &out, 1, NULL));
    CHECK(is_product(&out, &in, &constant.tensor, NULL));
    tw_program_free(program);
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "2", 1);
    RUN(a_plan_is_made_without_data_and_runs_on_any);
    RUN(a_plan_runs_at_bare_addresses);
    RUN(the_lookup_is_bounded_and_a_held_plan_outlives_it);
    RUN(an_epilogue_needs_no_memory_and_a_chain_reuses_its_own);
    RUN(the_callers_workspace_may_be_dirty_and_is_not_overrun);
    RUN(the_hosts_pool_does_the_work);
    RUN(copied_constants_can_be_freed);
    return finish();
}
