/* The counters behind tw_stat. */
#pragma once
#include "tilewright.h"

void tw_count(tw_counter counter);
