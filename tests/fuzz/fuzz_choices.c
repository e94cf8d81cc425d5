/* Saved choices. No file changes a call's result, a file that is read can be added to, and one that is not
 * is left alone. */
#include "fuzz.h"
#include "plan/choices.h"

enum { ROWS = 17, SIZE = 33 };

bool was_taken;

/* The seeds' target is then the same on every machine. */
int LLVMFuzzerInitialize(int *count, char ***words) {
    make_scratch();
    return setenv("TILEWRIGHT_ISA", "portable", true);
}

static tw_status run_with(const char *path) {
    static _Alignas(64) float ones[SIZE * SIZE], results[ROWS * SIZE];
    for (int i = 0; i < SIZE * SIZE; i++) {
        ones[i] = 1;
        results[i % TW_COUNT(results)] = 0;
    }
    const tw_constant b = { "b", tw_matrix(ones, TW_F32, SIZE, SIZE) };
    const tw_tensor in = tw_matrix(ones, TW_F32, ROWS, SIZE), out = tw_matrix(results, TW_F32, ROWS, SIZE);
    const tw_options options = { sizeof options, .threads = 1, .choices = path };
    tw_program *program;
    REQUIRE(tw_compile("relu(a @ b) @ b + sum(a)", &b, 1, &options, &program) == TW_OK);
    const tw_status status = tw_run(program, &in, 1, &out, 1, NULL);
    for (int i = 0; status == TW_OK && i < TW_COUNT(results); i++)
        REQUIRE(results[i] == SIZE * SIZE + ROWS * SIZE);
    tw_program_free(program);
    return status;
}

static bool holds(const char *path, const uint8_t *data, size_t bytes) {
    tw_text contents = { 0 };
    const int file = open(path, O_RDONLY);
    REQUIRE(tw_read_rest(file, path, &contents) == TW_OK && close(file) == 0);
    const bool is_same = contents.length == bytes && memcmp(contents.data, data, bytes) == 0;
    tw_text_free(&contents);
    return is_same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const char *path = scratch_path("choices.txt");
    bool has_any;
    write_whole(path, data, bytes);
    tw_has_choices("", &has_any); /* forgets the last file, whose size and time may be this one's */
    const bool is_readable = tw_has_choices(path, &has_any) == TW_OK;
    const tw_status status = run_with(path);
    REQUIRE(status == TW_OK ? is_readable : status == TW_BAD_VALUE);
    was_taken = status == TW_OK;

    tw_arena arena = { 0 };
    tw_saved_choice added = { TW_PINNED, "a target", "auto", "a | call", "f", "a kernel" }, found = added;
    REQUIRE((tw_save_choice(path, &added) == TW_OK) == is_readable);
    if (is_readable) {
        REQUIRE(tw_find_choice(path, true, &arena, &found) == TW_OK && found.basis == TW_PINNED);
        REQUIRE(strcmp(found.kernels, added.kernels) == 0);
    } else {
        REQUIRE(holds(path, data, bytes));
    }
    tw_arena_free(&arena);
    return 0;
}
