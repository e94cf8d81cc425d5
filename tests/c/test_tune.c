/* Tuning, and the file that its choices are saved in. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "planted.h"

enum { SIZE = PLANTED_DEPTH, ROWS = 8 };
static float a[ROWS * SIZE], b[SIZE * SIZE], c[ROWS * SIZE];
static char folder[] = "choices-XXXXXX", path[64], text[1 << 16];

static tw_program *program_for(const char *source, const char *solver, bool tune) {
    tw_program *program;
    CHECK_OK(tw_compile(source, NULL, 0,
                        &(tw_options){ sizeof(tw_options), solver, .tune = tune, .choices = path },
                        &program));
    return program;
}

static void describe(int64_t rows, tw_tensor inputs[2]) {
    inputs[0] = tw_matrix(a, TW_F32, rows, SIZE);
    inputs[1] = tw_matrix(b, TW_F32, SIZE, SIZE);
}

/* These three leave their words in `text`, and free the program. */

static tw_status keep_words(tw_program *program, tw_status status, char *words) {
    snprintf(text, sizeof text, "%s", words ? words : "");
    tw_free(words);
    tw_program_free(program);
    return status;
}

static tw_status tune(tw_program *program, int64_t rows, tw_tune_options options) {
    tw_tensor inputs[2];
    char *report;
    describe(rows, inputs);
    inputs[0].data = inputs[1].data = NULL; /* so that touching the caller's memory would crash */
    options.size = sizeof options;
    const tw_status status = tw_tune(program, inputs, 2, NULL, 0, &options, &report);
    return keep_words(program, status, report);
}

static tw_status explain(tw_program *program, int64_t rows) {
    tw_tensor inputs[2];
    char *report;
    describe(rows, inputs);
    const tw_status status = tw_explain(program, inputs, 2, NULL, 0, NULL, TW_EXPLAIN_TEXT, &report);
    return keep_words(program, status, report);
}

static bool says(const char *words) { return strstr(text, words) != NULL; }

static bool chosen_is(const char *name) {
    const char *line = strstr(text, "chosen"), *found = line ? strstr(line, name) : NULL;
    return found && found < strchr(line, '\n');
}

static void read_file(void) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
}

static void write_file(const char *mode, const char *contents) {
    FILE *file = fopen(path, mode);
    CHECK(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static void start_with(int first) {
    unlink(path);
    planted.first = first;
    planted.runs = 0;
}

static void run_and_check(tw_program *program) {
    tw_tensor inputs[2], output = tw_matrix(c, TW_F32, ROWS, SIZE);
    describe(ROWS, inputs);
    fill(c, TW_COUNT(c), -1);
    CHECK_OK(tw_run(program, inputs, 2, &output, 1, NULL));
    CHECK(is_product(&output, &inputs[0], &inputs[1], NULL));
}

static void faulty_candidates_are_reported_and_never_chosen(void) {
    for (int first = SKIPS_A_TERM; first <= SLOW; first++) {
        start_with(first);
        CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS, (tw_tune_options){ 0 }));
        CHECK(says("\"improved\"") && says("wrong answer") && says("a planted failure to compile"));
        CHECK_OK(explain(program_for("a @ b", "planted", false), ROWS));
        CHECK(says("the choice is measured") && (chosen_is("behaviour=4") || chosen_is("behaviour=5")));
    }
}

static void a_win_within_the_noise_keeps_the_default(void) {
    start_with(ALSO_QUICK);
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS, (tw_tune_options){ 0 }));
    CHECK(says("\"kept the default\""));
}

static void with_no_good_candidate_nothing_is_saved(void) {
    start_with(SKIPS_A_TERM);
    CHECK_FAILS(tune(program_for("a @ b", "planted:behaviour=0", false), ROWS, (tw_tune_options){ 0 }),
                TW_FAILED, "wrong answer");
    CHECK(access(path, F_OK) != 0);
}

static void the_option_tunes_a_first_call_once(void) {
    start_with(SKIPS_A_TERM);
    for (int program_number = 0; program_number < 2; program_number++) {
        tw_program *program = program_for("a @ b", "planted", true);
        planted.runs = 0;
        run_and_check(program);
        tw_program_free(program);
        CHECK(program_number == 0 ? planted.runs > BEHAVIOURS : planted.runs == 1);
    }
}

static void tuning_replaces_a_program_s_plan(void) {
    start_with(SLOW);
    tw_program *program = program_for("a @ b", "planted", false);
    tw_tensor inputs[2];
    char *table;
    describe(ROWS, inputs);
    run_and_check(program);
    CHECK_OK(tw_tune(program, inputs, 2, NULL, 0, NULL, NULL));
    CHECK_OK(tw_begin_profile());
    run_and_check(program);
    CHECK_OK(tw_end_profile(&table, NULL, NULL));
    keep_words(program, TW_OK, table);
    CHECK(says("cpu.planted") && !says("behaviour=3"));
}

