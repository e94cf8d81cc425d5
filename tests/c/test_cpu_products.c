/* Every candidate for a product on the instruction set in use, against `reference`, on exact data. It needs
 * no Python, so it also runs cross-compiled and emulated. */
#include "trials.h"

typedef struct {
    int64_t m, n, k;
} shape;

static void check_shapes(const shape *shapes, int count) {
    FOR_EACH_PAIRING (types)
        for (const shape *s = shapes; s < shapes + count; s++)
            check_against_reference(plain_product(types, s->m, s->n, s->k));
}

/* Every size up to past the widest tile, on each axis. */
static void every_tail(void) {
    FOR_EACH_PAIRING (types)
        for (int64_t i = 0; i < 67; i++)
            check_against_reference(plain_product(types, 1 + i * 7 % 19, 1 + i, 1 + i * 29 % 67));
}

static void whole_tiles(void) {
    static const shape shapes[] = { { 8, 8, 8 }, { 16, 16, 16 }, { 24, 48, 32 }, { 12, 128, 64 } };
    check_shapes(shapes, TW_COUNT(shapes));
}

static void few_rows(void) {
    static const shape shapes[] = { { 1, 259, 131 }, { 2, 131, 257 }, { 3, 97, 128 }, { 5, 1100, 19 } };
    check_shapes(shapes, TW_COUNT(shapes));
}

static void few_columns(void) {
    static const shape shapes[] = { { 261, 1, 131 }, { 131, 3, 70 }, { 67, 8, 33 }, { 603, 17, 6 } };
    check_shapes(shapes, TW_COUNT(shapes));
}

static void long_sums(void) {
    static const shape shapes[] = { { 1, 1, 5003 }, { 1, 18, 5120 }, { 7, 5, 5006 }, { 13, 35, 1101 } };
    check_shapes(shapes, TW_COUNT(shapes));
}

static void work_for_several_threads(void) { check_shapes(&(shape){ 101, 150, 131 }, 1); }

static void batches(void) {
    static const shape shapes[] = { { 2, 2, 2 }, { 1, 21, 9 }, { 7, 19, 13 } };
    FOR_EACH_PAIRING (types)
        for (int batched = 1; batched <= 3; batched++) /* a bit for each operand */
            for (const shape *s = shapes; s < shapes + TW_COUNT(shapes); s++) {
                trial t = plain_product(types, s->m, s->n, s->k);
                t.result.batches = s->m == 2 ? 131 : 5;
                t.operands[0].batches = batched & 1 ? t.result.batches : 0;
                t.operands[1].batches = batched & 2 ? t.result.batches : 0;
                check_against_reference(t);
            }
}

static void check_epilogue(const pairing *types, shape s, const char *text, tw_type result,
                           const matrix others[2]) {
    trial t = plain_product(types, s.m, s.n, s.k);
    t.text = text;
    t.result.type = result;
    memcpy(&t.operands[2], others, 2 * sizeof *others);
    check_against_reference(t);
}

static void epilogues(void) {
    static const shape shapes[] = { { 1, 70, 37 }, { 13, 7, 5 }, { 14, 67, 10 }, { 3, 17, 1101 } };
    FOR_EACH_PAIRING (types)
        for (const shape *s = shapes; s < shapes + TW_COUNT(shapes); s++) {
            const matrix bias = { "bias", types->sum, 1, s->n }, residual = { "r", types->sum, s->m, s->n };
            const matrix scale = { "s", TW_F32, s->m, 1, POWERS };
            check_epilogue(types, *s, "clamp(a @ b + bias, -900, 20000) + r", types->sum,
                           (matrix[]){ bias, residual });
            check_epilogue(types, *s, "relu((a @ b) * s / 64 + bias)", types->left,
                           (matrix[]){ scale, bias });
        }
}

