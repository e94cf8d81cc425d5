/* Many processes on one cache and one file of choices, while some are killed and the folder is removed. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "jit/cache.h"
#include "plan/choices.h"
#include "scratch.h"

enum { PROCESSES = 32, KEYS = 8, LONGEST_ENTRY = 64 << 10, KILLINGS = 96, MISREAD = 3 };

static pid_t children[PROCESSES];

static size_t fill_entry(int key, char *data) {
    const size_t bytes = LONGEST_ENTRY / KEYS * (size_t)(key + 1);
    memset(data, 'a' + key, bytes);
    return bytes;
}

/* As a back end does. Gives whether it was a hit. */
static bool find_or_write(int key) {
    static char expected[LONGEST_ENTRY];
    const size_t expected_bytes = fill_entry(key, expected);
    size_t bytes;
    char *found = tw_cache_read((tw_digest){ .low = (uint64_t)key }, &bytes);
    const bool is_hit = found != NULL;
    if (is_hit && (bytes != expected_bytes || memcmp(found, expected, bytes) != 0))
        _exit(MISREAD);
    free(found);
    tw_cache_write((tw_digest){ .low = (uint64_t)key }, &(tw_cache_label){ "" }, expected, expected_bytes);
    return is_hit;
}

enum { CALL_BYTES = 32 };

static tw_saved_choice choice_of(int process, char call[CALL_BYTES]) {
    snprintf(call, CALL_BYTES, "call %d", process);
    return (tw_saved_choice){ TW_MEASURED, "a target", "auto", call, "-", "a kernel" };
}

/* Whatever happens to the folder, what is read is never damaged. Writes may fail. */
static _Noreturn void work(int process, int rounds) {
    char call[CALL_BYTES];
    const tw_saved_choice choice = choice_of(process, call);
    alarm(120); /* should the test itself die */
    for (int round = 0; round != rounds; round++) {
        find_or_write((process + round) % KEYS);
        if (round % KEYS == 0 && tw_save_choice(scratch_path("choices.txt"), &choice) == TW_BAD_VALUE)
            _exit(MISREAD);
    }
    _exit(0);
}

static void start(int process, int rounds) {
    children[process] = fork();
    if (children[process] == 0)
        work(process, rounds);
    CHECK(children[process] > 0);
}

static int ending_of(int process) {
    int ending;
    CHECK(waitpid(children[process], &ending, 0) == children[process]);
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : -WTERMSIG(ending);
}

static bool was_working_until_killed(int process) {
    kill(children[process], SIGKILL);
    return ending_of(process) == -SIGKILL;
}

static void check_no_entry_is_damaged(void) {
    tw_arena arena = { 0 };
    tw_cache_file *files;
    int count;
    CHECK_OK(tw_cache_survey(&arena, &files, &count));
    for (int i = 0; i < count; i++)
        CHECK_THAT(files[i].state != TW_DAMAGED_ENTRY, "%s is damaged", files[i].path);
    tw_arena_free(&arena);
}

static void killing_and_removing_spoil_nothing(void) {
    int spoiled = 0;
    for (int process = 0; process < PROCESSES; process++)
        start(process, TW_NONE);
    for (int killing = 0; killing < KILLINGS; killing++) {
        nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
        spoiled += !was_working_until_killed(killing % PROCESSES);
        start(killing % PROCESSES, TW_NONE);
        if (killing % 16 == 0)
            remove_scratch();
    }
    for (int process = 0; process < PROCESSES; process++)
        spoiled += !was_working_until_killed(process);
    CHECK_EQUAL(spoiled, 0);
    check_no_entry_is_damaged();
}

/* Into an empty folder, and again into whatever the killed ones left. */
static void nothing_that_is_written_at_once_is_lost(void) {
    for (int process = 0; process < PROCESSES; process++)
        start(process, 2);
    for (int process = 0; process < PROCESSES; process++)
        CHECK_EQUAL(ending_of(process), 0);
    for (int key = 0; key < KEYS; key++)
        CHECK(find_or_write(key));
    for (int process = 0; process < PROCESSES; process++) {
        char call[CALL_BYTES];
        tw_arena arena = { 0 };
        tw_saved_choice choice = choice_of(process, call);
        CHECK_OK(tw_find_choice(scratch_path("choices.txt"), false, &arena, &choice));
        CHECK_THAT(choice.basis == TW_MEASURED, "%s was lost", call);
        tw_arena_free(&arena);
    }
}

static void choices_that_vanish_as_they_are_read_are_no_error(void) {
    enum { LOOKS = 100000 };
    int errors = 0;
    if ((children[0] = fork()) == 0)
        for (alarm(120);; remove(scratch_path("fleeting.txt")))
            close(creat(scratch_path("fleeting.txt"), 0600));
    CHECK(children[0] > 0);
    for (int look = 0; look < LOOKS; look++)
        errors += tw_has_choices(scratch_path("fleeting.txt"), &(bool){ false }) != TW_OK;
    CHECK(was_working_until_killed(0));
    CHECK_EQUAL(errors, 0);
}

static unsigned mode_of(const char *name) {
    struct stat status;
    CHECK_THAT(stat(scratch_path(name), &status) == 0, "there is no %s", name);
    return status.st_mode & 0777;
}

#define FIRST_ENTRY "kernels/00000000000000000000000000000000"

static void the_cache_is_private_whatever_the_umask(void) {
    const mode_t before = umask(0);
    remove_scratch();
    find_or_write(0);
    umask(before);
    CHECK(mode_of("") == 0700 && mode_of("kernels") == 0700 && mode_of(FIRST_ENTRY) == 0600);
}

static void an_entry_that_others_could_change_is_not_run(void) {
    for (unsigned others = S_IWOTH; others <= S_IWGRP; others <<= 3) {
        CHECK(find_or_write(0) && chmod(scratch_path(FIRST_ENTRY), 0644 | others) == 0);
        CHECK(!find_or_write(0));
    }
}

static void new_choices_heed_the_umask(void) {
    char call[CALL_BYTES];
    const tw_saved_choice choice = choice_of(0, call);
    const mode_t before = umask(077);
    const tw_status status = tw_save_choice(scratch_path("private.txt"), &choice);
    umask(before);
    CHECK(status == TW_OK && mode_of("private.txt") == 0600);
}

int main(void) {
    make_scratch();
    RUN(nothing_that_is_written_at_once_is_lost);
    RUN(killing_and_removing_spoil_nothing);
    RUN(nothing_that_is_written_at_once_is_lost);
    RUN(choices_that_vanish_as_they_are_read_are_no_error);
    RUN(the_cache_is_private_whatever_the_umask);
    RUN(an_entry_that_others_could_change_is_not_run);
    RUN(new_choices_heed_the_umask);
    return finish();
}