static int stop_at_once(void *calls, int done, int total, const char *name) { return ++*(int *)calls; }

static void the_budget_the_threshold_and_an_interrupt_limit_it(void) {
    int calls = 0;
    start_with(QUICK);
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS, (tw_tune_options){ .min_seconds = 1 }));
    CHECK(says("\"too small\"") && planted.runs == 0 && access(path, F_OK) != 0);
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS, (tw_tune_options){ .seconds = 1e-6 }));
    CHECK(says("the budget was spent") && !says("wrong answer"));
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS,
                  (tw_tune_options){ .progress = stop_at_once, .argument = &calls }));
    CHECK(says("the search was stopped") && calls == 1);
    CHECK_FAILS(tune(program_for("a @ b", NULL, false), ROWS, (tw_tune_options){ .seconds = -1 }),
                TW_BAD_VALUE, "budget");
}

static void a_stopped_search_keeps_the_saved_choice(void) {
    start_with(SLOW);
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS, (tw_tune_options){ 0 }));
    CHECK_OK(tune(program_for("a @ b", "planted", false), ROWS,
                  (tw_tune_options){ .progress = stop_at_once, .argument = &(int){ 0 } }));
    CHECK(says("\"already chosen\""));
}

static void a_pole_is_no_wrong_answer(void) {
    static const char *const programs[] = { "1 / (a @ b)", "rsqrt(a @ b)", "(a @ b) / (a @ (b * b - b))" };
    for (int i = 0; i < TW_COUNT(programs); i++) {
        start_with(QUICK);
        CHECK_OK(tune(program_for(programs[i], "own", false), 4096, (tw_tune_options){ .cuts = 1 }));
        CHECK(says("\"cuts\": \"u") && !says("wrong answer"));
    }
}

static void cuts_are_measured_when_asked_for(void) {
    start_with(QUICK);
    CHECK_OK(tune(program_for("gelu(a @ b)", "own", false), ROWS, (tw_tune_options){ .min_seconds = -1 }));
    CHECK(!says("\"cuts\": \"u\""));
    CHECK_OK(tune(program_for("gelu(a @ b)", "own", false), ROWS,
                  (tw_tune_options){ .min_seconds = -1, .cuts = 1 }));
    CHECK(says("\"cuts\": \"u\"") && says("cpu.elementwise") && !says("wrong answer"));
}

static void a_pin_binds_auto_and_outlasts_tuning(void) {
    start_with(QUICK);
    CHECK_OK(tune(program_for("a @ b", "planted:behaviour=3", false), ROWS, (tw_tune_options){ .pin = 1 }));
    CHECK_OK(tune(program_for("a @ b", NULL, false), ROWS, (tw_tune_options){ .min_seconds = -1 }));
    CHECK(says("\"already chosen\""));
    CHECK_OK(explain(program_for("(a\n@b) # the same\n", NULL, false), ROWS));
    CHECK(says("the choice is predicted")); /* brackets make it another text */
    CHECK_OK(explain(program_for("\n a@b # the same\n", NULL, false), ROWS));
    CHECK(says("the choice is pinned") && chosen_is("cpu.planted:behaviour=3"));
    CHECK_OK(explain(program_for("a @ b", "own", false), ROWS));
    CHECK(says("the choice is predicted") && !chosen_is("cpu.planted"));
    CHECK_OK(tune(program_for("a @ b", "own", false), ROWS, (tw_tune_options){ .min_seconds = -1 }));
    CHECK_OK(explain(program_for("a @ b", "own", false), ROWS));
    CHECK(says("the choice is measured") && !chosen_is("cpu.planted"));
    CHECK_OK(explain(program_for("a @ b", NULL, false), ROWS - 1));
    CHECK(says("the choice is predicted"));
}

/* Writes the file as version 1 spells it, which every release must go on reading. */
static void write_choice(const char *mode, const char *basis, const char *kernels) {
    char line[512];
    tw_tensor inputs[2];
    char *report;
    tw_program *program = program_for("a @ b", NULL, false);
    describe(ROWS, inputs);
    CHECK_OK(tw_tune(program, inputs, 2, NULL, 0,
                     &(tw_tune_options){ sizeof(tw_tune_options), .min_seconds = 1 }, &report));
    keep_words(program, TW_OK, report);
    const char *target = strstr(text, "\"target\": \"") + strlen("\"target\": \"");
    snprintf(line, sizeof line,
             "\xEF\xBB\xBFtilewright choices 1\r\n\r\n# a note\r\n"
             "  %s|%.*s | auto | f | %s | 12.5 | 'a@b' a=f32:8x33 b=f32:33x33 out=f32:8x33\r\n",
             basis, (int)strcspn(target, "\""), target, kernels);
    write_file(mode, line);
}

