#include "xerbla.h"

#include <stdio.h>

/* The reference's cblas_xerbla is given the transposed product's positions, and changes them back if this
 * variable of its library is set. */
extern int RowMajorStrg __attribute__((weak));

static int position_before_transposing(routine r, int position) {
    static const struct {
        routine routine;
        int first, second;
    } swaps[] = { { GEMM, 3, 4 }, { GEMM, 8, 10 }, { GEMV, 2, 3 } };
    for (int i = 0; i < TW_COUNT(swaps); i++)
        if (r == swaps[i].routine && (position == swaps[i].first || position == swaps[i].second))
            return swaps[i].first + swaps[i].second - position;
    return position;
}

/* Fortran's name for it is such as "DGEMM ". */
static bool tell_fortran(const entry *e, const char *name, int position) {
    char padded[] = "      ";
    for (int i = 0; name[i]; i++)
        padded[i] = (char)(name[i] - 'a' + 'A');
    return e->tell_xerbla(padded, position);
}

static bool tell_cblas(const entry *e, const char *name, bool is_row_major, int position) {
    if (&RowMajorStrg)
        RowMajorStrg = is_row_major;
    const bool is_told = e->tell_xerbla(name, position + 1);
    if (&RowMajorStrg)
        RowMajorStrg = false;
    return is_told;
}

void refuse(const entry *e, routine r, bool is_row_major, int position) {
    char name[16];
    snprintf(name, sizeof name, "%s%c%s", e->is_cblas ? "cblas_" : "", letter_of_type(e->type),
             name_of_routine(r));
    if (e->is_cblas ? tell_cblas(e, name, is_row_major, position) : tell_fortran(e, name, position))
        return;
    fprintf(stderr, "tilewright: argument %d of %s is illegal, so the call does nothing\n",
            (is_row_major ? position_before_transposing(r, position) : position) + e->is_cblas, name);
}
