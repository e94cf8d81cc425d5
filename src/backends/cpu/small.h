/* Small products, with no packing, no threads and no workspace. The BLAS library calls this with no plan. */
#pragma once
#include "backends/cpu/isas.h"
#include "solver/solver.h"

enum { TW_SMALL_B_BYTES = 32 << 10 }; /* B stays in L1, and is transposed on the stack if it must be */

/* For a B whose rows are dense. `c` is any address if it is not added. */
static inline void tw_multiply_small_rows(const tw_isa *isa, const tw_small *s, const char *a, const char *b,
                                          const char *c, char *d) {
    tw_small_strip *const *strips = isa->loops->small[s->is_f64];
    const int64_t most = s->row_bytes <= isa->lanes * (int64_t)4 ? TW_SMALL_ROWS : TW_TILE_ROWS;
    int64_t left = s->rows;
    while (left > most) {
        const int64_t height = tw_strip_height(left, most);
        strips[height](s, a, b, c, d);
        a += height * s->a_row_stride, c += height * s->c_row_stride, d += height * s->d_row_stride;
        left -= height;
    }
    strips[left](s, a, b, c, d);
}

/* For any B of at most TW_SMALL_B_BYTES. */
void tw_multiply_small_columns(const tw_isa *isa, const tw_small *s, const char *a, const char *b,
                               const char *c, char *d);

static inline void tw_multiply_small(const tw_isa *isa, const tw_small *s, const char *a, const char *b,
                                     const char *c, char *d) {
    if (s->b_column_stride == (s->is_f64 ? 8 : 4))
        tw_multiply_small_rows(isa, s, a, b, c, d);
    else
        tw_multiply_small_columns(isa, s, a, b, c, d);
}

extern const tw_solver tw_cpu_small_solver;
