/* tw_gemm, and BLAS's rules about zero. */
#include <math.h>

#include "fixtures.h"

enum { MOST = 40 };
static float a[MOST * MOST], b[MOST * MOST], c[MOST * MOST];

static tw_status gemm(double alpha, double beta, int64_t m, int64_t n, int64_t k) {
    const tw_tensor left = tw_matrix(a, TW_F32, m, k), right = tw_matrix(b, TW_F32, k, n);
    const tw_tensor result = tw_matrix(c, TW_F32, m, n);
    return tw_gemm(alpha, &left, &right, beta, &result, NULL);
}

static void fill_all(float in_a, float in_b, float in_c) {
    fill(a, TW_COUNT(a), in_a);
    fill(b, TW_COUNT(b), in_b);
    fill(c, TW_COUNT(c), in_c);
}

static void scales_and_accumulates(void) {
    fill_all(1, 2, 5);
    CHECK_OK(gemm(0.5, -2, 7, 9, 3));
    CHECK(all_equal(c, 63, -7) && c[63] == 5);
}

static void beta_zero_does_not_read_c_in_any_tail(void) {
    for (int64_t size = 1; size <= MOST; size++) {
        fill_all(1, 1, NAN);
        CHECK_OK(gemm(1, 0, size, size, 3));
        CHECK_THAT(all_equal(c, size * size, 3), "at size %d", (int)size);
    }
}

static void alpha_zero_reads_neither_operand(void) {
    fill_all(NAN, INFINITY, 5);
    CHECK_OK(gemm(0, 2, 17, 17, 3));
    CHECK(all_equal(c, 289, 10));
    fill_all(NAN, NAN, NAN);
    CHECK_OK(gemm(0, 0, 17, 17, 3));
    CHECK(all_equal(c, 289, 0));
}

static void alpha_zero_needs_shapes_but_no_data(void) {
    const tw_tensor left = tw_matrix(NULL, TW_F32, 2, 3), right = tw_matrix(NULL, TW_F32, 3, 2);
    const tw_tensor result = tw_matrix(c, TW_F32, 2, 2);
    fill_all(0, 0, 5);
    CHECK_OK(tw_gemm(0, &left, &right, 3, &result, NULL));
    CHECK_FAILS(tw_gemm(0, &left, &left, 3, &result, NULL), TW_BAD_VALUE, "the inner sizes, 3 and 2");
    CHECK(all_equal(c, 4, 15));
}

static void no_terms_still_scales_c(void) {
    fill_all(NAN, NAN, 5);
    CHECK_OK(gemm(1, 2, 2, 2, 0));
    CHECK(all_equal(c, 4, 10));
}

static void integers_stay_exact(void) {
    const uint8_t left[] = { 255, 255 };
    const int8_t right[] = { 127, 127 };
    int32_t sum = (1 << 30) + 1;
    const tw_tensor row = tw_matrix(left, TW_U8, 1, 2), column = tw_matrix(right, TW_I8, 2, 1);
    const tw_tensor result = tw_matrix(&sum, TW_I32, 1, 1);
    CHECK_OK(tw_gemm(2, &row, &column, 1, &result, NULL));
    CHECK_EQUAL(sum, (1 << 30) + 1 + 2 * 64770);
}

static void c_cannot_be_an_operand(void) {
    const tw_tensor square = tw_matrix(a, TW_F32, 2, 2);
    fill_all(3, 0, 0);
    CHECK_FAILS(tw_gemm(1, &square, &square, 0, &square, NULL), TW_BAD_VALUE, "overlaps a");
    CHECK_FAILS(tw_gemm(1, &square, NULL, 0, &square, NULL), TW_BAD_VALUE, "b is NULL");
    CHECK(all_equal(a, 4, 3));
}

int main(void) {
    RUN(scales_and_accumulates);
    RUN(beta_zero_does_not_read_c_in_any_tail);
    RUN(alpha_zero_reads_neither_operand);
    RUN(alpha_zero_needs_shapes_but_no_data);
    RUN(no_terms_still_scales_c);
    RUN(integers_stay_exact);
    RUN(c_cannot_be_an_operand);
    return finish();
}
