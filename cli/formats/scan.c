#include "formats/scan.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32, REPLACEMENT_CHARACTER = 0xFFFD };

static bool next_is_one_of(const scanner *s, const char *characters) {
    return !s->failed && s->at < s->end && *s->at && strchr(characters, *s->at);
}

static void skip_space(scanner *s) {
    while (next_is_one_of(s, " \t\r\n"))
        s->at++;
}

static bool take(scanner *s, const char *token) {
    const size_t length = strlen(token);
    const bool found = !s->failed && (size_t)(s->end - s->at) >= length && memcmp(s->at, token, length) == 0;
    s->at += found ? length : 0;
    return found;
}

/* Copies up to `limit` characters of a set, and terminates them. There must be at least one. */
static size_t take_run(scanner *s, const char *characters, char *run, size_t limit) {
    size_t length = 0;
    while (length < limit && next_is_one_of(s, characters))
        run[length++] = *s->at++;
    run[length] = '\0';
    s->failed |= length == 0;
    return length;
}

bool scan_allocated(scanner *s, bool has_succeeded) {
    s->lacks_memory |= !has_succeeded;
    s->failed |= !has_succeeded;
    return has_succeeded;
}

bool scan_accept(scanner *s, const char *token) {
    skip_space(s);
    return take(s, token);
}

void scan_expect(scanner *s, const char *token) { s->failed = !scan_accept(s, token); }

void scan_open(scanner *s, const char *bracket) {
    scan_expect(s, bracket);
    s->just_opened = true;
}

bool scan_more(scanner *s, const char *bracket) {
    const bool is_separated = s->just_opened || scan_accept(s, ",");
    s->just_opened = false;
    if (scan_accept(s, bracket))
        return false;
    s->failed |= !is_separated;
    return !s->failed;
}

static uint32_t take_utf16_unit(scanner *s) {
    char digits[5];
    if (take_run(s, "0123456789abcdefABCDEF", digits, 4) != 4)
        s->failed = true;
    return (uint32_t)strtoul(digits, NULL, 16);
}

static uint32_t take_code_point(scanner *s) {
    const uint32_t high = take_utf16_unit(s);
    if (high < 0xD800 || high > 0xDFFF)
        return high ? high : REPLACEMENT_CHARACTER; /* a zero would end the string early */
    const uint32_t low = take(s, "\\u") ? take_utf16_unit(s) : 0;
    if (high >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
        return REPLACEMENT_CHARACTER;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static void append_utf8(tw_text *text, uint32_t code) {
    static const uint32_t first_bits[] = { 0x00, 0xC0, 0xE0, 0xF0 };
    const int followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4];
    for (int i = followers; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(first_bits[followers] | code);
    tw_text_append(text, bytes, (size_t)followers + 1);
}

static void take_escape(scanner *s) {
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    if (take(s, "u"))
        append_utf8(&s->string, take_code_point(s));
    else if (next_is_one_of(s, written))
        tw_text_append(&s->string, meant + (strchr(written, *s->at++) - written), 1);
    else
        s->failed = true;
}

const char *scan_string(scanner *s) {
    const char *quote = scan_accept(s, "'") ? "'" : "\"";
    if (*quote == '"')
        scan_expect(s, quote);
    s->string.length = 0;
    while (!s->failed && !take(s, quote)) {
        if (s->at == s->end || (unsigned char)*s->at < ' ')
            s->failed = true;
        else if (take(s, "\\"))
            take_escape(s);
        else
            tw_text_append(&s->string, s->at++, 1);
    }
    scan_allocated(s, !s->string.failed);
    return s->string.length ? tw_text_string(&s->string) : "";
}

const char *scan_key(scanner *s) {
    const char *key = scan_string(s);
    scan_expect(s, ":");
    return key;
}

const char *scan_kept_string(scanner *s, tw_arena *arena) {
    if (scan_accept(s, "null"))
        return NULL;
    const char *string = scan_string(s), *kept = tw_arena_copy(arena, string, strlen(string) + 1);
    scan_allocated(s, kept != NULL);
    return kept;
}

int64_t scan_size(scanner *s) {
    char digits[32];
    skip_space(s);
    take_run(s, "0123456789", digits, sizeof digits - 1);
    return strtoll(digits, NULL, 10); /* saturates, and so fails every later limit */
}

double scan_real(scanner *s) {
    char digits[64];
    skip_space(s);
    take_run(s, "0123456789+-.eE", digits, sizeof digits - 1);
    return strtod(digits, NULL);
}

static void skip_value(scanner *s, int depth) {
    skip_space(s);
    if (depth > MAX_DEPTH) {
        s->failed = true;
    } else if (next_is_one_of(s, "{")) {
        for (scan_open(s, "{"); scan_more(s, "}"); skip_value(s, depth + 1))
            scan_key(s);
    } else if (next_is_one_of(s, "[")) {
        for (scan_open(s, "["); scan_more(s, "]");)
            skip_value(s, depth + 1);
    } else if (next_is_one_of(s, "\"")) {
        scan_string(s);
    } else if (!take(s, "true") && !take(s, "false") && !take(s, "null")) {
        scan_real(s);
    }
}

void scan_skip(scanner *s) { skip_value(s, 0); }

tw_status scan_finish(scanner *s, const char *start, const char *what) {
    skip_space(s);
    tw_text_free(&s->string);
    if (s->lacks_memory)
        return TW_OUT_OF_MEMORY();
    if (s->failed || s->at != s->end)
        return TW_FAIL(TW_BAD_VALUE, "%s is damaged at byte %td", what, s->at - start);
    return TW_OK;
}
