/* What several test programs share: programs that must compile, and exact data with its product. */
#pragma once
#include "base/common.h"
#include "check.h"

static inline tw_program *compiled(const char *text) {
    tw_program *program;
    CHECK_OK(tw_compile(text, NULL, 0, NULL, &program));
    return program;
}

static inline tw_tensor transposed(tw_tensor matrix) {
    tw_tensor result = matrix;
    for (int axis = 0; axis < 2; axis++) {
        result.sizes[axis] = matrix.sizes[1 - axis];
        result.strides[axis] = matrix.strides[1 - axis];
    }
    return result;
}

static inline void fill(float *values, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
}

/* From -3 to 3, so that every order of summation is exact. */
static inline void fill_with_small_integers(float *values, int64_t count, uint32_t seed) {
    for (int64_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (float)((seed >> 16) % 7) - 3;
    }
}

static inline float element(const tw_tensor *matrix, int64_t row, int64_t column) {
    return ((const float *)matrix->data)[row * matrix->strides[0] + column * matrix->strides[1]];
}

/* Whether c = a @ b + bias, for f32 matrices. `bias` may be NULL. */
static inline bool is_product(const tw_tensor *c, const tw_tensor *a, const tw_tensor *b, const float *bias) {
    for (int64_t i = 0; i < c->sizes[0]; i++)
        for (int64_t j = 0; j < c->sizes[1]; j++) {
            float sum = bias ? bias[j] : 0;
            for (int64_t k = 0; k < a->sizes[1]; k++)
                sum += element(a, i, k) * element(b, k, j);
            if (element(c, i, j) != sum)
                return false;
        }
    return true;
}

static inline bool all_equal(const float *values, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != value)
            return false;
    return true;
}
