/* Tensors among pages that fault, with values that depend only on an element's place in the matrix. */
#pragma once
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "ir/type.h"

enum { PAGE = 1 << 16 }; /* a whole number of pages, of any size in use */

/* Address space where every access faults. */
static inline char *reserve(size_t bytes) {
    const int zeros = open("/dev/zero", O_RDONLY);
    char *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE, zeros, 0);
    close(zeros);
    CHECK(memory != MAP_FAILED);
    return memory;
}

typedef struct {
    char *pages, *data;
    size_t reserved, bytes;
} region;

/* A region that starts or ends at a page that faults. Its bytes fault too, until they are opened. */
static inline region reserve_region(int64_t bytes, bool at_end) {
    const int64_t whole = tw_round_up(bytes, PAGE);
    region r = { .reserved = (size_t)(whole + 2 * PAGE), .bytes = (size_t)bytes };
    r.pages = reserve(r.reserved);
    r.data = r.pages + PAGE + (at_end ? whole - bytes : 0);
    return r;
}

/* Every bit is set, which is NaN in each type of float. */
static inline void open_bytes(char *at, size_t bytes) {
    const size_t before = (uintptr_t)at % (uintptr_t)sysconf(_SC_PAGESIZE);
    CHECK(bytes == 0 || mprotect(at - before, before + bytes, PROT_READ | PROT_WRITE) == 0);
    memset(at, 0xFF, bytes);
}

static inline void release_region(const region *r) { munmap(r->pages, r->reserved); }

typedef enum {
    SMALL,    /* integers from -3 to 3, or from 0 to 6 */
    WIDE,     /* integers of every bit that the type has, as far as sums with SMALL ones stay exact */
    EXTREME,  /* the least and the greatest of WIDE */
    POWERS,   /* 0.5, 1, 2 and -1 */
    SPECIAL,  /* SMALL, with an infinity in the first row and NaN at the very end */
    FRACTIONS /* from -0.25 to 0.75, so that the order of a sum shows in its bits */
} filling;

/* It has a batch axis if `batches` is not 0. */
typedef struct {
    const char *name;
    tw_type type;
    int64_t rows, columns;
    filling values;
    int64_t batches;
    int64_t first_row; /* of a taller matrix, whose values it has */
    int64_t padding;   /* elements between lines. A page or more of them fault */
} matrix;

static inline uint64_t scrambled(uint64_t x) {
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15u + 1;
    x = (x ^ x >> 29) * 0x9E3779B97F4A7C15u;
    return x ^ x >> 32;
}

static inline double value_at(const matrix *m, int64_t batch, int64_t row, int64_t column) {
    static const int64_t widest[] = { [TW_F64] = INT64_C(1) << 36,
                                      [TW_F32] = 1000,
                                      [TW_F16] = 1000,
                                      [TW_BF16] = 255,
                                      [TW_F8E4M3] = 15,
                                      [TW_F8E5M2] = 7,
                                      [TW_I8] = 127,
                                      [TW_U8] = 255,
                                      [TW_I32] = INT32_MAX };
    const uint64_t bits = scrambled(((uint64_t)m->name[0] << 56) + ((uint64_t)batch << 44) +
                                    ((uint64_t)(row + m->first_row) << 22) + (uint64_t)column);
    const int64_t most = widest[m->type], least = m->type == TW_U8 ? 0 : -most - !tw_is_float(m->type);
    if (m->values == SPECIAL && row == m->rows - 1 && column == m->columns - 1)
        return NAN;
    if (m->values == SPECIAL && row == 0 && column == m->columns / 2)
        return INFINITY;
    switch (m->values) {
    case WIDE: return (double)(least + (int64_t)(bits % (uint64_t)(most - least + 1)));
    case EXTREME: return (double)(bits % 2 ? least : most);
    case POWERS: return (double[]){ 0.5, 1, 2, -1 }[bits % 4];
    case FRACTIONS: return (double)(bits >> 11) * 0x1p-53 - 0.25;
    default: return (double)(bits % 7) - (m->type == TW_U8 ? 0 : 3);
    }
}

typedef struct {
    tw_tensor tensor;
    region memory;
} placed;

static inline char *address_in(const tw_tensor *t, int64_t batch, int64_t row, int64_t column) {
    const int64_t *strides = t->strides + t->rank - 2;
    const int64_t offset = batch * t->strides[0] + row * strides[0] + column * strides[1];
    return (char *)t->data + offset * tw_type_size(t->type);
}

static inline double read_element(const tw_tensor *t, int64_t batch, int64_t row, int64_t column) {
    return tw_cast(tw_load(address_in(t, batch, row, column), t->type), t->type, TW_F64).real;
}

/* With no values yet. */
static inline placed place(const matrix *m, bool by_columns, int64_t more_padding, bool at_end) {
    const int64_t lines = by_columns ? m->columns : m->rows, length = by_columns ? m->rows : m->columns;
    const int64_t stride = length + m->padding + more_padding, size = tw_type_size(m->type);
    const int64_t all_lines = tw_max(1, m->batches) * lines;
    placed p = { .memory =
                     reserve_region(all_lines ? ((all_lines - 1) * stride + length) * size : 0, at_end) };
    if (m->padding < PAGE)
        open_bytes(p.memory.data, p.memory.bytes);
    for (int64_t line = 0; m->padding >= PAGE && line < all_lines; line++)
        open_bytes(p.memory.data + line * stride * size, (size_t)(length * size));
    const int rank = m->batches ? 3 : 2;
    p.tensor =
        tw_dense(p.memory.data, m->type, rank, (int64_t[]){ m->batches, m->rows, m->columns } + 3 - rank);
    p.tensor.strides[0] = lines * stride;
    p.tensor.strides[rank - 2] = by_columns ? 1 : stride;
    p.tensor.strides[rank - 1] = by_columns ? stride : 1;
    return p;
}

#define FOR_EACH_ELEMENT(m, batch, row, column)                       \
    for (int64_t batch = 0; batch < tw_max(1, (m)->batches); batch++) \
        for (int64_t row = 0; row < (m)->rows; row++)                 \
            for (int64_t column = 0; column < (m)->columns; column++)

static inline void fill_matrix(const matrix *m, const tw_tensor *t) {
    FOR_EACH_ELEMENT (m, batch, row, column) {
        const tw_value value = { .real = value_at(m, batch, row, column) };
        tw_store(address_in(t, batch, row, column), m->type, tw_cast(value, TW_F64, m->type));
    }
}

static inline void copy_matrix(const matrix *m, const tw_tensor *to, const tw_tensor *from) {
    const size_t size = (size_t)tw_type_size(m->type);
    FOR_EACH_ELEMENT (m, batch, row, column)
        memcpy(address_in(to, batch, row, column), address_in(from, batch, row, column), size);
}
