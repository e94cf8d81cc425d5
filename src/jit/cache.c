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

static tw_status print_entries_folder(tw_text *path) {
    tw_print_cache_folder(path);
    if (path->length == 0 && !path->failed)
        return TW_FAIL(TW_FAILED, "the cache has no folder: set TILEWRIGHT_CACHE_DIR");
    tw_text_put(path, "/kernels/");
    return tw_text_status(path);
}

static bool print_path(tw_text *path, tw_digest key) {
    if (tw_is_fresh() || print_entries_folder(path) != TW_OK)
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

static tw_status refuse_reading(const char *path) {
    return TW_FAIL(TW_FAILED, "cannot read %s: %s", path, strerror(errno));
}

/* An entry is code that will run, so one that another user could have planted or changed is not read. */
static bool may_be_entry(const struct stat *status) {
    return S_ISREG(status->st_mode) && (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH)) && status->st_size > (off_t)sizeof(trailer) &&
           status->st_size <= MAX_ENTRY_BYTES;
}

/* Appends the entry's data if it is sound. Damage is no failure. */
static tw_status read_open_entry(int file, const char *path, tw_digest key, tw_text *data,
                                 tw_cache_label *label) {
    struct stat status;
    trailer end;
    if (fstat(file, &status) != 0)
        return refuse_reading(path);
    if (may_be_entry(&status))
        TW_TRY(tw_read_rest(file, path, data));
    const size_t bytes = data->length > sizeof end ? data->length - sizeof end : 0;
    data->length = 0;
    if (bytes == 0)
        return TW_OK;
    memcpy(&end, data->data + bytes, sizeof end);
    if (tw_digest_equal(end.checksum, checksum_of(key, &end.label, data->data, bytes))) {
        data->length = bytes;
        *label = end.label;
        label->kernel[sizeof label->kernel - 1] = label->architecture[sizeof label->architecture - 1] = '\0';
    }
    return TW_OK;
}

void *tw_cache_read(tw_digest key, size_t *bytes) {
    tw_text path = { 0 }, data = { 0 };
    const int file = print_path(&path, key) ? open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0 && read_open_entry(file, path.data, key, &data, &(tw_cache_label){ "" }) == TW_OK &&
        data.length)
        futimens(file, NULL); /* fails in a read-only cache, which is no less useful */
    else
        tw_text_free(&data);
    if (file >= 0)
        close(file);
    tw_text_free(&path);
    *bytes = data.length;
    return data.data;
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

tw_status tw_cache_prepare(void) {
    tw_text folder = { 0 };
    tw_status status = print_entries_folder(&folder);
    if (status == TW_OK)
        status = tw_make_folders_above(folder.data);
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

/* Another process may remove any file at any time, and another user's cannot be opened. */
static tw_status examine(tw_cache_file *f, tw_digest key) {
    tw_text data = { 0 };
    f->state = TW_DAMAGED_ENTRY;
    const int file = open(f->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT || errno == EACCES ? TW_OK : refuse_reading(f->path);
    const tw_status status = read_open_entry(file, f->path, key, &data, &f->label);
    f->state = data.length ? TW_SOUND_ENTRY : TW_DAMAGED_ENTRY;
    tw_text_free(&data);
    close(file);
    return status;
}

static tw_status add_file(const char *folder, const char *name, tw_arena *arena, tw_cache_file **files,
                          int *count) {
    tw_cache_file f = { TW_DRAFT };
    tw_text text = { 0 };
    tw_text_printf(&text, "%s%s", folder, name);
    TW_TRY(tw_text_keep(&text, arena, &f.path));
    struct stat status;
    if (lstat(f.path, &status) != 0)
        return errno == ENOENT ? TW_OK : refuse_reading(f.path);
    if (!S_ISREG(status.st_mode))
        return TW_OK;
    f.bytes = status.st_size;
    f.used_s = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    if (!name[KEY_DIGITS])
        TW_TRY(examine(&f, key_of(name)));
    TW_TRY(TW_GROW(arena, *files, *count));
    (*files)[(*count)++] = f;
    return TW_OK;
}

static tw_status survey_folder(DIR *folder, const char *path, tw_arena *arena, tw_cache_file **files,
                               int *count) {
    for (const struct dirent *item; errno = 0, (item = readdir(folder));)
        if (is_our_name(item->d_name))
            TW_TRY(add_file(path, item->d_name, arena, files, count));
    return errno ? refuse_reading(path) : TW_OK;
}

static int by_recency(const void *first, const void *second) {
    const tw_cache_file *a = first, *b = second;
    return a->used_s != b->used_s ? (a->used_s > b->used_s ? -1 : 1) : strcmp(a->path, b->path);
}

tw_status tw_cache_survey(tw_arena *arena, tw_cache_file **files, int *count) {
    tw_text path = { 0 };
    *files = NULL;
    *count = 0;
    tw_status status = print_entries_folder(&path);
    DIR *folder = status == TW_OK ? opendir(path.data) : NULL;
    if (folder) {
        status = survey_folder(folder, path.data, arena, files, count);
        closedir(folder);
    } else if (status == TW_OK && errno != ENOENT) {
        status = refuse_reading(path.data);
    }
    if (*files)
        qsort(*files, (size_t)*count, sizeof **files, by_recency);
    tw_text_free(&path);
    return status;
}
