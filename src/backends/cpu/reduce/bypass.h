/* Stores that bypass the caches. They spare memory the reading of lines that are only to be overwritten. */
#pragma once
#include "backends/cpu/isa.h"

bool tw_can_bypass_caches(void);
/* Both blocks have dense rows of so many bytes. */
void tw_copy_past_caches(tw_block to, tw_block from, int64_t rows, int64_t bytes);
/* A thread calls this before it lets others see what it has copied. */
void tw_finish_bypassing(void);
