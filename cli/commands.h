/* Each command appends to `out`, which is printed when it returns, whether or not it succeeded. */
#pragma once
#include "call.h"

tw_status run_command(call *c, tw_text *out);
tw_status bench_command(call *c, tw_text *out);
tw_status explain_command(call *c, tw_text *out);
tw_status emit_command(call *c, tw_text *out);
/* Its call has only a request. */
tw_status doctor_command(call *c, tw_text *out);

/* Prints `out` now, and empties it. */
tw_status flush_output(tw_text *out);
