#include "backends/cpu/copy.h"

#include <string.h>

#include "backends/cpu/inline.h"

/* Dense rows */

/* Rows of one to two words, such as a stem's, are a first word and a last one: a call would cost more. */
INLINE void copy_ends(tw_pass p, size_t bytes, size_t word) {
    for (int64_t row = 0; row < p.rows; row++) {
        memmove(tw_element(p.out, row, 0), tw_element(p.in[0], row, 0), word);
        memmove(tw_element(p.out, row, 0) + bytes - word, tw_element(p.in[0], row, 0) + bytes - word, word);
    }
}

static void copy_rows(const tw_pass *p, size_t bytes) {
    if (bytes >= 8 && bytes < 16)
        copy_ends(*p, bytes, 8);
    else if (bytes >= 16 && bytes <= 32)
        copy_ends(*p, bytes, 16);
    else
        for (int64_t row = 0; row < p->rows; row++)
            memmove(tw_element(p->out, row, 0), tw_element(p->in[0], row, 0), bytes);
}

/* Vectors */

enum { VECTOR_BYTES = 16 }; /* which every CPU has */
enum { BAND_COLUMNS = 8 };  /* are read together, so that a line of the widest elements is filled at once */

typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t longs __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) (bytes) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) (bytes) __builtin_shuffle((type)(a), (type)(b), (type){ __VA_ARGS__ })
#endif

/* Each row repeats one element, and is at least a vector long. */
INLINE void fill_rows(tw_pass p, int64_t size) {
    const int64_t last = p.columns * size - VECTOR_BYTES;
    for (int64_t row = 0; row < p.rows; row++) {
        char repeated[VECTOR_BYTES], *to = tw_element(p.out, row, 0);
        UNROLL
        for (int64_t i = 0; i < VECTOR_BYTES; i += size)
            memcpy(repeated + i, tw_element(p.in[0], row, 0), (size_t)size);
        for (int64_t at = 0; at < last; at += VECTOR_BYTES)
            memcpy(to + at, repeated, VECTOR_BYTES);
        memcpy(to + last, repeated, VECTOR_BYTES);
    }
}

/* Takes elements from each in turn. */
INLINE void interleave(bytes a, bytes b, int64_t size, bytes both[2]) {
    if (size == 1) {
        both[0] = SHUFFLE(bytes, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        both[1] = SHUFFLE(bytes, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        both[0] = SHUFFLE(halves, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        both[1] = SHUFFLE(halves, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    } else {
        both[0] = SHUFFLE(longs, a, b, 0, 2);
        both[1] = SHUFFLE(longs, a, b, 1, 3);
    }
}

/* Interleaving the two halves of a square moves one bit of each element's row to its column, and one back. */
INLINE void transpose_square(tw_block to, tw_block from, int64_t size) {
    const int64_t side = VECTOR_BYTES / size;
    bytes lines[2][VECTOR_BYTES];
    int turn = 0;
    UNROLL
    for (int64_t i = 0; i < side; i++)
        memcpy(&lines[0][i], tw_element(from, 0, i), VECTOR_BYTES);
    UNROLL
    for (int64_t bit = 1; bit < side; bit *= 2, turn ^= 1) {
        UNROLL
        for (int64_t i = 0; i < side / 2; i++)
            interleave(lines[turn][i], lines[turn][i + side / 2], size, &lines[!turn][2 * i]);
    }
    UNROLL
    for (int64_t i = 0; i < side; i++)
        memcpy(tw_element(to, i, 0), &lines[turn][i], VECTOR_BYTES);
}

/* `to` is dense along a row, and `from` along a column. Squares at the far edges overlap their neighbours, so
 * there must be at least one whole square. */
INLINE void transpose(tw_block to, tw_block from, int64_t rows, int64_t columns, int64_t size) {
    const int64_t side = VECTOR_BYTES / size, band = tw_max(side, BAND_COLUMNS);
    for (int64_t first = 0; first < columns; first += band)
        for (int64_t row = 0; row < rows; row += side)
            for (int64_t column = first; column < tw_min(first + band, columns); column += side) {
                const int64_t i = tw_min(row, rows - side), j = tw_min(column, columns - side);
                transpose_square(tw_block_from(to, i, j), tw_block_from(from, i, j), size);
            }
}

/* Any layout */

INLINE void copy(tw_pass p, int64_t size) {
    if (p.out.column_stride != size && p.out.row_stride == size)
        p = (tw_pass){ p.columns, p.rows, tw_transposed(p.out), { tw_transposed(p.in[0]) } };
    const bool has_squares = tw_min(p.rows, p.columns) * size >= VECTOR_BYTES;
    if (p.out.column_stride == size && p.in[0].column_stride == size)
        copy_rows(&p, (size_t)(p.columns * size));
    else if (p.out.column_stride == size && p.in[0].column_stride == 0 && p.columns * size >= VECTOR_BYTES)
        fill_rows(p, size);
    else if (p.out.column_stride == size && p.in[0].row_stride == size && has_squares)
        transpose(p.out, p.in[0], p.rows, p.columns, size);
    else
        for (int64_t row = 0; row < p.rows; row++)
            for (int64_t column = 0; column < p.columns; column++)
                memmove(tw_element(p.out, row, column), tw_element(p.in[0], row, column), (size_t)size);
}

static void copy_8(const tw_pass *pass) { copy(*pass, 1); }
static void copy_16(const tw_pass *pass) { copy(*pass, 2); }
static void copy_64(const tw_pass *pass) { copy(*pass, 8); }

tw_loop *tw_copy_loop(const tw_loops *loops, tw_type type) {
    switch (tw_type_size(type)) {
    case 1: return copy_8;
    case 2: return copy_16;
    case 4: return loops->copy_32;
    default: return copy_64;
    }
}
