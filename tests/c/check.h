/* The C tests' whole framework, so that they need nothing installed. A test program is one file:
 *
 *     static void adds_up(void) { CHECK_EQUAL(1 + 1, 2); }
 *     int main(void) {
 *         RUN(adds_up);
 *         return finish();
 *     }
 *
 * A failed check ends its test, from any depth of calls. Check only on the thread that runs the test. */
#pragma once
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "tilewright.h"

#define RUN(test) run_test(#test, test)

#define FAIL(...) fail_test(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
/* As CHECK, with a printf-style message that says which case failed. */
#define CHECK_THAT(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))
/* For integers. */
#define CHECK_EQUAL(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define CHECK_OK(call) check_status(__FILE__, __LINE__, #call, call, TW_OK, "")
/* The call fails with this status, and with a message that contains `words`. */
#define CHECK_FAILS(call, status, words) check_status(__FILE__, __LINE__, #call, call, status, words)

static struct {
    jmp_buf end_of_test;
    int passed, failed;
} tally;

__attribute__((format(printf, 3, 4))) static inline _Noreturn void fail_test(const char *file, int line,
                                                                             const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    longjmp(tally.end_of_test, 1);
}

static inline void check_equal(const char *file, int line, const char *name, int64_t actual,
                               int64_t expected) {
    if (actual != expected)
        fail_test(file, line, "%s is %" PRId64 ", not %" PRId64, name, actual, expected);
}

static inline void check_status(const char *file, int line, const char *call, tw_status actual,
                                tw_status expected, const char *words) {
    const char *message = actual == TW_OK ? "" : tw_last_error();
    if (actual != expected || !strstr(message, words))
        fail_test(file, line, "%s gave status %d \"%s\", not %d \"%s\"", call, (int)actual, message,
                  (int)expected, words);
}

static inline void run_test(const char *name, void (*test)(void)) {
    fflush(stdout); /* a test may fork or crash */
    if (setjmp(tally.end_of_test) == 0) {
        test();
        tally.passed++;
    } else {
        printf("FAILED %s\n", name);
        tally.failed++;
    }
}

/* The exit status for main. */
static inline int finish(void) {
    printf("%d passed, %d failed\n", tally.passed, tally.failed);
    return tally.failed > 0 || tally.passed == 0;
}
