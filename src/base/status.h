/* Failing: a status for the caller, and a message for tw_last_error. */
#pragma once
#include "base/common.h"
#include "tilewright.h"

#define TW_TRY(call)                    \
    do {                                \
        const tw_status tried = (call); \
        if (tried != TW_OK)             \
            return tried;               \
    } while (0)

/* Records a printf-style message and yields `status`. The message may quote tw_last_error(). */
#define TW_FAIL(status, ...) (tw_set_error(__VA_ARGS__), (status))
#define TW_OUT_OF_MEMORY() TW_FAIL(TW_NO_MEMORY, "out of memory")

void tw_set_error(const char *format, ...) TW_PRINTF(1);

/* Tells the listener, if there is one. */
void tw_notify(const char *format, ...) TW_PRINTF(1);
