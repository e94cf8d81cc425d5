/* Reports illegal arguments as the reference BLAS does. */
#pragma once
#include "entry.h"

enum { FORTRAN_NAME_LENGTH = 6 };

/* `position` is the argument's in the equivalent Fortran call, which for a
 * row-major one is the transposed product's; CBLAS's order is at 0. */
__attribute__((cold)) void refuse(const entry *e, routine r, bool is_row_major, int position);
