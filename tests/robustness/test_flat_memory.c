/* Calls whose shapes keep changing take no more memory as they go on. An argument gives their number. */
#include <stdlib.h>
#include <sys/resource.h>

#include "fixtures.h"
#include "scratch.h"

enum { MOST_ROWS = 24, SIZE = 16, MOST_PADDING = 4096, WARMING_CALLS = 4000, MOST_GROWTH_KIB = 192 };

static long calls = 10000;

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    usage.ru_maxrss /= 1024;
#endif
    return usage.ru_maxrss;
}

/* Nearly every call is a new plan, with a packed constant, a temporary and a kernel's workspace. */
static void call_with_new_shapes(tw_program *program, const float *ones, long count) {
    static float results[MOST_ROWS * SIZE];
    static uint32_t seed;
    for (long call = 0; call < count; call++) {
        seed = seed * 1664525 + 1013904223;
        const int64_t rows = 1 + (seed >> 24) % MOST_ROWS;
        tw_tensor in = tw_matrix(ones, TW_F32, rows, SIZE), out = tw_matrix(results, TW_F32, rows, SIZE);
        in.strides[0] += (seed >> 8) % MOST_PADDING;
        results[rows * SIZE - 1] = 0;
        CHECK_OK(tw_run(program, &in, 1, &out, 1, NULL));
        CHECK(results[rows * SIZE - 1] == (float)(2 * SIZE * SIZE + rows));
    }
}

static void changing_shapes_hold_memory_flat(void) {
    static float ones[MOST_ROWS * (SIZE + MOST_PADDING)];
    fill(ones, TW_COUNT(ones), 1);
    const tw_constant w = { "w", tw_matrix(ones, TW_F32, SIZE, SIZE) };
    tw_program *program;
    CHECK_OK(tw_compile("relu(x @ (w + 1)) @ w + x.shape[0]", &w, 1, NULL, &program));
    call_with_new_shapes(program, ones, WARMING_CALLS);
    const long warm_kib = peak_kib();
    call_with_new_shapes(program, ones, calls);
    printf("%ld calls took the peak from %ld to %ld KiB\n", calls, warm_kib, peak_kib());
    CHECK(peak_kib() - warm_kib <= MOST_GROWTH_KIB);
    tw_program_free(program);
}

int main(int count, char **words) {
    calls = count > 1 ? strtol(words[1], NULL, 10) : calls;
    make_scratch();
    RUN(changing_shapes_hold_memory_flat);
    return finish();
}
