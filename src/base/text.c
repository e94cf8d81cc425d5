#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;
static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

locale_t tw_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return c_locale;
}

/* Makes room for `more` characters and the terminator. */
static bool reserve(tw_text *text, size_t more) {
    if (!text->failed && text->length + more >= text->capacity) {
        const size_t capacity = 2 * (text->length + more) + 256;
        char *data = realloc(text->data, capacity);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = capacity;
        }
    }
    return !text->failed;
}

void tw_text_append(tw_text *text, const char *data, size_t length) {
    if (!reserve(text, length))
        return;
    memcpy(text->data + text->length, data, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void tw_text_put(tw_text *text, const char *string) { tw_text_append(text, string, strlen(string)); }

void tw_text_printf(tw_text *text, const char *format, ...) {
    const locale_t hosts = uselocale(tw_c_locale());
    for (size_t needed = 0; reserve(text, needed);) {
        const size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        needed = (size_t)tw_max(0, vsnprintf(text->data + text->length, room, format, arguments));
        va_end(arguments);
        if (needed < room) {
            text->length += needed;
            break;
        }
    }
    uselocale(hosts);
}

int tw_decode_utf8(const char *string, uint32_t *code) {
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)string;
    const int length = 1 + (*bytes >= 0xC0) + (*bytes >= 0xE0) + (*bytes >= 0xF0);
    *code = *bytes;
    if (length == 1)
        return *bytes < 0x80;
    *code &= 0xFFU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code >= least[length] && *code <= 0x10FFFF && !is_surrogate ? length : 0;
}

void tw_text_json_string(tw_text *text, const char *string) {
    tw_text_put(text, "\"");
    for (int length; *string; string += length ? length : 1) {
        uint32_t code;
        length = tw_decode_utf8(string, &code);
        if (*string == '"' || *string == '\\')
            tw_text_printf(text, "\\%c", *string);
        else if (!length || code < ' ')
            tw_text_printf(text, "\\u%04x", length ? code : 0xFFFD);
        else
            tw_text_append(text, string, (size_t)length);
    }
    tw_text_put(text, "\"");
}

void tw_text_shell_word(tw_text *text, const char *word, bool is_always_quoted) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-=:,./@%";
    const char *quote = is_always_quoted || !*word || word[strspn(word, plain)] ? "'" : "";
    tw_text_put(text, quote);
    for (; *word; word++)
        tw_text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    tw_text_put(text, quote);
}

const char *tw_text_string(const tw_text *text) { return text->data && !text->failed ? text->data : ""; }

tw_status tw_text_status(const tw_text *text) { return text->failed ? TW_OUT_OF_MEMORY() : TW_OK; }

void tw_text_free(tw_text *text) {
    free(text->data);
    *text = (tw_text){ 0 };
}

tw_status tw_text_release(tw_text *text, tw_status status, char **string) {
    tw_text_put(text, "");
    if (status == TW_OK)
        status = tw_text_status(text);
    if (status != TW_OK)
        tw_text_free(text);
    *string = text->data;
    return status;
}

tw_status tw_text_keep(tw_text *text, tw_arena *arena, const char **string) {
    *string = text->failed ? NULL : tw_arena_copy(arena, tw_text_string(text), text->length + 1);
    tw_text_free(text);
    return *string ? TW_OK : TW_OUT_OF_MEMORY();
}

void tw_free(char *text) { free(text); }
