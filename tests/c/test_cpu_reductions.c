/* Every candidate for a reduction against `reference`, among pages that fault, and so on any instruction set.
 * The values are small integers, so every order of summation gives the same. */
#include "trials.h"

/* Around a vector, a chain's strip and a patch, for every number of lanes. */
static const int64_t shapes[][2] = { { 1, 3 }, { 2, 15 }, { 17, 33 }, { 70, 64 }, { 5, 183 }, { 3, 2100 } };

static void check_shapes(const char *text, bool keeps_rows, bool keeps_columns, filling values) {
    for (int i = 0; i < TW_COUNT(shapes); i++) {
        const int64_t rows = shapes[i][0] + !keeps_rows, columns = shapes[i][1];
        check_against_reference((trial){ text,
                                         { "y", TW_F32, keeps_rows ? rows : 1, keeps_columns ? columns : 1 },
                                         { { "x", i % 3 ? TW_F32 : TW_BF16, rows, columns, values },
                                           { "w", TW_F32, 1, columns, POWERS } } });
    }
}

static void sums(void) {
    check_shapes("sum(x * w, 1, True)", true, false, SMALL);
    check_shapes("sum(x + w, 0, True)", false, true, SMALL);
}

static void maxima(void) {
    check_shapes("amax(x - 9 + w, 1, True)", true, false, SPECIAL);
    check_shapes("amax(x - 9 + w, 0, True)", false, true, SPECIAL);
}

/* Each exponential is 0 or 1. */
static void several_sweeps(void) {
    check_shapes("e = exp((x - amax(x, 1, True)) * 200); e * sum(e, 1, True) / w + x", true, true, SMALL);
}

static void threads_share_a_row(void) {
    check_against_reference((trial){
        "x - sum(x * x, 1, True)", { "y", TW_F32, 2, 20001 }, { { "x", TW_F32, 2, 20001, SMALL } } });
}

static void invariant_rows_do_not_depend_on_their_company(void) {
    check_invariance((trial){ "softmax(layer_norm(x))",
                              { "y", TW_F32, INVARIANT_ROWS, 215 },
                              { { "x", TW_F32, INVARIANT_ROWS, 215 } } });
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "3", 1);
    RUN(sums);
    RUN(maxima);
    RUN(several_sweeps);
    RUN(threads_share_a_row);
    RUN(invariant_rows_do_not_depend_on_their_company);
    return finish();
}
