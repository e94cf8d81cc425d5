/* TEST_FAULT=KIND:N fails the Nth call of that kind, counting from 0, and KIND:N+ every call from then on. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first failure is told on standard error, so that a test knows when N has passed the last call. */
static inline bool is_struck(const char *kind, const char *function) {
    static _Atomic long calls;
    const char *fault = getenv("TEST_FAULT");
    if (!fault || strncmp(fault, kind, strlen(kind)) != 0)
        return false;
    char *end;
    const long first = strtol(fault + strlen(kind) + 1, &end, 10), call = calls++;
    if (call == first)
        fprintf(stderr, "struck %s\n", function);
    return call == first || (call > first && *end == '+');
}
