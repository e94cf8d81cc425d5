#pragma once
#include "backends/cpu/isa.h"

/* A lookup's pass. in[0] is the first entry of pass->table, with elements of type `to`, and in[1] has the
 * indices, of type `from`. Both may have any strides, and the indices must have been checked. */
void tw_gather(const tw_pass *pass);
/* Asks memory for the start of what each row of that pass will read. */
void tw_prefetch_entries(const tw_pass *pass);
