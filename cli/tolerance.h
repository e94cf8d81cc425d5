/* How far a correct result may be from the reference's, judged from the program's operations and types. */
#pragma once
#include "call.h"

/* All zero for a result that must be exact, as those of integer programs must. Errors are relative. */
typedef struct {
    double rounding;   /* of the arithmetic, in its wide types */
    double flips;      /* from casts: a value that is slightly off may round the other way */
    bool has_function; /* such as gelu, whose cheaper forms may move it by an ulp of max(|result|, 1) */
} tolerance;

/* One for each result. */
tw_status find_tolerances(call *c, tolerance *tolerances);

/* The gap between a float type's numbers at this magnitude. */
double ulp_at(double magnitude, tw_type type);
