/* Programs at the limits run, and those past them are refused: quickly, and on a small stack. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "fixtures.h"

/* Instrumented code is slower, and its frames are larger. */
#ifdef __SANITIZE_ADDRESS__
enum { STACK_BYTES = 1024 << 10, SECONDS_ALLOWED = 20 };
#else
enum { STACK_BYTES = 256 << 10, SECONDS_ALLOWED = 5 };
#endif

enum { SIZE = 4, MOST_ELEMENTS = 1 << 16 };
static float x[SIZE * SIZE], y[MOST_ELEMENTS];

/* `count` of `before`, the middle, and `count` of `after`. A %d in either counts the repeats. */
typedef struct {
    const char *start, *before, *middle, *after;
    int count;
} pattern;

static char *spell_out(pattern p) {
    tw_text text = { 0 };
    tw_text_put(&text, p.start);
    for (int i = 0; i < p.count; i++)
        tw_text_printf(&text, p.before, i);
    tw_text_put(&text, p.middle);
    for (int i = 0; i < p.count; i++)
        tw_text_printf(&text, p.after, i);
    return text.data;
}

/* Every input is a matrix of ones. Only the first output is kept. */
static tw_status run_on_ones(tw_program *program) {
    tw_tensor inputs[TW_MAX_INPUTS], outputs[TW_MAX_OUTPUTS];
    const int input_count = tw_input_count(program), output_count = tw_output_count(program);
    fill(x, TW_COUNT(x), 1);
    y[0] = NAN;
    for (int i = 0; i < input_count; i++)
        inputs[i] = tw_matrix(x, TW_F32, SIZE, SIZE);
    TW_TRY(tw_infer(program, inputs, input_count, outputs, output_count));
    for (int i = 0; i < output_count; i++)
        outputs[i].data = y + i * TW_COUNT(x);
    char *explanation;
    TW_TRY(
        tw_explain(program, inputs, input_count, outputs, output_count, NULL, TW_EXPLAIN_TEXT, &explanation));
    tw_free(explanation);
    return tw_run(program, inputs, input_count, outputs, output_count, NULL);
}

static tw_status attempt(pattern p) {
    char *text = spell_out(p);
    const clock_t start = clock();
    tw_program *program;
    tw_status status = tw_compile(text, NULL, 0, NULL, &program);
    if (status == TW_OK)
        status = run_on_ones(program);
    const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    tw_program_free(program);
    free(text);
    CHECK_THAT(seconds < SECONDS_ALLOWED, "%d of '%s' took %.1f s", p.count, p.before, seconds);
    return status;
}

static void check_gives(pattern p, float expected) {
    CHECK_OK(attempt(p));
    CHECK_THAT(y[0] == expected, "%d of '%s' gave %g, not %g", p.count, p.before, y[0], expected);
}

/* The pattern is the longest of its kind that is allowed. */
static void check_limit(pattern p, float expected, const char *refusal) {
    check_gives(p, expected);
    p.count++;
    CHECK_FAILS(attempt(p), TW_BAD_VALUE, refusal);
}

static void length(void) { check_limit((pattern){ "", " ", "x", "", 65535 }, 1, "longer than 65536 bytes"); }

static void nesting(void) {
    check_limit((pattern){ "", "(", "x", ")", 99 }, 1, "nested more than 100 deep");
    check_limit((pattern){ "", "hardswish(3 * (", "x", ")) / 3", 33 }, 1, "nested more than 100 deep");
    check_limit((pattern){ "", "-", "x", "", 99 }, -1, "nested more than 100 deep");
    check_limit((pattern){ "", "x ** ", "x", "", 99 }, 1, "nested more than 100 deep");
    CHECK_FAILS(attempt((pattern){ "", "x[", "0", "]", 20000 }), TW_BAD_VALUE, "nested more than 100 deep");
    check_limit((pattern){ "x", ".reshape(2, 8).T", "", "", 50 }, 1, "nested more than 100 deep");
}

static void counts(void) {
    check_limit((pattern){ "", "x%d + ", "0", "", 64 }, 64, "more than 64 inputs");
    check_limit((pattern){ "", "x + %d,", "", "", 16 }, 1, "from 1 to 16 results");
    check_limit((pattern){ "x", "+x", "", "", 8191 }, 8192, "more than 8192 operations");
    check_limit((pattern){ "h = x;", "h = h @ x / 4;", "h", "", 64 }, 1, "more than 64 products");
    check_limit((pattern){ "x", "[None]", "", "", 6 }, 1, "more than 8 axes");
    check_limit((pattern){ "cat((", "x,", "))", "", 256 }, 1, "at most 256");
    check_limit((pattern){ "v = x[0, :1]; h = v;", "h = cat((h, h));", "h.shape[0] * 0.0 + v", "", 48 }, 1,
                "too large");
}

static void sharing_does_not_multiply_the_work(void) {
    check_gives((pattern){ "", "x = (x + x) / 2;", "x", "", 2000 }, 1);
    check_gives((pattern){ "", "x = (x + x.T) / 2;", "x", "", 1500 }, 1);
    check_gives((pattern){ "", "x = minimum(x[::-1], x.T);", "x", "", 200 }, 1);
    check_gives((pattern){ "", "x = cat((x[2:], x[:2])) * 1;", "x", "", 300 }, 1);
    check_gives((pattern){ "", "a = maximum(a, b); b = a * b;", "a", "", 2000 }, 1);
    check_gives((pattern){ "", "x = x; x = x;", "x", "", 5000 }, 1);
    check_gives((pattern){ "t = x;", "a=t;", "a", "", 16000 }, 1);
}

static void wide_and_deep_cuts(void) {
    check_gives((pattern){ "h = x0 @ x0;", "h = h + x%d;", "h", "", 64 }, 68);
    check_gives((pattern){ "h = x @ x;", "h = h + x[0, 0] * %d;", "h", "", 1000 }, 499504);
    check_gives((pattern){ "h = x @ x;", "h = h + x.shape[0] * %d;", "h", "", 500 }, 499004);
    check_gives((pattern){ "h = x;", "h = h + x @ (x + %d);", "h", "", 64 }, 8321);
    check_gives((pattern){ "h = x;", "h = h @ x / 4;", "h = h * x", "+h-h+h-h+h-h+h-h+h-h+h-h+h-h+h-h", 64 },
                1);
    check_gives(
        (pattern){ "h = x;", "p = h @ x / 4; h = cat((p[:1], p[1:2], p[2:3], p[3:] * p[:1]));", "h", "", 64 },
        1);
}

static void kernels(void) {
    check_limit((pattern){ "h = x;", "h = cat((h[:1], h[1:2], h[2:3], h[3:])) * 1;", "h", "", 255 }, 1,
                "more than 1024 kernels");
    /* Here the planner also tries a looser cut around each product, and those do not fit. */
    check_gives(
        (pattern){ "h = x;", "h = h @ x / 4; h = cat((h,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x))[:4];", "h", "", 63 },
        1);
}

static void *run_all(void *unused) {
    RUN(length);
    RUN(nesting);
    RUN(counts);
    RUN(sharing_does_not_multiply_the_work);
    RUN(wide_and_deep_cuts);
    RUN(kernels);
    return NULL;
}

int main(void) {
    pthread_attr_t small_stack;
    pthread_t thread;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    if (pthread_create(&thread, &small_stack, run_all, NULL) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&small_stack);
    return finish();
}
