/* All threads go through one parallel_for, which a host can replace with its own. */
#pragma once
#include "tilewright.h"

/* Runs task(argument, i) for every i < count, and returns when all have ended. The tasks may run one after
 * another, so none may wait for another. Our own pool gives each task a thread, and task 0 the caller's:
 * `count` is the number of threads wanted. */
void tw_parallel_for(const tw_context *context, int count, void (*task)(void *argument, int i),
                     void *argument);
