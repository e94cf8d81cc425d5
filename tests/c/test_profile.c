/* The profiler, from C. */
#include <pthread.h>
#include <stdlib.h>

#include "fixtures.h"

enum { SIZE = 32, CALLS = 700, CALLERS = 3 };

static int occurrences(const char *text, const char *words) {
    int count = 0;
    for (const size_t length = strlen(words); *text; text++)
        count += *text == *words && strncmp(text, words, length) == 0;
    return count;
}

static void *call_often(void *program) {
    static const float x[SIZE * SIZE];
    float y[SIZE * SIZE];
    const tw_tensor input = tw_matrix(x, TW_F32, SIZE, SIZE), output = tw_matrix(y, TW_F32, SIZE, SIZE);
    for (int call = 0; call < CALLS; call++)
        if (tw_run(program, &input, 1, &output, 1, NULL) != TW_OK)
            abort();
    return NULL;
}

static void every_launch_of_every_thread_is_counted_even_after_its_program_is_freed(void) {
    tw_program *program = compiled("relu(x @ x) @ x[:, :1] + x");
    pthread_t callers[CALLERS];
    char *table, *json, *trace;
    call_often(program);
    CHECK_OK(tw_begin_profile());
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_create(&callers[i], NULL, call_often, program) == 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    tw_program_free(program);
    CHECK_OK(tw_end_profile(&table, &json, &trace));
    CHECK_EQUAL(occurrences(json, "\"calls\": 2100,"), 3);
    CHECK_EQUAL(occurrences(json, "\"flops\": 65536,"), 1);
    CHECK_EQUAL(occurrences(trace, "\"ph\": \"X\""), 3 * CALLERS * CALLS);
    CHECK(strstr(table, "f32 32x32x32") && strstr(table, "elementwise 32x32") && strstr(table, "%"));
    tw_free(table);
    tw_free(json);
    tw_free(trace);
}

static void profiles_do_not_nest_and_may_be_empty(void) {
    char *json;
    CHECK_FAILS(tw_end_profile(NULL, &json, NULL), TW_BAD_VALUE, "no profile");
    CHECK(!json);
    CHECK_OK(tw_begin_profile());
    CHECK_FAILS(tw_begin_profile(), TW_BAD_VALUE, "already");
    CHECK_OK(tw_end_profile(NULL, &json, NULL));
    CHECK(strcmp(json, "[]\n") == 0);
    tw_free(json);
}

int main(void) {
    RUN(every_launch_of_every_thread_is_counted_even_after_its_program_is_freed);
    RUN(profiles_do_not_nest_and_may_be_empty);
    return finish();
}
