/* The kernels that this process has compiled or read from disk. None is ever dropped, since a plan or a
 * captured graph may use it. */
#pragma once
#include "jit/cache.h"
#include "solver/solver.h"

/* The first member of a device's own record of a kernel. */
typedef struct tw_kept_binary {
    tw_binary binary;
    struct tw_kept_binary *next;
    tw_digest key;
} tw_kept_binary;

/* NULL if there is none. */
const tw_binary *tw_find_binary(tw_digest key);
const tw_binary *tw_keep_binary(tw_kept_binary *kept, tw_digest key);

/* What strict mode answers where it would have to compile. */
tw_status tw_report_miss(const tw_solver *solver, const char *target_name);
