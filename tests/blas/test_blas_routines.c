/* What Netlib's testers miss: long sums, every edge of a tile, operands that must not be read, and any access
 * outside a matrix. The data is small integers, so every order of summation is exact. */
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/common.h"
#include "cblas.h"
#include "check.h"

enum { ARENA_BYTES = 1 << 20, A = 0, B, C, ARENAS };

typedef struct {
    bool is_double, at_end;
    int order, half, a_form, b_form, m, n, k, padding;
    double alpha, beta;
} trial;

/* A matrix as the product sees it, within `count` elements that may have gaps. */
typedef struct {
    void *memory;
    int count, first, row_step, column_step, leading;
} matrix;

#define CALL(t, routine, ...) ((t)->is_double ? cblas_d##routine(__VA_ARGS__) : cblas_s##routine(__VA_ARGS__))

static int pick(int choices) {
    static uint32_t seed;
    seed = seed * 1664525 + 1013904223;
    return (int)(seed >> 16) % choices;
}

#define ONE_OF(...) ((double[]){ __VA_ARGS__ }[pick(TW_COUNT(((double[]){ __VA_ARGS__ })))])

static trial any_trial(void) {
    trial t = { pick(2), pick(2), ROWS + pick(2), UPPER + pick(2), PLAIN + pick(3), PLAIN + pick(3) };
    int *const sizes[] = { &t.m, &t.n, &t.k };
    for (int i = 0; i < TW_COUNT(sizes); i++)
        *sizes[i] = pick(8) ? pick(pick(2) ? 10 : 35) : (int)ONE_OF(63, 64, 65, 97, 129, 200);
    t.padding = (int)ONE_OF(0, 0, 1, 5);
    t.alpha = ONE_OF(1, 1, 1, -1, 0.5, 0);
    t.beta = ONE_OF(0, 0, 1, 1, -2);
    return t;
}

static double get(const trial *t, const void *memory, int at) {
    return t->is_double ? ((const double *)memory)[at] : ((const float *)memory)[at];
}

static void set(const trial *t, void *memory, int at, double value) {
    if (t->is_double)
        ((double *)memory)[at] = value;
    else
        ((float *)memory)[at] = (float)value;
}

static int place(const matrix *x, int row, int column) {
    return x->first + row * x->row_step + column * x->column_step;
}

/* NaNs that start or end at a page that faults. */
static void *guarded(const trial *t, int arena, int count) {
    static char *arenas[ARENAS];
    if (!arenas[arena]) {
        const int zeros = open("/dev/zero", O_RDONLY);
        char *reserved = mmap(NULL, (size_t)3 * ARENA_BYTES, PROT_NONE, MAP_PRIVATE, zeros, 0);
        close(zeros);
        CHECK(reserved != MAP_FAILED);
        arenas[arena] = reserved + ARENA_BYTES;
        CHECK(mprotect(arenas[arena], ARENA_BYTES, PROT_READ | PROT_WRITE) == 0);
    }
    void *memory = arenas[arena] + (t->at_end ? ARENA_BYTES - count * (t->is_double ? 8 : 4) : 0);
    for (int i = 0; i < count; i++)
        set(t, memory, i, NAN);
    return memory;
}

/* An operand that must not be read has no memory at all, and a result that must not be read stays NaN. */
static matrix filled(const trial *t, int arena, matrix x, int rows, int columns) {
    x.count = rows && columns ? (int)tw_abs(place(&x, rows - 1, columns - 1) - x.first) + 1 : 0;
    if (arena != C && t->alpha == 0)
        return x;
    x.memory = guarded(t, arena, x.count);
    for (int i = 0; i < rows && (arena != C || t->beta != 0); i++)
        for (int j = 0; j < columns; j++)
            set(t, x.memory, place(&x, i, j), pick(7) - 3);
    return x;
}

static matrix any_matrix(const trial *t, int arena, int form, int rows, int columns) {
    const bool by_rows = (t->order == ROWS) == (form == PLAIN);
    const int leading = (int)tw_max(1, by_rows ? columns : rows) + t->padding;
    const matrix x = { .row_step = by_rows ? leading : 1, .column_step = by_rows ? 1 : leading, leading };
    return filled(t, arena, x, rows, columns);
}

static matrix any_column(const trial *t, int arena, int size) {
    const int increment = (int)ONE_OF(1, 1, 3, -1, -2);
    const matrix x = { .first = increment < 0 ? (1 - size) * increment : 0, .row_step = increment };
    return filled(t, arena, x, size, 1);
}

static double expected[ARENA_BYTES / sizeof(float)];

/* `half` is 0 for the whole. */
static void expect(const trial *t, const matrix *a, const matrix *b, const matrix *c, int half) {
    for (int at = 0; at < c->count; at++)
        expected[at] = get(t, c->memory, at);
    for (int i = 0; i < t->m; i++)
        for (int j = half == UPPER ? i : 0; j < (half == LOWER ? i + 1 : t->n); j++) {
            double sum = 0, *result = &expected[place(c, i, j)];
            for (int k = 0; k < t->k && t->alpha != 0; k++)
                sum += get(t, a->memory, place(a, i, k)) * get(t, b->memory, place(b, k, j));
            *result = t->alpha * sum + (t->beta == 0 ? 0 : t->beta * *result);
        }
    feclearexcept(FE_ALL_EXCEPT);
}

