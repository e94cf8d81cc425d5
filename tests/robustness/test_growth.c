/* The lists that gain an item for each shape are searched in constant time. */
#include <time.h>

#include "base/file.h"
#include "check.h"
#include "plan/choices.h"
#include "plan/recording.h"
#include "scratch.h"

enum { USUAL_SHAPES = 2000, ATTEMPTS = 5 };

static void record_each(int shapes) {
    tw_recording recording = { 0 };
    for (int i = 0; i < 2 * shapes; i++) {
        int kernel, lane;
        CHECK_OK(tw_record_names(&recording, &(tw_label){ "a kernel", "a shape", .bytes = i % shapes },
                                 "a device", NULL, &kernel, &lane));
        CHECK_EQUAL(kernel, i % shapes);
    }
    tw_arena_free(&recording.arena);
}

static void find_each_choice(int shapes) {
    const char *path = scratch_path("choices.txt");
    tw_text file = { 0 };
    tw_arena arena = { 0 };
    tw_text_put(&file, "tilewright choices 1\n");
    for (int i = 0; i < shapes; i++)
        tw_text_printf(&file, "measured | a target | auto | - | own | 1 | call %d\n", i);
    CHECK_OK(tw_replace_file(path, file.data, file.length, 0600));
    for (int i = 0; i < shapes; i++) {
        char call[32];
        snprintf(call, sizeof call, "call %d", i);
        tw_saved_choice choice = { TW_PREDICTED, "a target", "auto", call };
        CHECK_OK(tw_find_choice(path, true, &arena, &choice));
        CHECK_EQUAL(choice.line, 2 + i);
    }
    tw_text_free(&file);
    tw_arena_free(&arena);
}

static double ticks_of(void (*work)(int shapes), int shapes) {
    const clock_t start = clock();
    work(shapes);
    return (double)(clock() - start);
}

/* Ten times the shapes, whose square would take a hundred times as long. */
static void check_growth(void (*work)(int shapes)) {
    double ratio = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++)
        if ((ratio = ticks_of(work, 10 * USUAL_SHAPES) / ticks_of(work, USUAL_SHAPES)) < 30)
            return;
    FAIL("it took %.0f times as long", ratio);
}

static void a_profile_grows_in_proportion(void) { check_growth(record_each); }
static void saved_choices_grow_in_proportion(void) { check_growth(find_each_choice); }

int main(void) {
    make_scratch();
    RUN(a_profile_grows_in_proportion);
    RUN(saved_choices_grow_in_proportion);
    return finish();
}