static void two_products_that_share_an_operand(void) {
    static const shape shapes[] = { { 1, 70, 37 }, { 14, 67, 10 }, { 7, 9, 1101 } };
    FOR_EACH_PAIRING (types)
        for (const shape *s = shapes; s < shapes + TW_COUNT(shapes); s++) {
            trial t = plain_product(types, s->m, s->n, s->k);
            t.text = "relu(a @ b) - a @ v";
            t.operands[2] = t.operands[1];
            t.operands[2].name = "v";
            check_against_reference(t);
            t.text = "relu(a @ b) - v @ b";
            t.operands[2] = t.operands[0];
            t.operands[2].name = "v";
            check_against_reference(t);
        }
}

static void pairs_of_bytes_do_not_saturate(void) {
    FOR_EACH_PAIRING (types)
        for (int64_t m = 1; m <= 64 && types->sum == TW_I32; m *= 8) {
            trial t = plain_product(types, m, 19, 70);
            t.operands[0].values = t.operands[1].values = EXTREME;
            check_against_reference(t);
        }
}

/* A kernel that pads one operand with zeros must not multiply those by the other's infinities. */
static void nan_and_infinity_reach_only_their_own_row_and_column(void) {
    FOR_EACH_PAIRING (types)
        for (int64_t m = 3; m <= 15 && tw_is_float(types->sum); m += 4) {
            trial t = plain_product(types, m, 4 * m + 7, m + m / 4);
            t.text = "relu(a @ b)";
            t.operands[0].values = t.operands[1].values = SPECIAL;
            check_against_reference(t);
        }
}

static void a_sum_of_no_terms_still_has_its_epilogue(void) {
    FOR_EACH_PAIRING (types) {
        trial t = plain_product(types, 7, 19, 0);
        t.text = "relu(a @ b + bias)";
        t.operands[2] = (matrix){ "bias", types->sum, 1, 19 };
        double *expected = result_of(&t, "reference");
        static setup s;
        set_up(&s, &t, 0, NULL);
        run_alone(&s, "own");
        check_and_spoil(&s, "own", expected);
        tear_down(&s);
        free(expected);
    }
}

/* A few lines apart, offsets pass 2^31 elements and 2^32 bytes. Everything between the lines faults. */
static void lines_far_apart(void) {
    for (const pairing *types = pairings; types < pairings + TW_COUNT(pairings); types += 3) {
        if (!is_chosen(types->left))
            continue;
        trial t = plain_product(types, 9, 10, 11);
        double *expected = result_of(&t, "reference");
        t.result.padding = t.operands[0].padding = t.operands[1].padding = INT64_C(1) << 29;
        check_arrangements(&t, expected);
        free(expected);
    }
}

static void a_column_of_a_wide_matrix(void) {
    trial t = plain_product(&pairings[1], 126, 1, 126);
    t.operands[1].padding = PAGE;
    check_against_reference(t);
}

static void invariant_rows_do_not_depend_on_their_company(void) {
    static const shape shapes[] = { { INVARIANT_ROWS, 1, 2501 },
                                    { INVARIANT_ROWS, 9, 1101 },
                                    { INVARIANT_ROWS, 70, 67 } };
    FOR_EACH_PAIRING (types)
        for (const shape *s = shapes; s < shapes + TW_COUNT(shapes) && tw_is_float(types->sum); s++) {
            trial t = plain_product(types, s->m, s->n, s->k);
            t.text = "silu(a @ b + bias)";
            t.operands[1].values = FRACTIONS;
            t.operands[2] = (matrix){ "bias", types->sum, 1, s->n, FRACTIONS };
            check_invariance(t);
        }
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "3", 1);
    RUN(every_tail);
    RUN(whole_tiles);
    RUN(few_rows);
    RUN(few_columns);
    RUN(long_sums);
    RUN(work_for_several_threads);
    RUN(batches);
    RUN(epilogues);
    RUN(two_products_that_share_an_operand);
    RUN(pairs_of_bytes_do_not_saturate);
    RUN(nan_and_infinity_reach_only_their_own_row_and_column);
    RUN(a_sum_of_no_terms_still_has_its_epilogue);
    RUN(lines_far_apart);
    RUN(a_column_of_a_wide_matrix);
    RUN(invariant_rows_do_not_depend_on_their_company);
    return finish();
}
