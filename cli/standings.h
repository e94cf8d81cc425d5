/* Contests as a table, JSON, CSV and a plot. */
#pragma once
#include "contest.h"
#include "show.h"

void print_contest_table(tw_text *out, const contest *t);
void print_contests_json(tw_text *out, const contest *contests, int count);
void print_contests_csv(tw_text *out, const contest *contests, int count);
void print_contests_plot(tw_text *svg, const contest *contests, int count);

/* Such as "1.32x slower", than the first contender that ran; empty for that one. */
shown show_ratio(const contest *t, const contender *one);

extern const char *const standing_names[FAILED + 1];
