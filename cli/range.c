#include "range.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/type.h"

typedef struct {
    const char *start, *end; /* in the input's text */
    int64_t first, last, by;
    bool multiplies;
} range;

/* Where the shape of NAME=DTYPE:SHAPE starts. NULL for any other input, since a path may hold dots too. */
static const char *shape_of(const char *input) {
    const char *equals = strchr(input, '='), *colon = equals ? strchr(equals, ':') : NULL;
    tw_type type;
    return colon && tw_type_parse(equals + 1, (size_t)(colon - equals - 1), &type) ? colon + 1 : NULL;
}

bool has_range(const char *input) {
    const char *shape = shape_of(input);
    return shape && strstr(shape, "..");
}

/* TW_NONE if there is none. A huge one saturates, and so fails a later limit. */
static int64_t take_size(const char **at) {
    if (!isdigit((unsigned char)**at))
        return TW_NONE;
    char *end;
    const int64_t size = strtoll(*at, &end, 10);
    *at = end;
    return size;
}

/* range := size '..' size (('+' | '*') size)?
 * Finds the next one. Its fields are not checked. */
static bool find_range(const char *text, range *r) {
    const char *dots = strstr(text, "..");
    if (!dots)
        return false;
    *r = (range){ dots, dots + 2, .by = 1 };
    while (r->start > text && isdigit((unsigned char)r->start[-1]))
        r->start--;
    r->first = take_size(&(const char *){ r->start });
    r->last = take_size(&r->end);
    if (*r->end == '+' || *r->end == '*') {
        r->multiplies = *r->end++ == '*';
        r->by = take_size(&r->end);
    }
    return true;
}

static const char *fault_of(const range *r) {
    if (r->first == TW_NONE || r->last == TW_NONE || r->by == TW_NONE || !strchr("x:", *r->end))
        return "expected a range such as 1..8192, 8..64+8 or 128..4096*2";
    if (r->last < r->first)
        return "a range must not end before it starts";
    if (r->multiplies ? r->by < 2 || r->first == 0 : r->by == 0)
        return "the range never advances";
    return !r->multiplies && (r->last - r->first) / r->by >= MAX_CALLS ? "the range has over 2^20 steps"
                                                                       : NULL;
}

static int64_t steps_of(const range *r) {
    if (!r->multiplies)
        return (r->last - r->first) / r->by + 1;
    int64_t steps = 1;
    for (int64_t size = r->first; size <= r->last / r->by; size *= r->by)
        steps++;
    return steps;
}

static int64_t size_at(const range *r, int64_t step) {
    if (!r->multiplies)
        return r->first + step * r->by;
    int64_t size = r->first;
    while (step-- > 0)
        size *= r->by;
    return size;
}

static tw_status match_steps(const char *input, int64_t *steps) {
    range r;
    for (const char *at = shape_of(input); at && find_range(at, &r); at = r.end) {
        const char *fault = fault_of(&r);
        if (fault)
            return TW_FAIL(TW_BAD_VALUE, "%s: %s", input, fault);
        if (*steps && *steps != steps_of(&r))
            return TW_FAIL(TW_BAD_VALUE,
                           "%s: ranges advance together, but this has %" PRId64
                           " steps and an earlier one has %" PRId64,
                           input, steps_of(&r), *steps);
        *steps = steps_of(&r);
    }
    return TW_OK;
}

tw_status count_steps(const request *r, int64_t *steps) {
    *steps = 0;
    for (int i = 0; i < r->input_count; i++)
        TW_TRY(match_steps(r->inputs[i], steps));
    return TW_OK;
}

void print_step(tw_text *text, const char *input, int64_t step) {
    range r;
    const char *rest = input;
    for (const char *at = shape_of(input); at && find_range(at, &r); at = rest = r.end)
        tw_text_printf(text, "%.*s%" PRId64, (int)(r.start - rest), rest, size_at(&r, step));
    tw_text_put(text, rest);
}
