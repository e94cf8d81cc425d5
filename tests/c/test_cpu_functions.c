/* Every vector loop of every instruction set that this machine runs, against tw_evaluate and tw_cast.
 * An argument sets the step through the 2^32 bit patterns: 1 tries them all. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/loop.h"
#include "backends/cpu/target.h"
#include "check.h"

enum { BATCH = 1021 /* never whole vectors */, MOST_ULPS = 4 };

static const tw_isa *isa;
static int64_t step = 4099;

typedef union {
    uint32_t bits;
    int32_t integer;
    float real;
} word;

static const float notable[] = { 0,        1,       0.5F,     1.5F,         2.5F,        0.625F,
                                 88.7228F, 103.97F, 448,      464,          65504,       65520,
                                 57344,    61440,   0x1p-25F, 0x1p-10F,     0x1p23F,     0x1p31F,
                                 FLT_MIN,  FLT_MAX, INFINITY, FLT_TRUE_MIN, 0.70710678F, NAN };

/* Each notable number with either sign, and the bit patterns on each side of it. */
enum { NOTABLE_COUNT = 6 * TW_COUNT(notable) };

/* The notable patterns come first, and then the sweep. */
static word pattern(int64_t index) {
    if (index >= NOTABLE_COUNT)
        return (word){ (uint32_t)((index - NOTABLE_COUNT) * step) };
    const word near = { .real = notable[index / 6] };
    return (word){ (near.bits + (uint32_t)(index % 3) - 1) ^ (uint32_t)(index % 2) << 31 };
}

static int64_t count_patterns(void) { return NOTABLE_COUNT + (INT64_C(1) << 32) / step; }

static tw_value value_of(word w, tw_type type) {
    return tw_is_float(type) ? (tw_value){ .real = w.real } : (tw_value){ .integer = w.integer };
}

static bool is_same(tw_value a, tw_value b, tw_type type) {
    return a.integer == b.integer || (tw_is_float(type) && isnan(a.real) && isnan(b.real));
}

static void run_loop(tw_loop *loop, int64_t count, void *out, void *x, void *y, void *z) {
    loop(&(tw_pass){ 1, count, { out }, { { x }, { y }, { z } } });
}

/* Functions */

/* Where a function dies away towards zero, its error is absolute: at most one ulp of 1. */
static double error_in_ulps(tw_op op, float x, double got, double exact) {
    if (isnan(exact) || isinf((float)exact))
        return is_same((tw_value){ .real = got }, (tw_value){ .real = (float)exact }, TW_F32) ? 0 : INFINITY;
    const bool is_gelu = op == TW_OP_GELU || op == TW_OP_GELU_TANH;
    const bool dies_away = is_gelu ? x < -0.125F : (op == TW_OP_SIGMOID || op == TW_OP_SILU) && x < -87;
    const double size = fmax(fabs(exact), dies_away ? 0.25 : FLT_MIN);
    return fabs(got - exact) / ldexp(FLT_EPSILON, ilogb(size));
}

static void check_function(tw_op op) {
    double worst = 0;
    for (int64_t first = 0; first < count_patterns(); first += BATCH) {
        word x[BATCH], y[BATCH];
        for (int i = 0; i < BATCH; i++)
            x[i] = pattern(first + i);
        run_loop(isa->loops->on_f32[op], BATCH, y, x, NULL, NULL);
        for (int i = 0; i < BATCH; i++) {
            const double exact =
                tw_evaluate(op, TW_F64, TW_F64, (tw_value[TW_MAX_ARITY]){ { x[i].real } }).real;
            const double error = error_in_ulps(op, x[i].real, y[i].real, exact);
            CHECK_THAT(error <= MOST_ULPS, "%s: %s(%a) is %a, not %a", isa->name, tw_ops[op].name, x[i].real,
                       y[i].real, exact);
            worst = fmax(worst, error);
        }
    }
    printf("%s: %s is within %.2f ulp\n", isa->name, tw_ops[op].name, worst);
}

static bool is_approximate(tw_op op) {
    return tw_ops[op].typing == TW_MAKES_FLOAT && op != TW_OP_DIV && op != TW_OP_SQRT;
}

static void functions_are_within_4_ulp(void) {
    for (tw_op op = 0; op < TW_OP_CAST; op++)
        if (isa->loops->on_f32[op] && is_approximate(op))
            check_function(op);
}

