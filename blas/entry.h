/* What tells one exported name from the others of its routine. */
#pragma once
#include "base/common.h"
#include "tilewright.h"

typedef struct {
    tw_type type;
    int least_leading; /* the smallest legal leading dimension of gemm's empty matrices */
    /* Calls the xerbla that goes with the name. False if the process has none. */
    bool (*tell_xerbla)(const char *routine, int position);
    bool is_cblas;
} entry;
