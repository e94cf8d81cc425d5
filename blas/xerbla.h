/* Reports illegal arguments as the reference BLAS does. */
#pragma once
#include "entry.h"

enum { FORTRAN_NAME_LENGTH = 6 };

/* `routine` is such as "gemm". `position` is the argument's in the equivalent Fortran call, which for a
 * row-major one is the transposed product's; CBLAS's order is at 0. */
__attribute__((cold)) void refuse(const entry *e, const char *routine, bool is_row_major, int position);
