#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void tw_make_folders_above(const char *path) {
    char *copy = strdup(path);
    for (char *slash = copy && *copy ? strchr(copy + 1, '/') : NULL; slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
    free(copy);
}

static bool publish(const char *path, char *draft, const void *data, size_t bytes, unsigned mode) {
    const int file = mkstemp(draft);
    if (file < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    const bool written = write(file, data, bytes) == (ssize_t)bytes && fchmod(file, (mode_t)mode) == 0;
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
    tw_make_folders_above(path);
    tw_status status = tw_text_status(&draft);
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
