#include "jit/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/settings.h"

enum { MAX_ENTRY_BYTES = 256 << 20 };

void tw_print_cache_folder(tw_text *path) {
    if (tw_setting("TILEWRIGHT_CACHE_DIR"))
        tw_text_printf(path, "%s", tw_setting("TILEWRIGHT_CACHE_DIR"));
    else if (tw_setting("XDG_CACHE_HOME"))
        tw_text_printf(path, "%s/tilewright", tw_setting("XDG_CACHE_HOME"));
    else if (tw_setting("HOME"))
        tw_text_printf(path, "%s/.cache/tilewright", tw_setting("HOME"));
}

static bool print_path(tw_text *path, tw_digest key) {
    tw_print_cache_folder(path);
    if (path->length == 0 || tw_is_fresh())
        return false;
    tw_text_printf(path, "/kernels/%016" PRIx64 "%016" PRIx64, key.high, key.low);
    return !path->failed;
}

/* An entry is its data and then this. It covers the key too, so a file under another's name is a miss. */
static tw_digest checksum_of(tw_digest key, const void *data, size_t bytes) {
    tw_digest_add(&key, data, bytes);
    return key;
}

/* An entry is code that will run, so one that another user could have planted is not read. */
static void *read_entry(int file, tw_digest key, size_t *bytes) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid != geteuid() && status.st_uid != 0) || status.st_size <= (off_t)sizeof(tw_digest) ||
        status.st_size > MAX_ENTRY_BYTES)
        return NULL;
    *bytes = (size_t)status.st_size - sizeof(tw_digest);
    char *data = malloc(*bytes);
    tw_digest checksum;
    if (data && read(file, data, *bytes) == (ssize_t)*bytes &&
        read(file, &checksum, sizeof checksum) == sizeof checksum &&
        tw_digest_equal(checksum, checksum_of(key, data, *bytes)))
        return data;
    free(data);
    return NULL;
}

void *tw_cache_read(tw_digest key, size_t *bytes) {
    tw_text path = { 0 };
    const int file = print_path(&path, key) ? open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    tw_text_free(&path);
    if (file < 0)
        return NULL;
    void *data = read_entry(file, key, bytes);
    close(file);
    return data;
}

void tw_cache_write(tw_digest key, const void *data, size_t bytes) {
    const tw_digest checksum = checksum_of(key, data, bytes);
    tw_text path = { 0 }, entry = { 0 };
    tw_text_append(&entry, data, bytes);
    tw_text_append(&entry, (const char *)&checksum, sizeof checksum);
    if (print_path(&path, key) && !entry.failed)
        tw_replace_file(path.data, entry.data, entry.length, 0600);
    tw_text_free(&path);
    tw_text_free(&entry);
}
