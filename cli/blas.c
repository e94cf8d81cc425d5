/* blas: runs a program with libtilewright_blas preloaded, and then reports the calls that it took. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/backends.h"
#include "base/search.h"
#include "base/settings.h"
#include "blas_report.h"
#include "child.h"
#include "commands.h"

#define LIBRARY "libtilewright_blas.so"

static bool holds_library(const char *folder) {
    char path[PATH_MAX + sizeof LIBRARY];
    snprintf(path, sizeof path, "%s/" LIBRARY, folder);
    return access(path, R_OK) == 0;
}

/* It is beside the Python extension or the executable, whichever this code is in, or else installed among the
 * libraries. The loader knows an executable only by the name that it was called by. */
static tw_status find_library(char folder[PATH_MAX]) {
    static const char here = 0;
    char named[PATH_MAX];
    tw_folder_of(&here, named, sizeof named);
    if (realpath(named, folder) && holds_library(folder))
        return TW_OK;
    if (realpath("/proc/self/exe", folder)) {
        *strrchr(folder, '/') = '\0';
        if (holds_library(folder))
            return TW_OK;
        if (snprintf(named, sizeof named, "%s/" FROM_BIN_TO_LIB, folder) < PATH_MAX &&
            realpath(named, folder) && holds_library(folder))
            return TW_OK;
    }
    return TW_FAIL(TW_UNAVAILABLE, LIBRARY " is not beside this command, where `make` and `pip` put it");
}

static tw_status put_first(const char *setting, const char *start, const char *end) {
    const char *others = tw_setting(setting);
    tw_text list = { 0 };
    tw_text_printf(&list, "%s%s%s%s", start, end, others ? ":" : "", others ? others : "");
    const tw_status status = list.failed || setenv(setting, list.data, true) ? TW_OUT_OF_MEMORY() : TW_OK;
    tw_text_free(&list);
    return status;
}

/* The loader's lists have no quoting. Spaces part those of LD_PRELOAD, but not those of LD_LIBRARY_PATH. */
static tw_status preload_library(void) {
    char folder[PATH_MAX];
    TW_TRY(find_library(folder));
    if (strchr(folder, ':'))
        return TW_FAIL(TW_UNAVAILABLE, "cannot preload from %s, since the path has a colon", folder);
    if (!strchr(folder, ' '))
        return put_first("LD_PRELOAD", folder, "/" LIBRARY);
    TW_TRY(put_first("LD_LIBRARY_PATH", folder, ""));
    return put_first("LD_PRELOAD", "", LIBRARY);
}

/* The space is taken now, since a full disk would later kill whoever wrote to the mapping. */
static tw_status fill_tally(int file, const char *path, tally **counts) {
    const int error = posix_fallocate(file, 0, sizeof(tally));
    *counts = error ? MAP_FAILED : mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (*counts == MAP_FAILED)
        return TW_FAIL(TW_FAILED, "cannot write %s: %s", path, strerror(error ? error : errno));
    (*counts)->mark = TALLY_MARK;
    char whole[PATH_MAX]; /* the program may change its folder */
    return realpath(path, whole) && setenv(TALLY_SETTING, whole, true) == 0 ? TW_OK : TW_OUT_OF_MEMORY();
}

static tw_status run_counted(char **words, tally **counts, int *ending) {
    const char *folder = tw_setting("TMPDIR") ? tw_setting("TMPDIR") : "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tilewright-blas-XXXXXX", folder);
    const int file = mkstemp(path);
    if (file < 0)
        return TW_FAIL(TW_FAILED, "cannot make a file in %s: %s; set TMPDIR", folder, strerror(errno));
    tw_status status = fill_tally(file, path, counts);
    close(file);
    if (status == TW_OK)
        status = run_child(words, ending);
    unlink(path);
    return status;
}

tw_status blas_command(const series *s, tw_text *out) {
    const request *r = s->request;
    if (!*r->child)
        return TW_FAIL(TW_BAD_VALUE, "blas needs a command, as in\n  tilewright blas -- python job.py");
    tw_device *cpu; /* a bad setting can still be refused here, and not in a BLAS call */
    TW_TRY(tw_open_device((tw_device_id){ TW_CPU }, &cpu));
    TW_TRY(preload_library());
    tally *counts;
    int ending;
    TW_TRY(run_counted(r->child, &counts, &ending));

    tw_text report = { 0 }; /* standard output is the program's */
    if (report_blas_calls(counts, r->given & OPTION(JSON), &report) == TW_OK)
        fputs(tw_text_string(&report), stderr);
    else
        print_notice(tw_last_error());
    end_like_child(ending);
}
