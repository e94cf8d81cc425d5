#include "jit/files.h"

#include <pthread.h>
#include <string.h>

static tw_digest all_files;

static void digest_files(void) {
    for (const tw_embedded_file *file = tw_embedded_files; file->name; file++)
        tw_digest_add_string(&all_files, file->text);
}

tw_digest tw_embedded_digest(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, digest_files);
    return all_files;
}

static bool starts_with(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

static int included_by(const char *line) {
    static const char directive[] = "#include \"";
    for (int i = 0; starts_with(line, directive) && tw_embedded_files[i].name; i++)
        if (starts_with(line + strlen(directive), tw_embedded_files[i].name))
            return i;
    return TW_NONE;
}

static void expand(const char *source, uint64_t *seen, tw_text *whole) {
    for (size_t length; *source; source += length) {
        length = strcspn(source, "\n");
        length += source[length] == '\n';
        const int file = included_by(source);
        if (file == TW_NONE && !starts_with(source, "#pragma once")) {
            tw_text_append(whole, source, length);
        } else if (file != TW_NONE && !(*seen >> file & 1)) {
            *seen |= UINT64_C(1) << file;
            expand(tw_embedded_files[file].text, seen, whole);
        }
    }
}

void tw_expand_includes(const char *source, tw_text *whole) { expand(source, &(uint64_t){ 0 }, whole); }
