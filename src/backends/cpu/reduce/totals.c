#include "backends/cpu/reduce/totals.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/loop.h"

void tw_clear_totals(const tw_totals *t, const tw_loops *loops, char *totals, int64_t count) {
    const tw_type type = tw_total_type(t);
    if (t->op != TW_OP_AMAX) {
        memset(totals, 0, (size_t)(count * tw_type_size(type)));
        return;
    }
    const tw_value lowest = { .integer = type == TW_I64 ? INT64_MIN : INT32_MIN };
    tw_store(totals, type, tw_is_float(type) ? (tw_value){ .real = -INFINITY } : lowest);
    tw_copy_loop(loops, type)(&(tw_pass){ 1, count, { totals, 0, tw_type_size(type) }, { { totals } } });
}

/* For the types that have no vector form. Four totals run side by side, so that none waits for another. */
#define DEFINE_FOLD(name, type, start, combined)                                                           \
    static inline type name##_of(type a, type b) { return (combined); }                                    \
    static void name(const tw_pass *pass) {                                                                \
        typedef type element;                                                                              \
        for (int64_t row = 0; row < pass->rows; row++) {                                                   \
            const element *x = (const element *)tw_element(pass->in[0], row, 0), *end = x + pass->columns; \
            element *total = (element *)pass->out.data + row, t[] = { start, start, start, start };        \
            for (; end - x >= 4; x += 4) {                                                                 \
                t[0] = name##_of(t[0], x[0]), t[1] = name##_of(t[1], x[1]);                                \
                t[2] = name##_of(t[2], x[2]), t[3] = name##_of(t[3], x[3]);                                \
            }                                                                                              \
            for (; x < end; x++)                                                                           \
                t[0] = name##_of(t[0], *x);                                                                \
            *total = name##_of(name##_of(name##_of(t[0], t[1]), name##_of(t[2], t[3])), *total);           \
        }                                                                                                  \
    }

DEFINE_FOLD(sum_f64, double, 0, a + b)
DEFINE_FOLD(sum_i64, uint64_t, 0, a + b)
DEFINE_FOLD(amax_f64, double, -INFINITY, isnan(a) ? a : a > b ? a : b)
DEFINE_FOLD(amax_i64, int64_t, INT64_MIN, a > b ? a : b)
DEFINE_FOLD(amax_i32, int32_t, INT32_MIN, a > b ? a : b)

static tw_loop *fold_of_rows(const tw_totals *t) {
    const bool sums = t->op != TW_OP_AMAX;
    switch (t->type) {
    case TW_F64: return sums ? sum_f64 : amax_f64;
    case TW_I64: return sums ? sum_i64 : amax_i64;
    default: return amax_i32; /* integers are summed as i64 */
    }
}

/* Rows of values of the totals' own type are an elementwise operation, done to the totals once for each. */
static void combine(const tw_totals *t, const tw_loops *loops, tw_block totals, tw_block values, int64_t rows,
                    int64_t columns) {
    const tw_type type = tw_total_type(t);
    tw_loop *loop = tw_operation_loop(loops, t->op == TW_OP_AMAX ? TW_OP_MAXIMUM : TW_OP_ADD, type);
    loop(&(tw_pass){ rows, columns, totals, { totals, values }, type, type });
}

void tw_fold_into_totals(const tw_totals *t, const tw_loops *loops, bool is_across, const tw_pass *block) {
    if (!is_across)
        fold_of_rows(t)(block);
    else if (tw_total_type(t) != t->type)
        loops->reducing.sum_columns[t->input_count - 1](block);
    else if (t->type == TW_F32)
        loops->reducing.amax_columns(block);
    else
        combine(t, loops, (tw_block){ block->out.data }, block->in[0], block->rows, block->columns);
}

void tw_merge_totals(const tw_totals *t, const tw_loops *loops, char *totals, char *others, int64_t count) {
    combine(t, loops, (tw_block){ totals }, (tw_block){ others }, 1, count);
}
