#define _XOPEN_SOURCE 700 // NOLINT(bugprone-reserved-identifier): for realpath
#include "plan/choices.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/index.h"
#include "base/lock.h"
#include "base/settings.h"

#define HEADING "tilewright choices "
#define VERSION "1"
#define LEGEND "# basis | target | solvers | cuts | kernels | microseconds | call\n"

enum { BASIS, TARGET, SOLVERS, CUTS, KERNELS, MICROSECONDS, CALL, FIELDS };
enum { MAX_FILE_BYTES = 64 << 20 };

const char *const tw_basis_names[] = { "predicted", "measured", "pinned" };

/* The file last read. Guarded by TW_LOCK_CHOICES. */
static struct {
    tw_digest stamp; /* of its path and its state on disk */
    tw_text text;
    tw_arena arena;
    int count;
    tw_saved_choice *choices;
    tw_index last_choices; /* by key_of */
} store;

/* A choice supersedes those with the same key. */
static tw_digest key_of(const tw_saved_choice *choice, tw_basis basis) {
    tw_digest key = { 0 };
    tw_digest_add_string(&key, choice->target);
    tw_digest_add_string(&key, choice->call);
    if (basis != TW_PINNED)
        tw_digest_add_string(&key, choice->solvers);
    return key;
}

void tw_print_choices_path(const char *given, tw_text *path) {
    if (tw_is_fresh())
        return;
    if (given || tw_setting("TILEWRIGHT_CHOICES"))
        tw_text_put(path, given ? given : tw_setting("TILEWRIGHT_CHOICES"));
    else if (tw_setting("TILEWRIGHT_CACHE_DIR"))
        tw_text_printf(path, "%s/choices.txt", tw_setting("TILEWRIGHT_CACHE_DIR"));
    else if (tw_setting("XDG_DATA_HOME"))
        tw_text_printf(path, "%s/tilewright/choices.txt", tw_setting("XDG_DATA_HOME"));
    else if (tw_setting("HOME"))
        tw_text_printf(path, "%s/.local/share/tilewright/choices.txt", tw_setting("HOME"));
}

static char *trimmed(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(" \t\r", end[-1]);)
        *--end = '\0';
    return text;
}

static bool parse_microseconds(const char *text, double *seconds) {
    char *end;
    const locale_t hosts = uselocale(tw_c_locale());
    *seconds = 1e-6 * strtod(text, &end);
    uselocale(hosts);
    return *end == '\0' && *seconds >= 0 && *seconds < 1e9;
}

/* The call comes last because it may hold the separator. */
static tw_status parse_choice(char *line, tw_saved_choice *choice) {
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        char *separator = i < CALL ? strchr(line, '|') : line + strlen(line);
        if (!separator)
            return TW_FAIL(TW_BAD_VALUE, "expected %d fields between '|', but found %d", FIELDS, i + 1);
        *separator = '\0';
        fields[i] = trimmed(line);
        if (!*fields[i])
            return TW_FAIL(TW_BAD_VALUE, "field %d is empty", i + 1);
        line = separator + 1;
    }
    const bool is_pinned = strcmp(fields[BASIS], "pinned") == 0;
    if (!is_pinned && strcmp(fields[BASIS], "measured") != 0)
        return TW_FAIL(TW_BAD_VALUE, "it begins with neither 'measured' nor 'pinned'");
    if (fields[CUTS][strspn(fields[CUTS], TW_FUSION_LETTERS "-")])
        return TW_FAIL(TW_BAD_VALUE, "the cuts are a letter for each product, f, s, u, r or their capitals");
    if (!parse_microseconds(fields[MICROSECONDS], &choice->seconds))
        return TW_FAIL(TW_BAD_VALUE, "'%s' is not a time in microseconds", fields[MICROSECONDS]);
    *choice = (tw_saved_choice){ is_pinned ? TW_PINNED : TW_MEASURED,
                                 fields[TARGET],
                                 fields[SOLVERS],
                                 fields[CALL],
                                 fields[CUTS],
                                 fields[KERNELS],
                                 choice->seconds,
                                 choice->line };
    return TW_OK;
}

