#include "workload.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { MAX_FILE_BYTES = 16 << 20, MAX_LINES = 1 << 16 };

tw_status blame_line(const char *path, int number, tw_status status) {
    return status == TW_OK ? TW_OK : TW_FAIL(status, "%s, line %d: %s", path, number, tw_last_error());
}

/* Copies one word without its quotes, and moves past it. Nothing is expanded. */
static tw_status unquote_word(const char **text, char **word) {
    const char *at = *text;
    char quote = '\0';
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            *(*word)++ = *++at;
        else
            *(*word)++ = *at;
    }
    *(*word)++ = '\0';
    *text = at;
    return quote ? TW_FAIL(TW_BAD_VALUE, "a %c is never closed", quote) : TW_OK;
}

static tw_status split_line(const char *text, tw_arena *arena, workload_line *line) {
    char *space;
    TW_TRY(TW_NEW(arena, space, strlen(text) + 1));
    for (int count = 0;; count++) {
        text += strspn(text, BLANKS);
        TW_TRY(TW_GROW(arena, line->words, count));
        if (!*text || *text == '#')
            break;
        line->words[count] = space;
        TW_TRY(unquote_word(&text, &space));
    }
    text += *text == '#';
    line->label = text + strspn(text, BLANKS);
    return TW_OK;
}

/* Ends the line in place, without its trailing blanks, and gives the next one's start; or NULL. */
static char *cut_line(char *text) {
    char *end = text + strcspn(text, "\r\n");
    char *next = *end ? end + 1 + (strncmp(end, "\r\n", 2) == 0) : NULL;
    while (end > text && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return next;
}

static tw_status read_contents(FILE *file, const char *path, tw_text *contents) {
    char piece[4096];
    while (!feof(file)) {
        const size_t bytes = fread(piece, 1, sizeof piece, file);
        if (ferror(file))
            return TW_FAIL(TW_BAD_VALUE, "cannot read %s: %s", path, strerror(errno));
        if (memchr(piece, '\0', bytes))
            return TW_FAIL(TW_BAD_VALUE, "%s is not text: save a workload as UTF-8", path);
        if (contents->length + bytes > MAX_FILE_BYTES)
            return TW_FAIL(TW_BAD_VALUE, "%s is over %d MiB", path, MAX_FILE_BYTES >> 20);
        tw_text_append(contents, piece, bytes);
        TW_TRY(tw_text_status(contents));
    }
    return TW_OK;
}

static tw_status read_text(const char *path, tw_arena *arena, char **text) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return TW_FAIL(TW_BAD_VALUE, "cannot read %s: %s", path, strerror(errno));
    tw_text contents = { 0 };
    const tw_status status = read_contents(file, path, &contents);
    fclose(file);
    const tw_status kept = tw_text_keep(&contents, arena, (const char **)text);
    return status == TW_OK ? kept : status;
}

tw_status read_workload(const char *path, tw_arena *arena, workload_line **lines, int *count) {
    char *text;
    TW_TRY(read_text(path, arena, &text));
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    *count = 0;
    for (int number = 1; text; number++) {
        if (number > MAX_LINES && *text)
            return TW_FAIL(TW_BAD_VALUE, "%s has over %d lines", path, MAX_LINES);
        char *next = cut_line(text);
        workload_line line = { number };
        TW_TRY(blame_line(path, number, split_line(text, arena, &line)));
        if (line.words[0]) {
            TW_TRY(TW_GROW(arena, *lines, *count));
            (*lines)[(*count)++] = line;
        }
        text = next;
    }
    return *count ? TW_OK : TW_FAIL(TW_BAD_VALUE, "%s has no line with a program", path);
}
