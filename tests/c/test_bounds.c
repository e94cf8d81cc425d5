/* Nothing outside a tensor is touched: each one lies against a page that faults. */
#include "fixtures.h"
#include "guarded.h"
#include "ir/tensor.h"

enum { ARENA_BYTES = PAGE };
enum { A, B, BIAS, C, TENSORS };

static char *open_arena(char *at) {
    CHECK(mprotect(at, ARENA_BYTES, PROT_READ | PROT_WRITE) == 0);
    return at;
}

/* Small integers that start or end at a guard page. */
static tw_tensor guarded(int tensor, int64_t rows, int64_t columns, bool is_transposed, bool at_end) {
    static char *arenas[TENSORS];
    if (!arenas[tensor])
        arenas[tensor] = open_arena(reserve((size_t)3 * ARENA_BYTES) + ARENA_BYTES);
    float *values = (float *)arenas[tensor] + (at_end ? ARENA_BYTES / sizeof(float) - rows * columns : 0);
    fill_with_small_integers(values, rows * columns, (uint32_t)tensor);
    return is_transposed ? transposed(tw_matrix(values, TW_F32, columns, rows))
                         : tw_matrix(values, TW_F32, rows, columns);
}

/* The bits of `variant` transpose a, b and c, and choose the guarded end. */
static void check_product(tw_program *program, int64_t m, int64_t n, int64_t k, int variant) {
    const bool at_end = variant & 8;
    const tw_tensor inputs[] = { guarded(A, m, k, variant & 1, at_end), guarded(B, k, n, variant & 2, at_end),
                                 guarded(BIAS, 1, n, false, at_end) };
    const tw_tensor c = guarded(C, m, n, variant & 4, at_end);
    fill(c.data, m * n, NAN);
    CHECK_OK(tw_run(program, inputs, 3, &c, 1, NULL));
    CHECK_THAT(is_product(&c, &inputs[A], &inputs[B], inputs[BIAS].data), "%dx%dx%d, variant %d", (int)m,
               (int)n, (int)k, variant);
}

static void sweep(const char *text) {
    static const int64_t columns[] = { 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 47, 49, 65 };
    static const int64_t depths[] = { 1, 3, 9, 16, 33 };
    tw_program *program = compiled(text);
    for (int64_t m = 1; m <= 17; m++)
        for (int n = 0; n < TW_COUNT(columns); n++)
            for (int k = 0; k < TW_COUNT(depths); k++)
                for (int variant = 0; variant < 16; variant++)
                    check_product(program, m, columns[n], depths[k], variant);
    tw_program_free(program);
}

static void products_with_a_bias(void) { sweep("a @ b + bias"); }
static void products_with_a_longer_epilogue(void) { sweep("round(a @ b + abs(bias)) + (bias - abs(bias))"); }

static void every_depth(void) {
    tw_program *program = compiled("a @ b + bias");
    for (int64_t k = 1; k <= 70; k++)
        for (int variant = 0; variant < 16; variant++) {
            check_product(program, 1, 16, k, variant);
            check_product(program, 33, 1, k, variant);
            check_product(program, 29, 35, k, variant);
        }
    tw_program_free(program);
}

/* Bytes that start or end at a guard page. */
static tw_tensor guarded_bytes(int tensor, int64_t rows, int64_t columns, bool at_end) {
    const int64_t count = rows * columns, floats = tw_ceil_div(count, sizeof(float));
    uint8_t *bytes = guarded(tensor, 1, floats, false, at_end).data;
    bytes += at_end ? floats * (int64_t)sizeof(float) - count : 0;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(i * 37 + i / 7);
    return tw_matrix(bytes, TW_U8, rows, columns);
}

/* Weights are n x k in groups of 32, with a short last one. The bits of `variant` choose the guarded end,
 * and whether they are constant. */
static void check_nibbles(int64_t m, int64_t n, int64_t k, int variant) {
    static float weights[ARENA_BYTES];
    const bool at_end = variant & 1, is_constant = variant & 2;
    const tw_tensor inputs[] = { guarded(A, m, k, false, at_end), guarded_bytes(B, n, k / 2, at_end),
                                 guarded(BIAS, n, tw_ceil_div(k, 32), false, at_end) };
    const tw_tensor c = guarded(C, m, n, false, at_end), w = transposed(tw_matrix(weights, TW_F32, n, k));
    for (int64_t i = 0; i < n * k; i++) {
        const int nibble = ((const uint8_t *)inputs[B].data)[i / 2] >> i % 2 * 4 & 15;
        weights[i] = (float)(nibble - 8) * element(&inputs[BIAS], i / k, i % k / 32);
    }
    const tw_constant constants[] = { { "q", inputs[B] }, { "s", inputs[BIAS] } };
    tw_program *program;
    CHECK_OK(tw_compile("x @ dequant(unpack_u4(q), s, 8, block=(1, 32)).T", constants, is_constant ? 2 : 0,
                        NULL, &program));
    CHECK_OK(tw_run(program, inputs, is_constant ? 1 : 3, &c, 1, NULL));
    CHECK_THAT(is_product(&c, &inputs[A], &w, NULL), "%dx%dx%d, variant %d", (int)m, (int)n, (int)k, variant);
    tw_program_free(program);
}

