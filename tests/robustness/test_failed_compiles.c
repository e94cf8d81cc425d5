/* The Nth compile of a call fails, in each way that one can. */
#include "backends/reference/reference.h"
#include "fixtures.h"
#include "scratch.h"

enum { SIZE = 8, ELEMENTS = SIZE * SIZE, KERNELS = 3 };

static int compiles, failing_compile;
static tw_status failure;

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    tw_offer(offers, &(tw_candidate){ p, { 1 }, .cost.math_s = 1e-9 });
}

static void render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    tw_text_put(source, "a kernel");
}

static tw_status compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                         const tw_binary **binary) {
    static const tw_binary nothing = { "", 0, "" };
    *binary = &nothing;
    return compiles++ == failing_compile ? TW_FAIL(failure, "a planted failure") : TW_OK;
}

static tw_status start(const tw_host *host) {
    return host->add_solver(&(tw_solver){ .name = "cpu.compiled",
                                          .kind = TW_ON_REQUEST,
                                          .propose = propose,
                                          .render = render,
                                          .compile = compile,
                                          .bind = tw_reference_solver.bind });
}

/* A kernel that is slow or lacks its library gives way. Any other failure is the call's, and not the next's.
 */
static void check_failure(void) {
    static float ones[ELEMENTS], results[2][ELEMENTS];
    const tw_tensor in = tw_matrix(ones, TW_F32, SIZE, SIZE);
    const tw_tensor outputs[] = { tw_matrix(results[0], TW_F32, SIZE, SIZE),
                                  tw_matrix(results[1], TW_F32, SIZE, SIZE) };
    fill(ones, ELEMENTS, 1);
    fill(results[0], ELEMENTS, -1);
    fill(results[1], ELEMENTS, -1);
    compiles = 0;
    tw_program *program;
    CHECK_OK(tw_compile("h = x @ x; h, (h @ x + 1) @ x * 2", NULL, 0,
                        &(tw_options){ sizeof(tw_options), "compiled,own" }, &program));
    if (failure != TW_UNSUPPORTED && failure != TW_UNAVAILABLE) {
        CHECK_FAILS(tw_run(program, &in, 1, outputs, 2, NULL), failure, "a planted failure");
        CHECK(all_equal(results[0], ELEMENTS, -1) && all_equal(results[1], ELEMENTS, -1));
    }
    CHECK_OK(tw_run(program, &in, 1, outputs, 2, NULL));
    CHECK(compiles > failing_compile);
    CHECK(all_equal(results[0], ELEMENTS, SIZE) &&
          all_equal(results[1], ELEMENTS, 2 * SIZE * (ELEMENTS + 1)));
    tw_program_free(program);
}

static void each_compile_may_fail(void) {
    static const tw_plugin plugin = { TW_PLUGIN_LAYOUT, start };
    CHECK_OK(tw_add_plugin(&plugin));
    for (failure = TW_UNSUPPORTED; failure <= TW_FAILED; failure++)
        for (failing_compile = 0; failing_compile < KERNELS; failing_compile++)
            check_failure();
}

int main(void) {
    make_scratch();
    RUN(each_compile_may_fail);
    return finish();
}
