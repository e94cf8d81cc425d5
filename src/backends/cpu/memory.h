/* The host's memory, aligned to a cache line. */
#pragma once
#include "base/status.h"

/* For free(). Large blocks are in huge pages where the system has them. */
tw_status tw_cpu_alloc(size_t bytes, void **memory);

/* Dirty memory. A bounded amount of what is given back is kept, so that a warm call allocates nothing. */
tw_status tw_cpu_borrow(size_t bytes, void **memory);
void tw_cpu_give_back(void *memory);
