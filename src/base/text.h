/* A growing string. Running out of memory is remembered, so writers check once, at the end. */
#pragma once
#include <locale.h>

#include "base/arena.h"

typedef struct tw_text {
    char *data;
    size_t length, capacity;
    bool failed;
} tw_text;

void tw_text_append(tw_text *text, const char *data, size_t length);
void tw_text_put(tw_text *text, const char *string);
void tw_text_printf(tw_text *text, const char *format, ...) TW_PRINTF(2);
/* Bytes that are not UTF-8, as a file's name may have, become U+FFFD. */
void tw_text_json_string(tw_text *text, const char *string);
/* As one word of a shell's, in quotes unless it is plain, since people paste what we print. */
void tw_text_shell_word(tw_text *text, const char *word, bool is_always_quoted);

/* Gives the length of the string's first character, or 0 if it is malformed. */
int tw_decode_utf8(const char *string, uint32_t *code);

/* Never NULL. */
const char *tw_text_string(const tw_text *text);
tw_status tw_text_status(const tw_text *text);
void tw_text_free(tw_text *text);

/* Hands the string to the caller if `status` and the text are both good, and frees it otherwise. */
tw_status tw_text_release(tw_text *text, tw_status status, char **string);

/* Moves the string to an arena, and leaves the text empty. */
tw_status tw_text_keep(tw_text *text, tw_arena *arena, const char **string);

/* For uselocale: a host's locale must not turn our decimal points into commas. */
locale_t tw_c_locale(void);
