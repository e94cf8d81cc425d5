/* Conversions between element types: every narrow float, and every boundary between two of them. */
#include <math.h>

#include "check.h"
#include "ir/type.h"

typedef struct {
    tw_type type;
    int exponent_bits, fraction_bits;
    double largest, beyond; /* the largest finite value, and what anything far larger becomes */
} format;

static const format formats[] = {
    { TW_F16, 5, 10, 65504, INFINITY },
    { TW_BF16, 8, 7, 0x1.FEp127, INFINITY },
    { TW_F8E4M3, 4, 3, 448, 448 },
    { TW_F8E5M2, 5, 2, 57344, INFINITY },
};

static unsigned sign_of(const format *f) { return 1U << (f->exponent_bits + f->fraction_bits); }

/* IEEE 754's formula, read on past the largest finite value. */
static double magnitude_by_formula(const format *f, unsigned bits) {
    const int exponent = (int)(bits >> f->fraction_bits), bias = (1 << (f->exponent_bits - 1)) - 1;
    const double fraction = (bits & ((1U << f->fraction_bits) - 1)) / pow(2, f->fraction_bits);
    return exponent ? (1 + fraction) * pow(2, exponent - bias) : fraction * pow(2, 1 - bias);
}

static double load_bits(const format *f, unsigned bits) {
    const uint16_t half = (uint16_t)bits;
    const uint8_t byte = (uint8_t)bits;
    return tw_load(tw_type_size(f->type) == 2 ? (const void *)&half : &byte, f->type).real;
}

static unsigned stored_bits(const format *f, double value) {
    uint16_t half = 0;
    uint8_t byte = 0;
    tw_store(tw_type_size(f->type) == 2 ? (void *)&half : &byte, f->type, (tw_value){ .real = value });
    return half | byte;
}

static double rounded(double value, tw_type type) {
    return tw_cast((tw_value){ .real = value }, TW_F64, type).real;
}

static void every_bit_pattern_loads_and_stores(void) {
    for (const format *f = formats; f < formats + TW_COUNT(formats); f++)
        for (unsigned bits = 0; bits < sign_of(f); bits++) {
            double expected = magnitude_by_formula(f, bits);
            if (expected > f->largest)
                expected = bits % (1U << f->fraction_bits) == 0 ? INFINITY : NAN;
            if (isnan(expected)) {
                CHECK(isnan(load_bits(f, bits)) && isnan(load_bits(f, bits | sign_of(f))));
                continue;
            }
            CHECK_THAT(load_bits(f, bits) == expected, "%s %#x", tw_type_name(f->type), bits);
            CHECK(load_bits(f, bits | sign_of(f)) == -expected);
            CHECK_EQUAL(stored_bits(f, expected), bits);
            CHECK_EQUAL(stored_bits(f, -expected), bits | sign_of(f));
        }
}

static void check_rounds_to(const format *f, double value, double expected) {
    CHECK_THAT(rounded(value, f->type) == expected && rounded(-value, f->type) == -expected,
               "%s(%a) is %a, not %a", tw_type_name(f->type), value, rounded(value, f->type), expected);
}

static void every_midpoint_rounds_to_even(void) {
    for (const format *f = formats; f < formats + TW_COUNT(formats); f++)
        for (unsigned bits = 0; magnitude_by_formula(f, bits) <= f->largest; bits++) {
            const double below = magnitude_by_formula(f, bits), next = magnitude_by_formula(f, bits + 1);
            const double middle = (below + next) / 2, above = next > f->largest ? f->beyond : next;
            check_rounds_to(f, nextafter(middle, 0), below);
            check_rounds_to(f, middle, bits % 2 ? above : below);
            check_rounds_to(f, nextafter(middle, INFINITY), above);
        }
}

static void extremes_overflow_or_saturate(void) {
    for (const format *f = formats; f < formats + TW_COUNT(formats); f++) {
        check_rounds_to(f, 1e300, f->beyond);
        check_rounds_to(f, INFINITY, f->beyond);
        check_rounds_to(f, 5e-324, 0);
        CHECK(signbit(rounded(-1e-300, f->type)));
        CHECK(isnan(rounded(NAN, f->type)));
    }
}

/* Through a double, the final 1 would be lost, and the tie that is left would go down. */
static void large_integers_round_once(void) {
    const int64_t top = INT64_C(1) << 62;
    CHECK(tw_cast((tw_value){ .integer = top + (top >> 24) + 1 }, TW_I64, TW_F32).real == 0x1.000002p62);
    CHECK(tw_cast((tw_value){ .integer = -top - (top >> 24) - 1 }, TW_I64, TW_F32).real == -0x1.000002p62);
    CHECK(tw_cast((tw_value){ .integer = top + (top >> 8) + 1 }, TW_I64, TW_BF16).real == 0x1.02p62);
    CHECK(tw_cast((tw_value){ .integer = top + (top >> 24) }, TW_I64, TW_F32).real == 0x1p62);
}

static void floats_truncate_and_saturate_to_integers(void) {
    static const struct {
        double from;
        tw_type to;
        int64_t expected;
    } cases[] = {
        { 2.9, TW_I8, 2 },
        { -2.9, TW_I8, -2 },
        { 128, TW_I8, 127 },
        { -129, TW_I8, -128 },
        { -1, TW_U8, 0 },
        { 256, TW_U8, 255 },
        { NAN, TW_I32, 0 },
        { 0x1p31, TW_I32, INT32_MAX },
        { -INFINITY, TW_I32, INT32_MIN },
        { 0x1p63, TW_I64, INT64_MAX },
        { -0x1p64, TW_I64, INT64_MIN },
        { NAN, TW_BOOL, 1 },
        { 0.25, TW_BOOL, 1 },
        { -0.0, TW_BOOL, 0 },
    };
    for (int i = 0; i < TW_COUNT(cases); i++)
        CHECK_EQUAL(tw_cast((tw_value){ .real = cases[i].from }, TW_F64, cases[i].to).integer,
                    cases[i].expected);
}

static void types_have_names_and_sizes(void) {
    CHECK(strcmp(tw_type_name(TW_F8E4M3), "f8e4m3") == 0);
    CHECK_EQUAL(tw_type_size(TW_BF16), 2);
    CHECK(tw_type_name((tw_type)TW_TYPE_COUNT) == NULL);
    CHECK_EQUAL(tw_type_size((tw_type)TW_TYPE_COUNT), 0);
}

int main(void) {
    RUN(every_bit_pattern_loads_and_stores);
    RUN(every_midpoint_rounds_to_even);
    RUN(extremes_overflow_or_saturate);
    RUN(large_integers_round_once);
    RUN(floats_truncate_and_saturate_to_integers);
    RUN(types_have_names_and_sizes);
    return finish();
}
