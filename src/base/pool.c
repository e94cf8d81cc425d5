#include "base/pool.h"

void tw_parallel_for(const tw_context *context, int count, void (*task)(void *argument, int i),
                     void *argument) {
    if (count > 1 && context->parallel_for) {
        context->parallel_for(context->pool, count, task, argument);
        return;
    }
    for (int i = 0; i < count; i++)
        task(argument, i);
}