/* NumPy turns those flags into warnings, and Fortran programs may trap on them. */
static void check_result(const trial *t, const matrix *c) {
    CHECK_EQUAL(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
    for (int at = 0; at < c->count; at++) {
        const double actual = get(t, c->memory, at);
        CHECK_THAT(actual == expected[at] || (isnan(actual) && isnan(expected[at])),
                   "f%d %dx%dx%d, order %d, forms %d %d, alpha %g, beta %g: [%d] is %g, not %g",
                   t->is_double ? 64 : 32, t->m, t->n, t->k, t->order, t->a_form, t->b_form, t->alpha,
                   t->beta, at, actual, expected[at]);
    }
}

static void gemm_is_exact(void) {
    for (int round = 0; round < 8000; round++) {
        const trial t = any_trial();
        const matrix a = any_matrix(&t, A, t.a_form, t.m, t.k), b = any_matrix(&t, B, t.b_form, t.k, t.n);
        const matrix c = any_matrix(&t, C, PLAIN, t.m, t.n);
        expect(&t, &a, &b, &c, 0);
        CALL(&t, gemm, t.order, t.a_form, t.b_form, t.m, t.n, t.k, t.alpha, a.memory, a.leading, b.memory,
             b.leading, t.beta, c.memory, c.leading);
        check_result(&t, &c);
    }
}

static void gemv_is_exact(void) {
    for (int round = 0; round < 8000; round++) {
        trial t = any_trial();
        const matrix a = any_matrix(&t, A, t.a_form, t.m, t.k);
        const matrix x = any_column(&t, B, t.k), y = any_column(&t, C, t.m);
        t.n = t.k > 0; /* with no terms, y stays as it is */
        expect(&t, &a, &x, &y, 0);
        CALL(&t, gemv, t.order, t.a_form, t.a_form == PLAIN ? t.m : t.k, t.a_form == PLAIN ? t.k : t.m,
             t.alpha, a.memory, a.leading, x.memory, x.row_step, t.beta, y.memory, y.row_step);
        check_result(&t, &y);
    }
}

static void syrk_is_exact_and_leaves_the_other_triangle(void) {
    for (int round = 0; round < 2000; round++) {
        trial t = any_trial();
        t.m = t.n;
        const matrix a = any_matrix(&t, A, t.a_form, t.n, t.k), c = any_matrix(&t, C, PLAIN, t.n, t.n);
        const matrix b = { a.memory, .row_step = a.column_step, .column_step = a.row_step };
        expect(&t, &a, &b, &c, t.half);
        CALL(&t, syrk, t.order, t.half, t.a_form, t.n, t.k, t.alpha, a.memory, a.leading, t.beta, c.memory,
             c.leading);
        check_result(&t, &c);
    }
}

static matrix any_block(const trial *t, const matrix *whole, int size, int form, int rows, int columns) {
    const int stored_rows = form == PLAIN ? rows : columns, stored_columns = form == PLAIN ? columns : rows;
    matrix block = *whole;
    block.first = place(whole, pick(size - stored_rows + 1), pick(size - stored_columns + 1));
    block.row_step = form == PLAIN ? whole->row_step : whole->column_step;
    block.column_step = form == PLAIN ? whole->column_step : whole->row_step;
    return block;
}

static void *start_of(const trial *t, const matrix *x) {
    return (char *)x->memory + x->first * (t->is_double ? 8 : 4);
}

/* Some lie apart, some interleave as LAPACK's do, and some share elements. */
static void blocks_of_one_matrix_are_read_before_any_is_written(void) {
    for (int round = 0; round < 2000; round++) {
        trial t = any_trial();
        const bool is_syrk = round % 4 == 0;
        t.m = is_syrk ? t.n : t.m;
        const int size = (int)tw_max(t.m, tw_max(t.n, t.k)) + (int)ONE_OF(1, 9, 40);
        const matrix whole =
            any_matrix(&(trial){ t.is_double, .order = t.order, .alpha = 1 }, A, PLAIN, size, size);
        const matrix a = any_block(&t, &whole, size, t.a_form, t.m, t.k);
        const matrix b = is_syrk ? (matrix){ a.memory, 0, a.first, a.column_step, a.row_step }
                                 : any_block(&t, &whole, size, t.b_form, t.k, t.n);
        const matrix c = any_block(&t, &whole, size, PLAIN, t.m, t.n);
        expect(&t, &a, &b, &c, is_syrk ? t.half : 0);
        if (is_syrk)
            CALL(&t, syrk, t.order, t.half, t.a_form, t.n, t.k, t.alpha, start_of(&t, &a), size, t.beta,
                 start_of(&t, &c), size);
        else
            CALL(&t, gemm, t.order, t.a_form, t.b_form, t.m, t.n, t.k, t.alpha, start_of(&t, &a), size,
                 start_of(&t, &b), size, t.beta, start_of(&t, &c), size);
        check_result(&t, &c);
    }
}

static void gemv_may_overwrite_its_vector(void) {
    const double exchange[] = { 0, 0, 1, 0, 1, 0, 1, 0, 0 };
    double v[] = { 1, 2, 3 };
    cblas_dgemv(ROWS, PLAIN, 3, 3, 1, exchange, 3, v, 1, 0, v, 1);
    CHECK(v[0] == 3 && v[1] == 2 && v[2] == 1);
    cblas_dgemv(ROWS, PLAIN, 3, 3, 1, exchange, 3, v, -1, 10, v, 1);
    CHECK(v[0] == 33 && v[1] == 22 && v[2] == 11);
}

int main(void) {
    RUN(gemm_is_exact);
    RUN(gemv_is_exact);
    RUN(syrk_is_exact_and_leaves_the_other_triangle);
    RUN(blocks_of_one_matrix_are_read_before_any_is_written);
    RUN(gemv_may_overwrite_its_vector);
    return finish();
}
