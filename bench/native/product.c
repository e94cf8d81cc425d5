/* A product's data, and the check of its result. Every sum is exact, in any order. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "race.h"

enum { MOST_SIZE = 1 << 16 };

bool parse_product(const char *text, product *p) {
    int bits, m, n, k, length = 0;
    if (sscanf(text, "f%2d:%6dx%6dx%6d%n", &bits, &m, &n, &k, &length) != 4)
        return false;
    *p = (product){ bits == 64 ? TW_F64 : TW_F32, m, n, k };
    p->is_quantised = strcmp(text + length, ":i4") == 0 && bits == 32 && k % SCALE_GROUP == 0;
    p->is_layer = p->is_quantised || strcmp(text + length, ":const") == 0;
    return (bits == 32 || bits == 64) && (p->is_layer || !text[length]) && tw_min(m, tw_min(n, k)) > 0 &&
           tw_max(m, tw_max(n, k)) <= MOST_SIZE;
}

size_t bytes_of(const product *p, int64_t rows, int64_t columns) {
    return (size_t)(rows * columns * tw_type_size(p->type));
}

void *allocate(size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, bytes < TW_HUGE_PAGE ? TW_CACHE_LINE : TW_HUGE_PAGE, bytes) != 0)
        return NULL;
    if (bytes >= TW_HUGE_PAGE)
        tw_prefer_huge_pages(memory, bytes);
    return memory;
}

static double get(const product *p, const void *data, int64_t i) {
    return p->type == TW_F64 ? ((const double *)data)[i] : ((const float *)data)[i];
}

static void set(const product *p, void *data, int64_t i, double value) {
    if (p->type == TW_F64)
        ((double *)data)[i] = value;
    else
        ((float *)data)[i] = (float)value;
}

/* From -8 to 7, and the same for the same index. */
static int small_integer(int64_t index) {
    const uint64_t mixed = (uint64_t)(index + 1) * 0x9E3779B97F4A7C15u;
    return (int)((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15u >> 60) - 8;
}

static void quantise(product *p) {
    float *b = p->b;
    for (int64_t i = 0; i < p->n * p->k; i += 2)
        p->nibbles[i / 2] = (uint8_t)(((int)b[i] & 15) | ((int)b[i + 1] & 15) << 4);
    for (int64_t group = 0; group < p->n * p->k / SCALE_GROUP; group++)
        p->scales[group] = small_integer(group) < 0 ? 1 : 2;
    for (int64_t i = 0; i < p->n * p->k; i++)
        b[i] *= p->scales[i / SCALE_GROUP];
}

tw_status fill_product(product *p) {
    p->a = allocate(bytes_of(p, p->m, p->k));
    p->b = allocate(bytes_of(p, p->n, p->k));
    p->c = allocate(bytes_of(p, p->m, p->n));
    if (p->is_quantised) {
        p->nibbles = allocate((size_t)(p->n * p->k / 2));
        p->scales = allocate(bytes_of(p, p->n, p->k / SCALE_GROUP));
    }
    if (!p->a || !p->b || !p->c || (p->is_quantised && (!p->nibbles || !p->scales)))
        return TW_OUT_OF_MEMORY();
    for (int64_t i = 0; i < p->m * p->k; i++)
        set(p, p->a, i, small_integer(~i));
    for (int64_t i = 0; i < p->n * p->k; i++)
        set(p, p->b, i, small_integer(i));
    if (p->is_quantised)
        quantise(p);
    return TW_OK;
}

void free_product(product *p) {
    void *buffers[] = { p->a, p->b, p->c, p->nibbles, p->scales };
    for (int i = 0; i < TW_COUNT(buffers); i++)
        free(buffers[i]);
}

void *copy_b_by_rows(const product *p) {
    void *copy = allocate(bytes_of(p, p->k, p->n));
    for (int64_t i = 0; copy && i < p->k * p->n; i++)
        set(p, copy, i, get(p, p->b, p->is_layer ? i % p->n * p->k + i / p->n : i));
    return copy;
}

void spoil_output(const product *p) { memset(p->c, 0xFF, bytes_of(p, p->m, p->n)); }

static double probe(int64_t column) { return 2 * small_integer(column) + 1; }

/* Compares c @ v with a @ (b @ v), for a vector v with no zero. */
bool is_output_right(const product *p) {
    static double b_v[MOST_SIZE];
    memset(b_v, 0, sizeof b_v);
    const int64_t rows = p->is_layer ? p->n : p->k, columns = p->is_layer ? p->k : p->n;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            b_v[p->is_layer ? j : i] += get(p, p->b, i * columns + j) * probe(p->is_layer ? i : j);
    for (int64_t i = 0; i < p->m; i++) {
        double difference = 0;
        for (int64_t j = 0; j < p->n; j++)
            difference += get(p, p->c, i * p->n + j) * probe(j);
        for (int64_t k = 0; k < p->k; k++)
            difference -= get(p, p->a, i * p->k + k) * b_v[k];
        if (difference != 0)
            return false;
    }
    return true;
}
