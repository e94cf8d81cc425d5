/* A kernel whose team of threads runs an epilogue. It is the first member of a solver's own kernel. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/share.h"

typedef struct {
    tw_kernel kernel;
    tw_team team;
    tw_epilogue epilogue;
} tw_team_kernel;

/* Copies the `bytes` of a solver's kernel, whose team is set, and compiles the copy's epilogue. */
tw_status tw_make_team_kernel(const tw_team_kernel *draft, size_t bytes, const tw_problem *p,
                              const tw_loops *loops, tw_block_size block, tw_kernel **kernel);
