/* How long the nest of cpu.packed and cpu.dots takes with a given blocking. */
#pragma once
#include "backends/cpu/product.h"

static inline const tw_form_info *tw_form_of(const tw_blocking *b) { return &tw_forms[b->panels.form]; }

bool tw_packs_b(const tw_problem *p, const tw_blocking *b);
double tw_bytes_of_b(const tw_problem *p, const tw_blocking *b, int product);
/* Then a block of B is many separate runs of memory from beyond L2, and wider blocks have longer ones. */
bool tw_is_read_by_rows(const tw_problem *p, const tw_target *target, const tw_blocking *b, int product);

/* The busiest thread's time for everything but the epilogue. */
double tw_product_cycles(const tw_problem *p, const tw_target *target, const tw_blocking *b);
tw_cost tw_estimate_product(const tw_problem *p, const tw_target *target, const tw_blocking *blocking);
