#include "jit/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/settings.h"

enum { MAX_ENTRY_BYTES = 256 << 20, KEY_DIGITS = 32 };

/* An entry is its data and then this. */
typedef struct {
    tw_cache_label label;
    tw_digest checksum;
} trailer;

void tw_print_cache_folder(tw_text *path) {
    if (tw_setting("TILEWRIGHT_CACHE_DIR"))
        tw_text_printf(path, "%s", tw_setting("TILEWRIGHT_CACHE_DIR"));
    else if (tw_setting("XDG_CACHE_HOME"))
        tw_text_printf(path, "%s/tilewright", tw_setting("XDG_CACHE_HOME"));
    else if (tw_setting("HOME"))
        tw_text_printf(path, "%s/.cache/tilewright", tw_setting("HOME"));
}

static bool print_entries_folder(tw_text *path) {
    tw_print_cache_folder(path);
    if (path->length == 0)
        return false;
    tw_text_put(path, "/kernels/");
    return !path->failed;
}

static bool print_path(tw_text *path, tw_digest key) {
    if (tw_is_fresh() || !print_entries_folder(path))
        return false;
    tw_text_printf(path, "%016" PRIx64 "%016" PRIx64, key.high, key.low);
    return !path->failed;
}

/* It covers the key too, so a file under another's name is a miss. */
static tw_digest checksum_of(tw_digest key, const tw_cache_label *label, const void *data, size_t bytes) {
    tw_digest_add(&key, data, bytes);
    tw_digest_add(&key, label, sizeof *label);
    return key;
}

static void *read_entry(int file, int64_t file_bytes, tw_digest key, tw_cache_label *label, size_t *bytes) {
    trailer end;
    if (file_bytes <= (int64_t)sizeof end || file_bytes > MAX_ENTRY_BYTES)
        return NULL;
    *bytes = (size_t)file_bytes - sizeof end;
    char *data = malloc(*bytes);
    if (data && read(file, data, *bytes) == (ssize_t)*bytes && read(file, &end, sizeof end) == sizeof end &&
        tw_digest_equal(end.checksum, checksum_of(key, &end.label, data, *bytes))) {
        *label = end.label;
        return data;
    }
    free(data);
    return NULL;
}

/* An entry is code that will run, so one that another user could have planted is not read. */
static bool is_trusted(const struct stat *status) {
    return S_ISREG(status->st_mode) && (status->st_uid == geteuid() || status->st_uid == 0);
}

void *tw_cache_read(tw_digest key, size_t *bytes) {
    tw_text path = { 0 };
    const int file = print_path(&path, key) ? open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    tw_text_free(&path);
    if (file < 0)
        return NULL;
    struct stat status;
    tw_cache_label label;
    void *data = fstat(file, &status) == 0 && is_trusted(&status)
                     ? read_entry(file, status.st_size, key, &label, bytes)
                     : NULL;
    if (data)
        futimens(file, NULL); /* fails in a read-only cache, which is no less useful */
    close(file);
    return data;
}

void tw_cache_write(tw_digest key, const tw_cache_label *label, const void *data, size_t bytes) {
    const trailer end = { *label, checksum_of(key, label, data, bytes) };
    tw_text path = { 0 }, entry = { 0 };
    tw_text_append(&entry, data, bytes);
    tw_text_append(&entry, (const char *)&end, sizeof end);
    if (print_path(&path, key) && !entry.failed)
        tw_replace_file(path.data, entry.data, entry.length, 0600);
    tw_text_free(&path);
    tw_text_free(&entry);
}

static tw_status refuse_homeless(void) {
    return TW_FAIL(TW_FAILED, "the cache has no folder: set TILEWRIGHT_CACHE_DIR");
}

tw_status tw_cache_prepare(void) {
    tw_text folder = { 0 };
    tw_status status = print_entries_folder(&folder) ? TW_OK : refuse_homeless();
    if (status == TW_OK)
        tw_make_folders_above(folder.data);
    if (status == TW_OK && access(folder.data, W_OK | X_OK) != 0)
        status = TW_FAIL(TW_FAILED, "cannot write to %s: %s", folder.data, strerror(errno));
    tw_text_free(&folder);
    return status;
}

/* An entry is named by its key, and a draft by that and tw_replace_file's suffix. */
static bool is_our_name(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           (!name[KEY_DIGITS] || (name[KEY_DIGITS] == '.' && strlen(name + KEY_DIGITS) == strlen(".XXXXXX")));
}

static tw_digest key_of(const char *name) {
    char high[KEY_DIGITS / 2 + 1] = "";
    memcpy(high, name, KEY_DIGITS / 2);
    return (tw_digest){ .high = strtoull(high, NULL, 16), .low = strtoull(name + KEY_DIGITS / 2, NULL, 16) };
}

static bool is_sound(tw_cache_file *f, tw_digest key) {
    const int file = open(f->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    void *data = read_entry(file, f->bytes, key, &f->label, &(size_t){ 0 });
    const bool was_read = data != NULL;
    free(data);
    close(file);
    return was_read;
}

static tw_status survey_folder(DIR *folder, const char *path, tw_arena *arena, tw_cache_file **files,
                               int *count) {
    for (const struct dirent *item; (item = readdir(folder));) {
        tw_cache_file f = { TW_DRAFT };
        tw_text text = { 0 };
        tw_text_printf(&text, "%s%s", path, item->d_name);
        TW_TRY(tw_text_keep(&text, arena, &f.path));
        struct stat status;
        if (!is_our_name(item->d_name) || lstat(f.path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        f.bytes = status.st_size;
        f.used_s = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
        if (!item->d_name[KEY_DIGITS])
            f.state = is_sound(&f, key_of(item->d_name)) ? TW_SOUND_ENTRY : TW_DAMAGED_ENTRY;
        TW_TRY(TW_GROW(arena, *files, *count));
        (*files)[(*count)++] = f;
    }
    return TW_OK;
}

static int by_recency(const void *first, const void *second) {
    const tw_cache_file *a = first, *b = second;
    return a->used_s != b->used_s ? (a->used_s > b->used_s ? -1 : 1) : strcmp(a->path, b->path);
}

tw_status tw_cache_survey(tw_arena *arena, tw_cache_file **files, int *count) {
    tw_text path = { 0 };
    *files = NULL;
    *count = 0;
    tw_status status = print_entries_folder(&path) ? TW_OK : refuse_homeless();
    DIR *folder = status == TW_OK ? opendir(path.data) : NULL;
    if (folder) {
        status = survey_folder(folder, path.data, arena, files, count);
        closedir(folder);
    } else if (status == TW_OK && errno != ENOENT) {
        status = TW_FAIL(TW_FAILED, "cannot read %s: %s", path.data, strerror(errno));
    }
    if (*files)
        qsort(*files, (size_t)*count, sizeof **files, by_recency);
    tw_text_free(&path);
    return status;
}