/* Files that were joined have a heading each, and perhaps a byte order mark before it. */
static tw_status parse_line(char *line, int number, bool *has_heading) {
    line = trimmed(line + (strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0));
    if (!*line || *line == '#')
        return TW_OK;
    if (strncmp(line, HEADING, strlen(HEADING)) == 0) {
        *has_heading = strcmp(line + strlen(HEADING), VERSION) == 0;
        return *has_heading ? TW_OK
                            : TW_FAIL(TW_BAD_VALUE, "its version is %s, and this release reads " VERSION,
                                      line + strlen(HEADING));
    }
    if (!*has_heading)
        return TW_FAIL(TW_BAD_VALUE, "a file of choices begins with '" HEADING VERSION "'");
    TW_TRY(TW_GROW(&store.arena, store.choices, store.count));
    tw_saved_choice *choice = &store.choices[store.count];
    choice->line = number;
    TW_TRY(parse_choice(line, choice));
    return tw_index_set(&store.last_choices, &store.arena, key_of(choice, choice->basis), store.count++);
}

static tw_status parse_store(const char *path) {
    tw_arena_free(&store.arena);
    store.count = 0;
    store.last_choices = (tw_index){ 0 };
    char *rest = tw_arena_copy(&store.arena, tw_text_string(&store.text), store.text.length + 1);
    if (!rest)
        return TW_OUT_OF_MEMORY();
    const char *end = rest + store.text.length;
    bool has_heading = false;
    for (int number = 1; rest < end; number++) {
        char *line = rest;
        rest += strcspn(rest, "\n");
        tw_status status =
            rest < end && *rest == '\0' ? TW_FAIL(TW_BAD_VALUE, "it is not UTF-8 text") : TW_OK;
        *rest++ = '\0';
        if (status == TW_OK)
            status = parse_line(line, number, &has_heading);
        if (status != TW_OK)
            return TW_FAIL(status, "%s, line %d: %s", path, number, tw_last_error());
    }
    return TW_OK;
}

static tw_status read_store(const char *path, const struct stat *state) {
    if (!S_ISREG(state->st_mode) || state->st_size > MAX_FILE_BYTES)
        return TW_FAIL(TW_BAD_VALUE, "%s is not a file of choices, of up to %d MiB", path,
                       MAX_FILE_BYTES >> 20);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && tw_means_absent(errno)) /* another process has just removed it */
        return TW_OK;
    if (file < 0)
        return TW_FAIL(TW_BAD_VALUE, "cannot read %s: %s", path, strerror(errno));
    const tw_status status = tw_read_rest(file, path, &store.text);
    close(file);
    return status;
}

/* Reads the file again if it, or the path, has changed. */
static tw_status refresh(const char *path) {
    struct stat state = { 0 };
    const bool exists = *path && stat(path, &state) == 0;
    if (*path && !exists && !tw_means_absent(errno) && errno != EACCES) /* saving would replace it unread */
        return TW_FAIL(TW_BAD_VALUE, "cannot read %s: %s", path, strerror(errno));
    const int64_t facts[] = { tw_fresh_start(), (int64_t)state.st_ino, state.st_size, state.st_ctim.tv_sec,
                              state.st_ctim.tv_nsec };
    tw_digest stamp = { 0 };
    tw_digest_add_string(&stamp, path);
    tw_digest_add(&stamp, facts, sizeof facts);
    if (tw_digest_equal(stamp, store.stamp))
        return TW_OK;
    store.stamp = (tw_digest){ 0 };
    tw_text_free(&store.text);
    if (exists)
        TW_TRY(read_store(path, &state));
    TW_TRY(parse_store(path));
    store.stamp = stamp;
    return TW_OK;
}

tw_status tw_has_choices(const char *path, bool *has_any) {
    tw_lock(TW_LOCK_CHOICES);
    const tw_status status = refresh(path);
    *has_any = status == TW_OK && store.count > 0;
    tw_unlock(TW_LOCK_CHOICES);
    return status;
}

static tw_status find(const char *path, bool with_pins, tw_arena *arena, tw_saved_choice *choice) {
    TW_TRY(refresh(path));
    int place = with_pins ? tw_index_find(&store.last_choices, key_of(choice, TW_PINNED)) : TW_NONE;
    if (place == TW_NONE)
        place = tw_index_find(&store.last_choices, key_of(choice, TW_MEASURED));
    const tw_saved_choice *found = place == TW_NONE ? NULL : &store.choices[place];
    choice->basis = found ? found->basis : TW_PREDICTED;
    if (!found)
        return TW_OK;
    choice->seconds = found->seconds;
    choice->line = found->line;
    choice->cuts = tw_arena_copy(arena, found->cuts, strlen(found->cuts) + 1);
    choice->kernels = tw_arena_copy(arena, found->kernels, strlen(found->kernels) + 1);
    return choice->cuts && choice->kernels ? TW_OK : TW_OUT_OF_MEMORY();
}

