/* What tells one exported name from another. */
#pragma once
#include "base/common.h"
#include "tilewright.h"

typedef enum { GEMM, GEMV, SYRK } routine;

static inline const char *name_of_routine(routine r) {
    return r == GEMM ? "gemm" : r == GEMV ? "gemv" : "syrk";
}
static inline char letter_of_type(tw_type type) { return type == TW_F32 ? 's' : 'd'; }

/* The three routines of one type and naming share this. */
typedef struct {
    tw_type type;
    int least_leading; /* the smallest legal leading dimension of gemm's empty matrices */
    /* Calls the xerbla that goes with the name. False if the process has none. */
    bool (*tell_xerbla)(const char *name, int position);
    bool is_cblas;
} entry;
