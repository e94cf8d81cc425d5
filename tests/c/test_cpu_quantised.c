/* Every candidate for a product with 4-bit or 8-bit weights, against `reference`. The scales are powers of
 * two, so the sums are exact whether a kernel scales elements or partial sums. */
#include "trials.h"

static const tw_type activations[] = { TW_F32, TW_F16, TW_BF16 };

/* How weights of n x k are stored. */
typedef struct {
    const char *weights; /* an expression of q, s and perhaps z, which gives k x n */
    tw_type type;        /* of q */
    int per_element;
    bool is_by_depth;     /* q is k x n, and any nibbles lie along n */
    int64_t lines, terms; /* in a block that shares a scale; 0: all of them */
} format;

static int64_t blocks(int64_t size, int64_t block) { return block ? tw_ceil_div(size, block) : 1; }

static trial quantised_product(const format *f, tw_type type, int64_t m, int64_t n, int64_t k) {
    static char text[256];
    snprintf(text, sizeof text, "x @ %s", f->weights);
    const int64_t sizes[] = { n, k }, scales[] = { blocks(n, f->lines), blocks(k, f->terms) };
    const int first = f->is_by_depth, second = !first;
    trial t = { text,
                { "y", TW_F32, m, n },
                { { "x", type, m, k, SMALL },
                  { "q", f->type, sizes[first], sizes[second] / f->per_element, WIDE },
                  { "s", type, scales[first], scales[second], POWERS } } };
    if (strstr(f->weights, ", z"))
        t.operands[3] = (matrix){ "z", TW_U8, scales[first], scales[second], SMALL };
    return t;
}

/* Every shape is tried in f32, and the narrower floats take turns. */
static void check_format(format f, int64_t n_step, int64_t k_step) {
    static const int64_t shapes[][3] = {
        { 1, 67, 250 }, { 2, 16, 128 }, { 3, 5, 1100 }, { 7, 33, 70 }, { 20, 70, 130 }
    };
    for (int i = 0; i < TW_COUNT(shapes); i++)
        for (int type = 0; type < TW_COUNT(activations); type++)
            if ((type == 0 || type == 1 + i % 2) && is_chosen(activations[type]))
                check_against_reference(quantised_product(&f, activations[type], shapes[i][0],
                                                          tw_round_up(shapes[i][1], n_step),
                                                          tw_round_up(shapes[i][2], k_step)));
}

static void nibbles_in_groups(void) {
    check_format((format){ "dequant(unpack_i4(q), s).T", TW_U8, 2, .lines = 1, .terms = 128 }, 1, 128);
    check_format((format){ "dequant(unpack_u4(q), s, z).T", TW_U8, 2, .lines = 1, .terms = 32 }, 1, 32);
    check_format((format){ "dequant(unpack_u4(q), s, 8).T", TW_I32, 8, .lines = 1, .terms = 64 }, 1, 64);
}

static void nibbles_with_a_short_last_group(void) {
    check_format((format){ "dequant(unpack_i4(q), s, block=(1, 32)).T", TW_I8, 2, .lines = 1, .terms = 32 },
                 1, 2);
    check_format((format){ "dequant(unpack_u4(q), s, z, block=(3, 7)).T", TW_U8, 2, .lines = 3, .terms = 7 },
                 1, 2);
}

static void nibbles_along_the_columns(void) {
    check_format((format){ "dequant(unpack_u4(q), s, z)", TW_I32, 8, true, .lines = 1, .terms = 32 }, 8, 32);
    check_format((format){ "dequant(unpack_i4(q), s)", TW_U8, 2, true, .lines = 1 }, 2, 1);
}

static void bytes(void) {
    check_format((format){ "dequant(q, s).T", TW_I8, 1, .lines = 1 }, 1, 1);
    check_format((format){ "dequant(q, s, z).T", TW_U8, 1, .lines = 1, .terms = 32 }, 1, 32);
    check_format((format){ "dequant(q, s, 128)", TW_U8, 1, true }, 1, 1);
    check_format((format){ "dequant(q, s, block=(16, 16)).T", TW_F8E4M3, 1, .lines = 16, .terms = 16 }, 1, 1);
}

static const format usual = { "dequant(unpack_i4(q), s).T", TW_U8, 2, .lines = 1, .terms = 128 };

static void long_sums(void) { check_against_reference(quantised_product(&usual, TW_F32, 1, 35, 5120)); }

static void a_gated_layer(void) {
    for (int64_t m = 1; m < 20; m += 8) {
        trial t = quantised_product(&usual, TW_F32, m, 37, 256);
        t.text = "relu(x @ dequant(unpack_i4(q), s).T + bias) - x @ dequant(unpack_i4(v), s).T";
        t.operands[3] = (matrix){ "bias", TW_F32, 1, 37 };
        t.operands[4] = t.operands[1];
        t.operands[4].name = "v";
        check_against_reference(t);
    }
}

static void invariant_rows_do_not_depend_on_their_company(void) {
    trial t = quantised_product(&usual, TW_F32, INVARIANT_ROWS, 19, 1152);
    t.operands[2].values = FRACTIONS;
    check_invariance(t);
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "3", 1);
    RUN(nibbles_in_groups);
    RUN(nibbles_with_a_short_last_group);
    RUN(nibbles_along_the_columns);
    RUN(bytes);
    RUN(long_sums);
    RUN(a_gated_layer);
    RUN(invariant_rows_do_not_depend_on_their_company);
    return finish();
}
