#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 4096 };
static _Thread_local char message[MESSAGE_BYTES];

const char *tw_last_error(void) { return message; }

void tw_set_error(const char *format, ...) {
    char draft[MESSAGE_BYTES]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft, sizeof draft, format, arguments);
    va_end(arguments);
    memcpy(message, draft, strlen(draft) + 1);
}

static void (*_Atomic current_listener)(const char *);

void tw_listen(void (*listener)(const char *)) { current_listener = listener; }

void tw_notify(const char *format, ...) {
    void (*listener)(const char *) = current_listener;
    char notice[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice, sizeof notice, format, arguments);
    va_end(arguments);
    if (listener)
        listener(notice);
}
