#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool tw_means_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG; }

/* A folder that is there already need not give EEXIST, if it could not have been made. */
tw_status tw_make_folders_above(const char *path) {
    char *copy = strdup(path);
    if (!copy)
        return TW_OUT_OF_MEMORY();
    tw_status status = TW_OK;
    for (char *slash = copy; status == TW_OK && *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        const int cause = mkdir(copy, 0700) == 0 ? 0 : errno;
        if (cause && cause != EEXIST && access(copy, F_OK) != 0)
            status = TW_FAIL(TW_FAILED, "cannot write to %s: %s", copy, strerror(cause));
    }
    free(copy);
    return status;
}

bool tw_write_all(int file, const void *data, size_t bytes) {
    enum { MOST_AT_ONCE = 1 << 30 };
    for (size_t done = 0; done < bytes;) {
        const ssize_t written =
            write(file, (const char *)data + done, (size_t)tw_min((int64_t)(bytes - done), MOST_AT_ONCE));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* Without fsync, a loss of power could leave the new name on an empty file. */
static bool publish(const char *path, char *draft, const void *data, size_t bytes, unsigned mode) {
    const int file = mkstemp(draft);
    if (file < 0)
        return false;
    const bool written =
        tw_write_all(file, data, bytes) && fchmod(file, (mode_t)mode) == 0 && fsync(file) == 0;
    if (close(file) == 0 && written && rename(draft, path) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

tw_status tw_replace_file(const char *path, const void *data, size_t bytes, unsigned mode) {
    tw_text draft = { 0 };
    tw_text_printf(&draft, "%s.XXXXXX", path);
    tw_status status = draft.failed ? TW_OUT_OF_MEMORY() : tw_make_folders_above(path);
    if (status == TW_OK && !publish(path, draft.data, data, bytes, mode))
        status = TW_FAIL(TW_FAILED, "cannot write %s: %s", path, strerror(errno));
    tw_text_free(&draft);
    return status;
}

tw_status tw_read_rest(int file, const char *path, tw_text *contents) {
    char piece[4096];
    for (ssize_t bytes; (bytes = read(file, piece, sizeof piece)) != 0;) {
        if (bytes < 0)
            return TW_FAIL(TW_BAD_VALUE, "cannot read %s: %s", path, strerror(errno));
        tw_text_append(contents, piece, (size_t)bytes);
    }
    tw_text_put(contents, "");
    return tw_text_status(contents);
}
