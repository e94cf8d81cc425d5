/* What run and bench print, as text or as JSON. */
#pragma once
#include "check.h"
#include "save.h"
#include "timing.h"

/* What happened to a call. A part that did not happen is NULL. */
typedef struct {
    const call *call;
    const output_files *outputs;
    const timing *timing;
    const verdict *verdict;
} outcome;

tw_status print_report(tw_text *out, const outcome *o);
