#include "save.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static tw_status refuse(tw_status status, const output_file *f, const char *cause) {
    return TW_FAIL(status, "cannot write %s: %s", f->path, cause);
}

/* After a call that failed to find where the file would go. */
static tw_status refuse_place(const output_file *f) {
    const char *cause = errno == ENOENT ? "its directory does not exist" : strerror(errno);
    return refuse(errno == ENOMEM ? TW_NO_MEMORY : TW_BAD_VALUE, f, cause);
}

static tw_status check_format(const call *c, const output_file *f) {
    if (!f->format)
        return refuse(TW_BAD_VALUE, f, "its name must end in .npy or .safetensors");
    if (f->result_count > 1 && !f->format->holds_several)
        return TW_FAIL(TW_BAD_VALUE,
                       "cannot write %s: the program has %d results: give -o for each, or one "
                       ".safetensors file",
                       f->path, f->result_count);
    for (int i = f->first_result; i < f->first_result + f->result_count; i++)
        if (!f->format->holds_type(c->results[i].type))
            return TW_FAIL(TW_BAD_TYPE,
                           "cannot write %s: %s has no %s: cast the result with f32(...), or write "
                           "a .safetensors file",
                           f->path, f->format->extension, tw_type_name(c->results[i].type));
    return TW_OK;
}

/* The path's directory, made absolute; or NULL and errno, if no file can be made there. */
static char *writable_directory(const char *path) {
    char *copy = strdup(path);
    const char *directory = copy ? dirname(copy) : NULL;
    char *resolved = directory && access(directory, W_OK | X_OK) == 0 ? realpath(directory, NULL) : NULL;
    free(copy);
    return resolved;
}

static tw_status locate_new(output_file *f) {
    const mode_t mask = umask(0);
    umask(mask);
    f->mode = 0666 & ~mask;
    char *directory = writable_directory(f->path);
    if (!directory)
        return refuse_place(f);
    const char *slash = strrchr(f->path, '/');
    tw_text destination = { 0 };
    tw_text_printf(&destination, "%s/%s", directory, slash ? slash + 1 : f->path);
    free(directory);
    return tw_text_release(&destination, TW_OK, &f->destination);
}

/* A replacement keeps what writing in place would: the permissions, and any link that leads here. */
static tw_status locate(output_file *f) {
    struct stat existing;
    if (stat(f->path, &existing) != 0)
        return errno == ENOENT ? locate_new(f) : refuse_place(f);
    if (!S_ISREG(existing.st_mode))
        return refuse(TW_BAD_VALUE, f,
                      S_ISDIR(existing.st_mode) ? "it is a directory" : "it is not a plain file");
    f->mode = existing.st_mode & 0777;
    f->destination = access(f->path, W_OK) == 0 ? realpath(f->path, NULL) : NULL;
    return f->destination ? TW_OK : refuse_place(f);
}

tw_status check_destination(const char *path) {
    output_file f = { path };
    const tw_status status = locate(&f);
    free(f.destination);
    return status;
}

tw_status save_text(const char *path, const char *text) {
    output_file f = { path };
    tw_status status = locate(&f);
    if (status == TW_OK)
        status = tw_replace_file(f.destination, text, strlen(text), f.mode);
    free(f.destination);
    return status;
}

tw_status choose_outputs(const call *c, output_files *outputs) {
    const int paths = c->request->output_count, results = c->graph.result_count;
    if (paths > 1 && paths != results)
        return TW_FAIL(TW_BAD_VALUE, "-o is given %d times, but the program has %d result%s", paths, results,
                       results == 1 ? "" : "s");
    for (int i = 0; i < paths; i++) {
        const char *path = c->request->outputs[i];
        output_file *f = &outputs->files[outputs->count++];
        *f = (output_file){ path, format_of_path(path), i, results / paths };
        TW_TRY(check_format(c, f));
        TW_TRY(locate(f));
        for (const output_file *earlier = outputs->files; earlier < f; earlier++)
            if (strcmp(earlier->destination, f->destination) == 0)
                return refuse(TW_BAD_VALUE, f, "-o names that file twice");
    }
    return TW_OK;
}

const char *path_of_result(const output_files *outputs, int result) {
    return outputs->count ? outputs->files[outputs->count == 1 ? 0 : result].path : NULL;
}

/* Wide types go first, so that every tensor is aligned in the file. */
static int order_results(const call *c, const output_file *f, tw_tensor *tensors, const char **names) {
    int count = 0;
    for (int size = 8; size > 0; size /= 2)
        for (int i = f->first_result; i < f->first_result + f->result_count; i++)
            if (tw_type_size(c->results[i].type) == size) {
                tensors[count] = c->results[i];
                names[count++] = name_of_result(c, i);
            }
    return count;
}

static tw_status write_contents(const call *c, const output_file *f, int descriptor) {
    tw_tensor tensors[TW_MAX_OUTPUTS];
    const char *names[TW_MAX_OUTPUTS];
    const int count = order_results(c, f, tensors, names);
    tw_text header = { 0 };
    f->format->print(&header, tensors, names, count);
    bool is_written = !header.failed && tw_write_all(descriptor, header.data, header.length);
    for (int i = 0; is_written && i < count; i++)
        is_written = tw_write_all(descriptor, tensors[i].data, (size_t)bytes_of(&tensors[i]));
    const tw_status status =
        is_written && fsync(descriptor) == 0 ? TW_OK : refuse(TW_FAILED, f, strerror(errno));
    tw_text_free(&header);
    return status;
}

static tw_status write_temporary(const call *c, output_file *f) {
    const int directory_length = (int)(strrchr(f->destination, '/') - f->destination);
    tw_text_printf(&f->temporary, "%.*s/.tilewright-XXXXXX", directory_length, f->destination);
    const int descriptor = f->temporary.failed ? -1 : mkstemp(f->temporary.data);
    if (descriptor < 0) {
        const tw_status status = refuse(TW_FAILED, f, strerror(errno));
        tw_text_free(&f->temporary);
        return status;
    }
    fchmod(descriptor, (mode_t)f->mode); /* some file systems have no modes, and that is no failure */
    const tw_status status = write_contents(c, f, descriptor);
    return close(descriptor) != 0 && status == TW_OK ? refuse(TW_FAILED, f, strerror(errno)) : status;
}

tw_status write_outputs(const call *c, output_files *outputs) {
    for (int i = 0; i < outputs->count; i++)
        TW_TRY(write_temporary(c, &outputs->files[i]));
    return TW_OK;
}

tw_status publish_outputs(output_files *outputs) {
    for (output_file *f = outputs->files; f < outputs->files + outputs->count; f++) {
        if (rename(f->temporary.data, f->destination) != 0)
            return refuse(TW_FAILED, f, strerror(errno));
        tw_text_free(&f->temporary);
    }
    return TW_OK;
}

void discard_outputs(output_files *outputs) {
    for (output_file *f = outputs->files; f < outputs->files + outputs->count; f++) {
        if (f->temporary.data)
            unlink(f->temporary.data);
        tw_text_free(&f->temporary);
        free(f->destination);
    }
}