static void check_gelu_in_place(int rows, int columns) {
    static float x[4 * BATCH], alone[4 * BATCH];
    const int pitch = columns + 1;
    for (int i = 0; i < rows * pitch; i++) {
        alone[i] = x[i] = (float)(i % 601 - 300) / 64;
        if (i % pitch < columns)
            run_loop(isa->loops->on_f32[TW_OP_GELU], 1, &alone[i], &x[i], NULL, NULL);
    }
    const tw_block block = { (char *)x, pitch * (int64_t)sizeof(float) };
    isa->loops->on_f32[TW_OP_GELU](&(tw_pass){ rows, columns, block, { block } });
    for (int i = 0; i < rows * pitch; i++)
        CHECK_THAT(x[i] == alone[i], "%s: element %d of %d x %d", isa->name, i, rows, columns);
}

static void gelu_takes_a_large_block_in_parts(void) {
    check_gelu_in_place(3, 1301);
    check_gelu_in_place(41, 67);
    check_gelu_in_place(500, 3);
}

/* Exact operations */

/* Meets every pair of notable patterns, and then pairs from the sweep. */
static void fill_arguments(tw_op op, int64_t round, word args[TW_MAX_ARITY][BATCH]) {
    for (int i = 0; i < BATCH; i++) {
        args[0][i] = pattern(round < NOTABLE_COUNT ? i : round * BATCH + i);
        args[1][i] = pattern(round < NOTABLE_COUNT ? round : round * BATCH + BATCH - i);
        args[2][i] = pattern(round + i);
        if (op == TW_OP_WHERE || tw_ops[op].typing == TW_NEEDS_BOOL)
            args[0][i].bits &= 1;
    }
}

static void check_operation(tw_op op, tw_type wide, tw_loop *loop) {
    const tw_type type = tw_ops[op].typing == TW_COMPARES ? TW_BOOL : wide;
    for (int64_t round = 0; round < count_patterns() / BATCH; round++) {
        word args[TW_MAX_ARITY][BATCH], results[BATCH];
        fill_arguments(op, round, args);
        run_loop(loop, BATCH, results, args[0], args[1], args[2]);
        for (int i = 0; i < BATCH; i++) {
            const tw_value values[] = { value_of(args[0][i], op == TW_OP_WHERE ? TW_BOOL : wide),
                                        value_of(args[1][i], wide), value_of(args[2][i], wide) };
            CHECK_THAT(is_same(value_of(results[i], type), tw_evaluate(op, type, wide, values), type),
                       "%s: %s %s of %08x and %08x is %08x", isa->name, tw_type_name(wide), tw_ops[op].name,
                       args[0][i].bits, args[1][i].bits, results[i].bits);
        }
    }
}

/* An odd number of them leaves part of a vector, which must stay as it was. */
static void check_operation_on_f64(tw_op op) {
    enum { COUNT = NOTABLE_COUNT - 1 };
    for (int round = 0; round < NOTABLE_COUNT; round++) {
        double x[COUNT], y[COUNT], results[COUNT + 1] = { [COUNT] = 7 };
        for (int i = 0; i < COUNT; i++)
            x[i] = pattern(i).real / 3.0, y[i] = pattern(round).real / 3.0;
        run_loop(isa->loops->on_f64[op], COUNT, results, x, y, NULL);
        CHECK(results[COUNT] == 7);
        for (int i = 0; i < COUNT; i++) {
            const tw_value exact =
                tw_evaluate(op, TW_F64, TW_F64, (tw_value[TW_MAX_ARITY]){ { x[i] }, { y[i] } });
            CHECK_THAT(is_same((tw_value){ results[i] }, exact, TW_F64), "%s: f64 %s of %a and %a is %a",
                       isa->name, tw_ops[op].name, x[i], y[i], results[i]);
        }
    }
}

static void other_operations_are_exact(void) {
    for (tw_op op = 0; op < TW_OP_CAST; op++) {
        if (isa->loops->on_f32[op] && !is_approximate(op))
            check_operation(op, TW_F32, isa->loops->on_f32[op]);
        if (isa->loops->on_f64[op])
            check_operation_on_f64(op);
        if (isa->loops->on_i32[op])
            check_operation(op, TW_I32, isa->loops->on_i32[op]);
    }
}

/* Conversions */

static void widening_is_exact(void) {
    static uint16_t narrow[1 << 16];
    static word wide[1 << 16];
    for (int i = 0; i < TW_COUNT(narrow); i++)
        narrow[i] = (uint16_t)i;
    for (tw_type type = 0; type <= TW_BOOL; type++) {
        if (type == tw_wide(type))
            continue;
        run_loop(isa->loops->widen[type], TW_COUNT(wide), wide, narrow, NULL, NULL);
        for (int64_t i = 0; i < TW_COUNT(wide); i++)
            CHECK_THAT(is_same(value_of(wide[i], type),
                               tw_load((char *)narrow + i * tw_type_size(type), type), type),
                       "%s: element %d of %s", isa->name, (int)i, tw_type_name(type));
    }
}

