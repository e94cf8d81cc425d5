/* Each command appends to `out`, which is printed when it returns, whether or not it succeeded. The series
 * of a command that takes no program has only a request. */
#pragma once
#include "series.h"

tw_status run_command(const series *s, tw_text *out);
tw_status bench_command(const series *s, tw_text *out);
tw_status explain_command(const series *s, tw_text *out);
tw_status emit_command(const series *s, tw_text *out);
tw_status tune_command(const series *s, tw_text *out);
tw_status cache_list_command(const series *s, tw_text *out);
tw_status cache_verify_command(const series *s, tw_text *out);
tw_status cache_prune_command(const series *s, tw_text *out);
tw_status cache_clear_command(const series *s, tw_text *out);
tw_status cache_build_command(const series *s, tw_text *out);
tw_status doctor_command(const series *s, tw_text *out);
/* Returns only if it fails: otherwise the process ends as the program did. */
tw_status blas_command(const series *s, tw_text *out);

/* bench, with nothing to compare. */
tw_status bench_alone(call *c, tw_text *out);

/* Prints `out` now, and empties it. */
tw_status flush_output(tw_text *out);
/* A line on standard error. */
void print_notice(const char *message);