static void files_join_and_the_last_line_wins(void) {
    start_with(QUICK);
    write_choice("w", "measured", "cpu.planted:behaviour=3");
    write_choice("a", "measured", "reference");
    CHECK_OK(explain(program_for("a @ b", NULL, false), ROWS));
    CHECK(says("measured, and took 12.5 us") && chosen_is("reference"));
}

static void a_choice_that_is_gone_gives_way_unless_pinned(void) {
    start_with(QUICK);
    write_choice("w", "measured", "cpu.retired:knob=1");
    CHECK_OK(explain(program_for("a @ b", NULL, false), ROWS));
    CHECK(says("the choice is predicted"));
    write_choice("w", "pinned", "cpu.planted:behaviour=99");
    CHECK_FAILS(explain(program_for("a @ b", NULL, false), ROWS), TW_BAD_VALUE, "line 4: the pinned choice");
}

static void a_damaged_file_names_its_line_and_is_left_alone(void) {
    static const char *const damaged[][2] = {
        { "tilewright choices 1\n\n<<<<<<< HEAD\n", "line 3: expected 7 fields" },
        { "tilewright choices 1\nguessed | t | auto | f | k | 1 | c\n", "line 2: it begins with neither" },
        { "tilewright choices 1\npinned | t | auto | f | k | soon | c", "line 2: 'soon' is not a time" },
        { "tilewright choices 2\n", "line 1: its version is 2" },
        { "a shopping list\n", "line 1: a file of choices begins with" },
    };
    for (int i = 0; i < TW_COUNT(damaged); i++) {
        write_file("w", damaged[i][0]);
        CHECK_FAILS(tune(program_for("a @ b", NULL, false), ROWS, (tw_tune_options){ .pin = 1 }),
                    TW_BAD_VALUE, damaged[i][1]);
        read_file();
        CHECK(strcmp(text, damaged[i][0]) == 0);
    }
}

static void processes_merge_their_choices_and_keep_the_rest(void) {
    struct stat state;
    start_with(QUICK);
    write_file("w",
               "tilewright choices 1\n# mine\npinned | another card | auto | f | cuda.future | 1 | 'x|y'");
    chmod(path, 0640);
    fflush(stdout);
    for (int rows = 1; rows <= ROWS; rows++)
        if (fork() == 0)
            _exit(tune(program_for("a @ b", "reference", false), rows, (tw_tune_options){ .pin = 1 }) !=
                  TW_OK);
    for (int status; wait(&status) > 0;)
        CHECK_EQUAL(status, 0);
    for (int rows = 1; rows <= ROWS; rows++) {
        CHECK_OK(explain(program_for("a @ b", NULL, false), rows));
        CHECK(says("the choice is pinned"));
    }
    read_file();
    CHECK(says("# mine\npinned | another card | auto | f | cuda.future | 1 | 'x|y'\n"));
    CHECK(stat(path, &state) == 0 && (state.st_mode & 0777) == 0640);
}

static void a_fresh_start_forgets_plans_and_choices_and_saves_none(void) {
    start_with(QUICK);
    write_choice("w", "pinned", "cpu.planted:behaviour=4");
    tw_program *program = program_for("a @ b", NULL, false);
    run_and_check(program);
    tw_begin_fresh();
    run_and_check(program);
    const int runs_when_fresh = planted.runs - 1;
    const tw_status status =
        tune(program_for("a @ b", "reference", false), ROWS, (tw_tune_options){ .pin = 1 });
    tw_end_fresh();
    run_and_check(program);
    tw_program_free(program);
    read_file();
    CHECK(status == TW_OK && runs_when_fresh == 0 && planted.runs == 2 && !says("reference"));
}

int main(void) {
    if (!mkdtemp(folder) || tw_add_plugin(&planted_plugin) != TW_OK)
        return 1;
    snprintf(path, sizeof path, "%s/choices.txt", folder);
    fill_with_small_integers(a, TW_COUNT(a), 1);
    fill_with_small_integers(b, TW_COUNT(b), 2);
    RUN(faulty_candidates_are_reported_and_never_chosen);
    RUN(a_win_within_the_noise_keeps_the_default);
    RUN(with_no_good_candidate_nothing_is_saved);
    RUN(the_option_tunes_a_first_call_once);
    RUN(tuning_replaces_a_program_s_plan);
    RUN(the_budget_the_threshold_and_an_interrupt_limit_it);
    RUN(a_stopped_search_keeps_the_saved_choice);
    RUN(a_pole_is_no_wrong_answer);
    RUN(cuts_are_measured_when_asked_for);
    RUN(a_pin_binds_auto_and_outlasts_tuning);
    RUN(files_join_and_the_last_line_wins);
    RUN(a_choice_that_is_gone_gives_way_unless_pinned);
    RUN(a_damaged_file_names_its_line_and_is_left_alone);
    RUN(processes_merge_their_choices_and_keep_the_rest);
    RUN(a_fresh_start_forgets_plans_and_choices_and_saves_none);
    return finish();
}