static void quantised_weights(void) {
    static const int64_t rows[] = { 1, 2, 5, 17 }, columns[] = { 1, 3, 16, 17, 49, 65 };
    static const int64_t depths[] = { 2, 6, 32, 34, 64, 126, 128, 258 };
    for (int m = 0; m < TW_COUNT(rows); m++)
        for (int n = 0; n < TW_COUNT(columns); n++)
            for (int k = 0; k < TW_COUNT(depths); k++)
                for (int variant = 0; variant < 4; variant++)
                    check_nibbles(rows[m], columns[n], depths[k], variant);
}

static tw_tensor guarded_image(int tensor, const int64_t sizes[4], bool channels_last, bool at_end) {
    void *data = guarded(tensor, sizes[0] * sizes[1], sizes[2] * sizes[3], false, at_end).data;
    tw_tensor image = tw_dense(data, TW_F32, 4, sizes);
    if (channels_last)
        tw_put_channels_last(&image);
    return image;
}

static void run_with(const char *solver, const char *text, const tw_tensor *inputs, bool has_constant_filter,
                     const tw_tensor *output) {
    tw_program *program;
    CHECK_OK(tw_compile(text, &(tw_constant){ "w", inputs[1] }, has_constant_filter,
                        &(tw_options){ sizeof(tw_options), solver }, &program));
    CHECK_OK(tw_run(program, inputs, 2 - has_constant_filter, output, 1, NULL));
    tw_program_free(program);
}

/* Two 5x7 images. The bits of `variant` choose the guarded end, the format, a constant filter, and a stride.
 */
static void check_convolution(int64_t channels, int64_t filters, int64_t groups, int variant) {
    static float expected[ARENA_BYTES];
    const bool at_end = variant & 1, channels_last = variant & 2, is_strided = variant & 8;
    const tw_tensor inputs[] = { guarded_image(A, (int64_t[]){ 2, channels, 5, 7 }, channels_last, at_end),
                                 guarded_image(B, (int64_t[]){ filters, channels / groups, 3, 3 },
                                               channels_last, at_end) };
    const int64_t sizes[] = { 2, filters, is_strided ? 3 : 5, is_strided ? 4 : 7 };
    tw_tensor result = guarded_image(C, sizes, channels_last, at_end), oracle = result;
    oracle.data = expected;
    char text[80];
    snprintf(text, sizeof text, "conv2d(x, w, stride=%d, padding=1, groups=%d)", 1 + is_strided, (int)groups);
    const int64_t count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
    fill(result.data, count, NAN);
    run_with("own", text, inputs, variant & 4, &result);
    run_with("reference", text, inputs, false, &oracle);
    for (int64_t i = 0; i < count; i++)
        CHECK_THAT(((float *)result.data)[i] == expected[i], "%s, %d to %d channels, variant %d", text,
                   (int)channels, (int)filters, variant);
}

static void convolutions(void) {
    static const int64_t channels[] = { 1, 3, 16, 17, 35 };
    for (int variant = 0; variant < 16; variant++)
        for (int i = 0; i < TW_COUNT(channels); i++) {
            check_convolution(channels[i], channels[i], channels[i], variant);
            check_convolution(channels[i], channels[TW_COUNT(channels) - 1 - i], 1, variant);
            check_convolution(10 << i % 4, 10 << i % 4, 5, variant); /* groups of 2 to 16 */
        }
}

/* Two rows that are more than 2^32 elements apart, with nothing readable between them. */
static tw_tensor far_apart(char *space, int64_t distance, int tensor) {
    float *first = (float *)open_arena(space + (size_t)tensor * ARENA_BYTES);
    open_arena((char *)(first + distance));
    tw_tensor rows = tw_matrix(first, TW_F32, 2, 2);
    rows.strides[0] = distance;
    fill_with_small_integers(first, 2, (uint32_t)tensor);
    fill_with_small_integers(first + distance, 2, (uint32_t)tensor + 100);
    return rows;
}

static void offsets_past_32_bits(void) {
    const int64_t distance = (INT64_C(1) << 32) + ARENA_BYTES * TENSORS;
    const size_t bytes = (size_t)distance * sizeof(float) + (size_t)TENSORS * ARENA_BYTES;
    char *space = reserve(bytes);
    const tw_tensor a = far_apart(space, distance, A), b = far_apart(space, distance, B);
    const tw_tensor c = far_apart(space, distance, C);
    for (int variant = 0; variant < 8; variant++) {
        const tw_tensor left = variant & 1 ? transposed(a) : a, right = variant & 2 ? transposed(b) : b;
        const tw_tensor result = variant & 4 ? transposed(c) : c;
        CHECK_OK(tw_gemm(1, &left, &right, 0, &result, NULL));
        CHECK_THAT(is_product(&result, &left, &right, NULL), "variant %d", variant);
    }
    tw_tensor inputs[] = { a, b }, result = c; /* as 2 images of 1 channel, and as a filter of 2 taps */
    tw_program *program = compiled("conv1d(x[:, None], w[None, None, :, 0], padding=(0, 1))[:, 0]");
    CHECK_OK(tw_run(program, inputs, 2, &result, 1, NULL));
    for (int i = 0; i < 2; i++)
        CHECK(element(&c, i, 0) ==
              element(&a, i, 0) * element(&b, 0, 0) + element(&a, i, 1) * element(&b, 1, 0));
    tw_program_free(program);
    munmap(space, bytes);
}

int main(void) {
    RUN(products_with_a_bias);
    RUN(products_with_a_longer_epilogue);
    RUN(every_depth);
    RUN(quantised_weights);
    RUN(convolutions);
    RUN(offsets_past_32_bits);
    return finish();
}
