/* Small arithmetic that every layer uses. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TW_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define TW_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { TW_NONE = -1 };

static inline int64_t tw_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tw_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tw_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t tw_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t tw_round_up(int64_t a, int64_t b) { return tw_ceil_div(a, b) * b; }
