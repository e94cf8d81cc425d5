/* Stores that bypass the caches. They spare memory the reading of lines that are only to be overwritten. */
#pragma once
#include <stdbool.h>

#ifdef __SSE2__
#include <xmmintrin.h>

static inline bool tw_can_bypass_caches(void) { return true; }
/* A thread calls this before it lets others see what it has stored. */
static inline void tw_finish_bypassing(void) { _mm_sfence(); }
#else
static inline bool tw_can_bypass_caches(void) { return false; }
static inline void tw_finish_bypassing(void) {}
#endif