tw_status tw_find_choice(const char *path, bool with_pins, tw_arena *arena, tw_saved_choice *choice) {
    tw_lock(TW_LOCK_CHOICES);
    const tw_status status = find(path, with_pins, arena, choice);
    tw_unlock(TW_LOCK_CHOICES);
    return status;
}

static bool supersedes(const tw_saved_choice *newer, const tw_saved_choice *older) {
    return tw_digest_equal(key_of(newer, newer->basis), key_of(older, older->basis));
}

/* Every other line stays as its author wrote it. */
static tw_status edit_store(const char *path, const tw_saved_choice *choice) {
    tw_text edited = { 0 };
    const char *rest = tw_text_string(&store.text);
    for (int number = 1, next = 0; *rest; number++) {
        const size_t length = strcspn(rest, "\n");
        const bool is_choice = next < store.count && store.choices[next].line == number;
        if (!is_choice || !supersedes(choice, &store.choices[next]))
            tw_text_printf(&edited, "%.*s\n", (int)length, rest);
        next += is_choice;
        rest += length + (rest[length] == '\n');
    }
    if (store.count == 0)
        tw_text_put(&edited, HEADING VERSION "\n" LEGEND);
    tw_text_printf(&edited, "%s | %s | %s | %s | %s | %.1f | %s\n", tw_basis_names[choice->basis],
                   choice->target, choice->solvers, choice->cuts, choice->kernels, 1e6 * choice->seconds,
                   choice->call);
    tw_text_free(&store.text);
    store.text = edited;
    const tw_status status = edited.failed ? TW_OUT_OF_MEMORY() : parse_store(path);
    if (status != TW_OK)
        store.stamp = (tw_digest){ 0 };
    return status;
}

/* Through a link, and with the old file's permissions. A new one takes the lock's, which heed the umask. */
static tw_status write_store(const char *path, int lock) {
    if (store.text.length > MAX_FILE_BYTES)
        return TW_FAIL(TW_FAILED, "cannot write %s: it would pass %d MiB", path, MAX_FILE_BYTES >> 20);
    struct stat state = { .st_mode = 0600 };
    char *real = realpath(path, NULL);
    const bool is_known =
        real ? stat(real, &state) == 0 : errno == ENOENT && (lock < 0 || fstat(lock, &state) == 0);
    const tw_status status = is_known ? tw_replace_file(real ? real : path, store.text.data,
                                                        store.text.length, state.st_mode & 0777)
                                      : TW_FAIL(TW_FAILED, "cannot write %s: %s", path, strerror(errno));
    free(real);
    return status;
}

/* The file itself is replaced, so other processes are kept out by a lock on one beside it. */
static int lock_file(const char *path) {
    tw_text name = { 0 };
    tw_text_printf(&name, "%s.lock", path);
    tw_make_folders_above(path);
    const int file = open(tw_text_string(&name), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    tw_text_free(&name);
    while (file >= 0 && fcntl(file, F_SETLKW, &(struct flock){ .l_type = F_WRLCK }) != 0 && errno == EINTR)
        continue;
    return file;
}

static tw_status save(const char *path, int lock, const tw_saved_choice *choice) {
    TW_TRY(refresh(path));
    TW_TRY(edit_store(path, choice));
    if (!*path)
        return TW_OK;
    TW_TRY(write_store(path, lock));
    store.stamp = (tw_digest){ 0 }; /* from here on the file is the record, even if it is removed */
    return TW_OK;
}

tw_status tw_save_choice(const char *path, const tw_saved_choice *choice) {
    tw_lock(TW_LOCK_CHOICES);
    const int lock = *path ? lock_file(path) : -1;
    const tw_status status = save(path, lock, choice);
    if (lock >= 0)
        close(lock);
    tw_unlock(TW_LOCK_CHOICES);
    return status;
}