/* Casts as a store does: to the wide form, and then narrowed. */
static void check_cast(tw_type from, tw_type to, word in[BATCH]) {
    int64_t wide[BATCH], narrow[BATCH];
    char *result = (char *)in;
    tw_loop *cast = tw_cast_loop(isa->loops, from, to);
    if (cast) {
        cast(&(tw_pass){ 1, BATCH, { (char *)wide }, { { result } }, from, to });
        result = (char *)wide;
    }
    if (isa->loops->narrow[to]) {
        run_loop(isa->loops->narrow[to], BATCH, narrow, result, NULL, NULL);
        result = (char *)narrow;
    }
    for (int64_t i = 0; i < BATCH; i++)
        CHECK_THAT(
            is_same(tw_load(result + i * tw_type_size(to), to), tw_cast(value_of(in[i], from), from, to), to),
            "%s: %s %08x to %s", isa->name, tw_type_name(from), in[i].bits, tw_type_name(to));
}

/* Besides the sweep: floats of few digits, among which are all the ties, and small integers. */
static void casts_round_once(void) {
    for (int64_t first = 0; first < count_patterns(); first += BATCH) {
        word swept[BATCH], few_digits[BATCH], small[BATCH];
        for (int i = 0; i < BATCH; i++) {
            swept[i] = pattern(first + i);
            few_digits[i].bits = (uint32_t)(first + i) << 12;
            small[i].integer = swept[i].integer >> i % 32;
        }
        for (tw_type to = 0; to <= TW_BOOL; to++) {
            check_cast(TW_F32, to, swept);
            check_cast(TW_F32, to, few_digits);
            check_cast(TW_I32, to, small);
        }
    }
}

/* Copies */

enum { SIDE = 35, SPACE = 2 * SIDE * SIDE * sizeof(double) };

static _Alignas(double) uint8_t source[SPACE];

static void check_copy(tw_type type, int64_t rows, int64_t columns, const int64_t to[2],
                       const int64_t from[2]) {
    static _Alignas(double) uint8_t copy[SPACE], expected[SPACE];
    const int64_t size = tw_type_size(type);
    memset(copy, 0, sizeof copy);
    memset(expected, 0, sizeof expected);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            memcpy(expected + (i * to[0] + j * to[1]) * size, source + (i * from[0] + j * from[1]) * size,
                   (size_t)size);
    tw_copy_loop(isa->loops, type)(&(tw_pass){ rows,
                                               columns,
                                               { (char *)copy, size * to[0], size * to[1] },
                                               { { (char *)source, size * from[0], size * from[1] } } });
    CHECK_THAT(memcmp(copy, expected, sizeof copy) == 0, "%s: %s %d x %d", isa->name, tw_type_name(type),
               (int)rows, (int)columns);
}

static void copies_write_their_block_alone(void) {
    static const tw_type types[] = { TW_U8, TW_F16, TW_F32, TW_F64 };
    static const int64_t strides[][2] = {
        { SIDE, 1 }, { 1, SIDE }, { 2 * (int64_t)SIDE, 2 }, { 1, 0 }, { 0, 1 }
    };
    for (uint32_t i = 0; i < SPACE; i++)
        source[i] = (uint8_t)(i * 2654435761U >> 24);
    for (const tw_type *type = types; type < types + TW_COUNT(types); type++)
        for (int size = 0; size < SIDE * SIDE; size++)
            for (int to = 0; to < 3; to++)
                for (int from = 0; from < TW_COUNT(strides); from++)
                    check_copy(*type, size / SIDE + 1, size % SIDE + 1, strides[to], strides[from]);
}

int main(int count, char **arguments) {
    if (count > 1)
        step = tw_max(1, strtoll(arguments[1], NULL, 10));
    for (isa = tw_isas; isa < tw_isas + tw_isa_count; isa++) {
        if (!tw_is_usable(isa) || (isa > tw_isas && isa->loops == isa[-1].loops))
            continue;
        RUN(functions_are_within_4_ulp);
        RUN(gelu_takes_a_large_block_in_parts);
        RUN(other_operations_are_exact);
        RUN(widening_is_exact);
        RUN(casts_round_once);
        RUN(copies_write_their_block_alone);
    }
    return finish();
}
