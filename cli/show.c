#include "show.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { EDGE = 3, PREVIEW_DIGITS = 6, COLUMN_WIDTH = 12 };

shown show_element(const tw_tensor *tensor, int64_t at, int digits) {
    const tw_value value = element_at(tensor, at);
    shown s;
    if (tw_is_float(tensor->type))
        snprintf(s.text, sizeof s.text, "%.*g", digits, value.real);
    else if (tensor->type == TW_BOOL)
        snprintf(s.text, sizeof s.text, "%s", value.integer ? "True" : "False");
    else
        snprintf(s.text, sizeof s.text, "%" PRId64, value.integer);
    return s;
}

shown show_index(const tw_tensor *tensor, int64_t at) {
    shown s = { "" };
    for (int axis = 0; axis < tensor->rank; axis++) {
        const size_t used = strlen(s.text);
        snprintf(s.text + used, sizeof s.text - used, "%s%" PRId64 "%s", axis ? ", " : "[",
                 at / tensor->strides[axis] % tensor->sizes[axis], axis == tensor->rank - 1 ? "]" : "");
    }
    return s;
}

shown show_seconds(double seconds) {
    const int unit = (seconds < 1) + (seconds < 1e-3);
    shown s;
    snprintf(s.text, sizeof s.text, "%.4g %s", seconds * pow(1e3, unit),
             (const char *[]){ "s", "ms", "us" }[unit]);
    return s;
}

shown show_speed(double flops_per_s) {
    const bool is_tera = flops_per_s >= 1e12;
    shown s;
    snprintf(s.text, sizeof s.text, "%.4g %cFLOP/s", flops_per_s / (is_tera ? 1e12 : 1e9),
             is_tera ? 'T' : 'G');
    return s;
}

shown show_bytes(int64_t bytes) {
    const int unit = (bytes >= 1 << 10) + (bytes >= 1 << 20) + (bytes >= 1 << 30);
    shown s;
    snprintf(s.text, sizeof s.text, "%.*f %s", unit > 0, ldexp((double)bytes, -10 * unit),
             (const char *[]){ "B", "KiB", "MiB", "GiB" }[unit]);
    return s;
}

/* One line or column stands for the whole middle of a long axis. */
static bool is_ellipsis(int64_t i, int64_t size) { return i == EDGE && size > 2 * EDGE + 1; }
static int64_t next_shown(int64_t i, int64_t size) { return is_ellipsis(i, size) ? size - EDGE : i + 1; }

void print_preview(tw_text *out, const tw_tensor *tensor) {
    const int64_t columns = tensor->rank ? tensor->sizes[tensor->rank - 1] : 1;
    const int64_t rows = columns ? elements_of(tensor) / columns : 0;
    for (int64_t row = 0; row < rows; row = next_shown(row, rows)) {
        for (int64_t column = 0; column < columns; column = next_shown(column, columns)) {
            const shown element = show_element(tensor, row * columns + column, PREVIEW_DIGITS);
            const bool is_hidden = is_ellipsis(row, rows) || is_ellipsis(column, columns);
            tw_text_printf(out, " %*s", COLUMN_WIDTH, is_hidden ? "..." : element.text);
        }
        tw_text_put(out, "\n");
    }
}
