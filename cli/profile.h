/* --profile and --trace. */
#pragma once
#include "request.h"

static inline bool wants_profile(const request *r) { return r->given & (OPTION(PROFILE) | OPTION(TRACE)); }

/* Both do nothing unless one of the options is given. */
tw_status begin_profile(const request *r);
/* If the work's `status` is good, prints the table and writes the trace, as asked. */
tw_status end_profile(const request *r, tw_status status, tw_text *out);
