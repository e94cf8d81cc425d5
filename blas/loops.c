#include "loops.h"

#include <string.h>

/* tw_load and tw_store do this for every type, at a call for each element. */
static inline double get(matrix m, tw_type type, int64_t row, int64_t column) {
    float single;
    double value;
    if (type == TW_F32)
        memcpy(&single, address_in(m, TW_F32, row, column), sizeof single);
    else
        memcpy(&value, address_in(m, TW_F64, row, column), sizeof value);
    return type == TW_F32 ? single : value;
}

/* c[row][column] = term + beta * c[row][column] */
static inline void update(const product *p, int64_t row, int64_t column, double term) {
    const double value = p->beta == 0 ? term : term + p->beta * get(p->c, p->type, row, column);
    if (p->type == TW_F32)
        memcpy(address_in(p->c, TW_F32, row, column), &(float){ (float)value }, sizeof(float));
    else
        memcpy(address_in(p->c, TW_F64, row, column), &value, sizeof value);
}

static int64_t first_column(part which, int64_t row) { return which == UPPER_TRIANGLE ? row : 0; }

static int64_t end_column(const product *p, part which, int64_t row) {
    return which == LOWER_TRIANGLE ? row + 1 : p->c.columns;
}

void scale(product p, part which) {
    const double nothing = p.beta == 0 ? 0.0 : -0.0; /* adding -0 keeps the sign of a zero */
    for (int64_t i = 0; i < p.c.rows && p.beta != 1; i++)
        for (int64_t j = first_column(which, i); j < end_column(&p, which, i); j++)
            update(&p, i, j, nothing);
}

void add_sums(product p, matrix sums, part which) {
    for (int64_t i = 0; i < p.c.rows; i++)
        for (int64_t j = first_column(which, i); j < end_column(&p, which, i); j++)
            update(&p, i, j, p.alpha * get(sums, p.type, i, j));
}

void multiply_by_loops(const product *p) {
    for (int64_t i = 0; i < p->c.rows; i++)
        for (int64_t j = 0; j < p->c.columns; j++) {
            double sum = 0;
            for (int64_t k = 0; k < p->a.columns; k++)
                sum += get(p->a, p->type, i, k) * get(p->b, p->type, k, j);
            update(p, i, j, p->alpha * sum);
        }
}
