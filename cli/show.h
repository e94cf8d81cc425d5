/* Elements of host tensors, and measurements, as text. */
#pragma once
#include "formats/format.h"
#include "ir/type.h"

typedef struct {
    char text[TW_MAX_RANK * 21];
} shown;

/* `at` counts elements in memory, which has no gaps. */
static inline tw_value element_at(const tw_tensor *tensor, int64_t at) {
    return tw_load((const char *)tensor->data + at * tw_type_size(tensor->type), tensor->type);
}

shown show_element(const tw_tensor *tensor, int64_t at, int digits);
/* Such as "[3, 17]", for a row-major tensor. */
shown show_index(const tw_tensor *tensor, int64_t at);

/* Such as "1.25 ms", "612 TFLOP/s" and "31.5 KiB". */
shown show_seconds(double seconds);
shown show_speed(double flops_per_s);
shown show_bytes(int64_t bytes);

/* The corners of a row-major tensor, with all axes but the last taken as rows. */
void print_preview(tw_text *out, const tw_tensor *tensor);
